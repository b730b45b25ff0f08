// What the forms of a task's page share. Each carries the revision and the newest entry that its page showed.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import type { ShownEntry, SoundTask } from "../../../core/pages/operations.ts";
import type { AppContext } from "../../context.ts";
import { PostForm, textIn } from "../forms.tsx";
import { taskHref } from "../links.ts";

export type Props = SoundTask & { c: AppContext; isDamaged: boolean };

/** What was typed into the form of one of `actions`, if that form has just been refused. */
export function typedInto(c: AppContext, ...actions: string[]): string | undefined {
  const isRefused = c.req.method === "POST" && actions.some((action) => c.req.path.endsWith(`/${action}`));
  return isRefused ? textIn(c.get("form"), "text") : undefined;
}

export function lastQuestion(questions: ShownEntry[]): string {
  return String(questions.at(-1)?.index ?? "");
}

export function ActionForm({
  c,
  task,
  questions,
  timeline,
  action,
  children,
}: Props & { action: string; children: Child }): JSX.Element {
  const hidden = {
    revision: task.revision,
    status: task.status,
    commit: task.commit ?? "",
    seen: timeline.items.at(-1)?.index ?? 0,
    question: lastQuestion(questions),
  };
  // A comment is still worth giving back after the agent's next thought, but not once it may have been sent.
  const lastOwn = timeline.items.findLast(({ entry }) => entry?.actor === c.get("principal").actor);
  const about = action === "comment" ? [hidden.question, lastOwn?.index ?? ""] : undefined;
  return (
    <PostForm about={about} c={c} action={`${taskHref(task.id)}/${action}`} layout="stack" hidden={hidden}>
      {children}
    </PostForm>
  );
}
