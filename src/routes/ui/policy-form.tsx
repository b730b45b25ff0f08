// The form of a project's policy, and the saving of what it sends.

import type { JSX } from "hono/jsx/jsx-runtime";
import { Failure } from "../../core/model/failure.ts";
import { parseInput } from "../../core/operation/input.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageProjects, type ShownProject } from "../../core/pages/operations.ts";
import { projectSetPolicy } from "../../core/projects/operations.ts";
import { LIBERTIES } from "../../schema/vocabulary.ts";
import { type AppContext, callerOf } from "../context.ts";
import { Field, GateChoices, linesOf, mergeLists, onceOnly, PostForm, textIn } from "./forms.tsx";
import { NewNames, requireNamesMeant } from "./new-names.tsx";

const LISTS = ["gates", "required_checks", "repositories", "leads_only", "replaces"] as const;

/** A policy as the form holds it. A lone checkbox is a list of one item or none. */
type Draft = Record<(typeof LISTS)[number], string[]> & { max_attempts: string };

function draftOf(policy: ShownProject["policy"]): Draft {
  return {
    gates: policy?.gates ?? [],
    required_checks: policy?.required_checks ?? [],
    repositories: policy?.repositories ?? [],
    leads_only: policy?.leads_only ?? [],
    replaces: policy?.required_checks?.length === 0 ? ["on"] : [],
    max_attempts: String(policy?.max_attempts ?? ""),
  };
}

function draftIn(form: URLSearchParams, prefix = ""): Draft {
  const lists = LISTS.map((name) => [name, [...new Set(form.getAll(prefix + name).flatMap(linesOf))]]);
  return { ...Object.fromEntries(lists), max_attempts: textIn(form, `${prefix}max_attempts`).trim() };
}

function asShown(draft: Draft): Record<string, string> {
  return Object.fromEntries(Object.entries(draft).map(([name, value]) => [`shown.${name}`, [value].flat().join("\n")]));
}

/** The reader's changes on top of the policy as it stands, so that saving again keeps what others did meanwhile. */
function merged(form: URLSearchParams, now: Draft): Draft {
  const [shown, sent] = [draftIn(form, "shown."), draftIn(form)];
  const lists = LISTS.map((name) => [name, mergeLists(shown[name], sent[name], now[name])]);
  return {
    ...Object.fromEntries(lists),
    max_attempts: (sent.max_attempts === shown.max_attempts ? now : sent).max_attempts,
  };
}

/** A typed name is trimmed. That of a project which exists is taken as it is. */
export function projectIn(form: URLSearchParams): string {
  return form.get("existing") ?? textIn(form, "id").trim();
}

interface FormProps {
  c: AppContext;
  /** Absent for a project that has no task or policy yet. */
  project?: ShownProject;
  knownChecks: string[];
  /** Why this form was just refused, if it was. */
  failure?: Failure;
}

export function PolicyForm({ c, project, knownChecks, failure }: FormProps): JSX.Element {
  const [sent, now] = [failure && c.get("form"), draftOf(project?.policy)];
  const draft = sent ? merged(sent, now) : now;
  const seen = project?.policy?.policy_index ?? "";
  const hidden = { seen, ...(project && { existing: project.id }), ...asShown(now) };
  return (
    <details open={sent !== undefined}>
      <summary>{project ? "Change policy" : "Set a policy for a new project"}</summary>
      <PostForm c={c} action="/ui/projects" layout="stack" hidden={hidden} about={[seen, project?.id ?? ""]}>
        {!project && <Field label="Project" name="id" value={sent ? projectIn(sent) : ""} required />}
        <GateChoices
          legend="Gates for each task that is made, moved or reopened here from now on"
          chosen={draft.gates}
        />
        <Field
          label="Required checks"
          name="required_checks"
          rows={3}
          value={draft.required_checks.join("\n")}
          offers={knownChecks}
          hint="The names of CI checks, one on each line. With none, the server's own list applies."
        />
        <label class="choice">
          <input type="checkbox" name="replaces" checked={draft.replaces.length > 0} />
          With none, require no check at all
        </label>
        <Field
          label="Repositories"
          name="repositories"
          rows={2}
          value={draft.repositories.join("\n")}
          hint="Like acme/shop, one on each line. Only a merge in one of them counts. With none, any does."
        />
        <Field
          label="Most attempts"
          name="max_attempts"
          value={draft.max_attempts}
          hint="After this many claims, Cairn stops handing a task out and puts it in the inbox. Empty means no limit."
        />
        {LIBERTIES.map((liberty) => (
          <label class="choice">
            <input type="checkbox" name="leads_only" value={liberty} checked={draft.leads_only.includes(liberty)} />
            Only a lead may {liberty} a task that somebody else made
          </label>
        ))}
        <NewNames c={c} failure={failure} />
        <div>
          <button type="submit" class="primary">
            Save policy
          </button>
        </div>
      </PostForm>
    </details>
  );
}

/** A policy is replaced whole, so a form that showed an older one would undo somebody's change. */
export async function savePolicy(c: AppContext): Promise<void> {
  const form = c.get("form");
  const [id, { gates, required_checks, repositories, leads_only, replaces, max_attempts }] = [
    projectIn(form),
    draftIn(form),
  ];
  const wanted = {
    gates,
    required_checks: required_checks.length > 0 || replaces.length > 0 ? required_checks : null,
    max_attempts: max_attempts || null,
    leads_only: leads_only.length > 0 ? leads_only : null,
    repositories: repositories.length > 0 ? repositories : null,
  };
  parseInput(projectSetPolicy.input, { id, ...wanted });
  const { policy } = (await invoke(pageProjects, callerOf(c), { id })).projects[0] ?? {};
  const stored = { ...policy, max_attempts: policy?.max_attempts?.toString() ?? null };
  const isSame = JSON.stringify(wanted) === JSON.stringify(stored, Object.keys(wanted));
  if (!isSame && String(policy?.policy_index ?? "") !== form.get("seen")) {
    throw new Failure(
      "ERR_CONFLICT",
      `The policy of ${id} changed since you opened the page. It now stands as shown above your form, which has your changes on top of it.`,
    );
  }
  await requireNamesMeant(c, { project: [id], check: required_checks });
  await invoke(projectSetPolicy, callerOf(c), { id, ...wanted, ...(await onceOnly(c)) });
}
