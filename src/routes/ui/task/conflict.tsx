import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { Failure } from "../../../core/model/failure.ts";
import type { Task } from "../../../schema/tasks.ts";
import { NameList } from "../forms.tsx";
import { Facts, Notice, Who } from "../parts.tsx";
import { Refusal } from "../refusal.tsx";
import { fieldName, listed } from "../words.ts";

const MAX_CHARACTERS = 300;

function valueNow(task: Task, field: string): Child {
  if (field === "claim") return task.claim ? <Who {...task.claim} /> : "nobody";
  if (field === "labels" && task.labels.length > 0) return <NameList names={task.labels} />;
  const value = [Reflect.get(task, field) ?? []].flat().join(", ") || "none";
  return value.length > MAX_CHARACTERS ? `${value.slice(0, MAX_CHARACTERS)}…` : value;
}

/** Says why an action on `task` was refused. If that is because it changed meanwhile, shows what it has become. */
export function TaskRefusal({ failure, task }: { failure?: Failure; task?: Task }): JSX.Element | null {
  const unseen = failure?.fields.unseen as string[] | undefined;
  if (unseen) {
    return (
      <Notice tone="bad">
        <strong>Nothing was done.</strong> It has{" "}
        {listed(unseen.map((what) => `a new ${what === "ci" ? "CI verdict" : what}`))} that your page did not show. What
        is new is marked in <a href="#timeline">the timeline</a>. Look again before you decide.
      </Notice>
    );
  }
  const changed = failure?.fields.changed as string[] | undefined;
  if (!changed || !task) return <Refusal failure={failure} />;
  const facts = Object.fromEntries(changed.map((field) => [`New ${fieldName(field)}`, valueNow(task, field)]));
  return (
    <Notice tone="bad">
      <strong>Nothing was done.</strong> Since you opened the page, somebody changed{" "}
      {changed.length > 0 ? `its ${listed(changed.map(fieldName))}` : "the task"}. Look again before you decide.
      <Facts facts={facts} />
    </Notice>
  );
}
