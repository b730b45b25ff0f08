// A task's fields as a form shows them, and as it sends them back.

import type { JSX } from "hono/jsx/jsx-runtime";
import type { Task } from "../../../schema/tasks.ts";
import type { AppContext } from "../../context.ts";
import { Field, GateChoices, linesOf, mergeLists, textIn } from "../forms.tsx";
import { knownNames } from "../new-names.tsx";

const oneLine = (text: string): string | null => text.trim() || null;
const words = (text: string): string[] => text.split(/[\s,]+/).filter(Boolean);

/** How the text of each field becomes its value. */
const PARSERS = {
  title: (text: string) => text.trim(),
  description: (text: string) => (text.trim() ? text : null),
  project_id: oneLine,
  priority: oneLine,
  assignee: oneLine,
  parent_id: oneLine,
  depends_on: words,
  labels: linesOf,
  gates: words,
};

type Name = keyof typeof PARSERS;
export type Texts = Record<Name, string>;

const NAMES = Object.keys(PARSERS) as Name[];

function eachField(textOf: (name: Name) => string): Texts {
  return Object.fromEntries(NAMES.map((name) => [name, textOf(name)])) as Texts;
}

export function textsOf(task: Partial<Task>): Texts {
  return eachField((name) => {
    const text = [task[name] ?? []].flat().join(name === "labels" ? "\n" : " ");
    // A one-line input cannot hold a line break.
    return name === "description" || name === "labels" ? text : text.replace(/[\r\n]+/g, " ");
  });
}

/** What the form must carry for `editsIn` to tell what its reader changed. */
export function asShown(texts: Texts): Record<string, string> {
  return Object.fromEntries(NAMES.map((name) => [`shown.${name}`, texts[name]]));
}

/** Only these are written, so a field that was left alone keeps its exact value, and any later change by others. */
export function editsIn(form: URLSearchParams): Partial<Texts> {
  const sent = eachField((name) => (name === "gates" ? form.getAll(name).join(" ") : textIn(form, name)));
  return Object.fromEntries(
    NAMES.flatMap((name) => (sent[name] === textIn(form, `shown.${name}`) ? [] : [[name, sent[name]]])),
  );
}

/**
 * The reader's edits on top of the task as it is `now`, so that saving again keeps what others added to a list.
 * An outdated form never knew the list that its text began from, so it removes nothing.
 */
export function withEdits(now: Texts, form: URLSearchParams): Texts {
  const edits = editsIn(form);
  for (const name of ["depends_on", "labels", "gates"] as const) {
    const [sent, parse] = [edits[name], PARSERS[name]];
    const shown = form.has("outdated") ? [] : parse(textIn(form, `shown.${name}`));
    if (sent !== undefined)
      edits[name] = mergeLists(shown, parse(sent), parse(now[name])).join(name === "labels" ? "\n" : " ");
  }
  return { ...now, ...edits };
}

export function valuesOf(texts: Partial<Texts>): Record<string, unknown> {
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, PARSERS[name as Name](text)]));
}

export async function TaskFields({ c, texts }: { c: AppContext; texts: Texts }): Promise<JSX.Element> {
  const [projects, labels] = await Promise.all([knownNames(c, "project"), knownNames(c, "label")]);
  return (
    <>
      <Field label="Title" name="title" value={texts.title} required />
      <Field label="Description" name="description" value={texts.description} rows={7} hint="Markdown works." />
      <div class="pairs">
        <Field
          label="Project"
          name="project_id"
          value={texts.project_id}
          offers={projects}
          hint="Its policy can add gates."
        />
        <Field label="Priority" name="priority" value={texts.priority} hint="critical, high, medium or low" />
        <Field label="Assignee" name="assignee" value={texts.assignee} hint="A token's name keeps it for that token." />
        <Field label="Parent" name="parent_id" value={texts.parent_id} hint="The id of the task that this is part of" />
        <Field
          label="Dependencies"
          name="depends_on"
          value={texts.depends_on}
          rows={2}
          hint="Ids of tasks that must be done first"
        />
        <Field
          label="Labels"
          name="labels"
          value={texts.labels}
          offers={labels}
          rows={2}
          hint="One on each line, up to 20"
        />
      </div>
      <GateChoices legend="Gates: what it must pass to be done" chosen={words(texts.gates)} />
    </>
  );
}
