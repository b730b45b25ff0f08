// Works out what is left to write for each item. It writes nothing, so a dry run ends here.

import { counted } from "../../core/model/counted.ts";
import { isFinal } from "../../core/model/moves.ts";
import type { Gate, State } from "../../schema/vocabulary.ts";
import type { HistoryEntry } from "../common/history.ts";
import { CliError, EXIT } from "../common/output.ts";
import type { Notes } from "./item.ts";
import type { Linked } from "./links.ts";
import { isParkedByImport, type Parking, parkingOf } from "./parking.ts";

export interface Work {
  task: Linked;
  /** The state to create it in, unless it exists. */
  createAt?: State;
  /** Positions in `task.comments`. */
  comments: number[];
  park?: Parking;
  close?: { needsThought: boolean };
}

/** Anything else in a task's history is somebody's work, which an import must not undo. */
const WRITTEN_BY_IMPORT = ["task.created", "task.commented", "thought", "redaction", "ci"];

function planNew(task: Linked, gates: Gate[], notes: Notes): Work {
  const { item, id, state, lookalike } = task;
  if (id !== item.wantedId) notes.changed(item.name, `Its id is ${id}, since its own is taken, doubled or not valid.`);
  else if (id !== item.name && item.name.replace(/.*\//, "") !== id)
    notes.changed(item.name, `Its id is ${id}, since ids repeat across tags.`);
  if (lookalike)
    notes.changed(
      item.name,
      `Task ${lookalike} came from an item with this id but other text, and may be the same item.`,
    );
  const isHeldBack = gates.includes("stepwise") && !isFinal(state) && state !== "INIT";
  if (isHeldBack) notes.changed(item.name, `It starts at INIT and not at ${state}, as the stepwise gate demands.`);
  return {
    task,
    createAt: isFinal(state) || isHeldBack ? "INIT" : state,
    comments: [...task.comments.keys()],
    park: parkingOf(task),
    close: isFinal(state) ? { needsThought: true } : undefined,
  };
}

/** Each stored comment accounts for one of the source's. A redacted one may have been any of the rest, so none is added. */
function commentsToAdd({ id, item, comments }: Linked, history: HistoryEntry[], notes: Notes): number[] {
  // An import asks no questions.
  const stored = history
    .filter((entry) => entry.kind === "task.commented" && !entry.question)
    .map(({ detail }) => detail?.text);
  const takeStored = (text: string): boolean => {
    const position = stored.indexOf(text);
    return position >= 0 && stored.splice(position, 1).length > 0;
  };
  const unmatched = [...comments.entries()].filter(([, text]) => !takeStored(text));
  if (!stored.includes(undefined)) return unmatched.map(([position]) => position);
  for (const [, text] of unmatched) {
    // Only the header, because the text may be the secret.
    const [header] = text.split(":\n");
    notes.skipped(item.name, `A comment was left out, since it may be one that was redacted on task ${id}: ${header}.`);
  }
  return [];
}

function planRest(task: Linked, { history, task: stored, match }: NonNullable<Linked["earlier"]>, notes: Notes): Work {
  const skip = (reason: string): Work => {
    notes.skipped(task.item.name, reason);
    return { task, comments: [] };
  };
  const { id, fields } = task;
  const text = history.find(({ kind }) => kind === "task.created")?.detail;
  if (!stored || stored.deleted_at) return skip(`Its task ${id} was ${stored ? "deleted" : "moved"} after an import.`);
  if (!text) return skip(`The text of task ${id} was redacted, so it is taken to be this item and left as it is.`);
  if (match === "weak")
    return skip(
      `Its title or text differs from what task ${id} was imported with, and no creation time shows that it is the same item. So that task was not closed or given comments.`,
    );
  if (text.title !== fields.title || text.description !== fields.description)
    skip(`It has changed since it was imported. Task ${id} keeps its own text and links.`);

  const work: Work = { task, comments: commentsToAdd(task, history, notes) };
  if (stored.question && work.comments.length > 0)
    return skip(`Task ${id} has an open question, which a comment could end. Import again once it is answered.`);
  if (isFinal(stored.status)) return work;
  const isUntouched = history.every((entry) => WRITTEN_BY_IMPORT.includes(entry.kind) || isParkedByImport(entry, task));
  if (!isFinal(task.state)) {
    if (!isUntouched) return work;
    const park = parkingOf(task);
    if (!park && stored.waiting?.for === "time")
      skip(`Nothing holds it back any more, but task ${id} stays parked until it is claimed by its id.`);
    return park?.until === stored.waiting?.until ? work : { ...work, park };
  }
  if (isUntouched)
    return { ...work, close: { needsThought: !history.some(({ content }) => content === task.closing) } };
  skip(`It is closed, but task ${id} has been worked on in Cairn, so that stays at ${stored.status}.`);
  return work;
}

/** An imported item met no gate in Cairn. To walk it through `stepwise`, or to reflect for it, would only fake one. */
function refuseGatedDone(plan: Work[], newGates: Gate[]): void {
  const gatesOf = ({ task }: Work): Gate[] => task.earlier?.task?.gates ?? newGates;
  const gated = plan.filter((work) => work.close && work.task.state === "DONE" && gatesOf(work).length > 0);
  if (gated.length === 0) return;
  const gates = [...new Set(gated.flatMap(gatesOf))];
  const message = `${counted(gated.length, "closed item")} could not become DONE, because of these gates: ${gates.join(", ")}. Nothing was written. Add --open-only to leave closed items out.`;
  throw new CliError(EXIT.usage, message, { gates, items: gated.map(({ task }) => task.item.name) });
}

/** `gates` are those that a new task of the project gets. */
export function planWork(tasks: Linked[], gates: Gate[], notes: Notes): Work[] {
  const plan = tasks.map((task) => (task.earlier ? planRest(task, task.earlier, notes) : planNew(task, gates, notes)));
  refuseGatedDone(plan, gates);
  for (const { task, park } of plan) if (park) notes.changed(task.item.name, `It is parked ${park.summary}.`);
  return plan;
}
