// What an admin does to the ledger itself.

import * as z from "zod";
import { REDACTED } from "../../../schema/vocabulary.ts";
import { counted } from "../counted.ts";
import { defineKind, NONCE, OF_TASK } from "../kind.ts";
import { revised } from "../revision.ts";
import { needsRole } from "../roles.ts";
import { noSuchTask, touched } from "../task.ts";

/** It is an entry of a task if its target is. `target_seq` is then the target's `task_seq`. */
export const textRedacted = defineKind({
  subject: "task",
  shape: { index: z.int(), ...z.object({ ...OF_TASK, target_seq: z.int() }).partial().shape },
  prose: ["reason"],
  changesTask: true,
  describe: ({ index }) => ["redacted the text of ", { is: "entry", index }],
  fold(before, { at, rules, task_seq, target_seq }) {
    if (!before || task_seq === undefined) return before;
    const task = touched(before, { at, task_seq });
    if (task.title_seq === target_seq) task.title = REDACTED;
    if (task.description_seq === target_seq) task.description = REDACTED;
    return revised(before, task, { rules, target_seq });
  },
  rule: (task, { task_id }, { principal }) =>
    needsRole(principal, "admin", "Redacting") ?? (task_id === undefined || task ? undefined : noSuchTask(task_id)),
});

export const logRestarted = defineKind({
  subject: "ledger",
  shape: {
    origin: z.string(),
    previous_checkpoint: z.string(),
    previous_key: z.string(),
    /** After a restore: the transcript parts below this index may have come without their events. */
    events_absent_below: z.int().optional(),
  },
  prose: [],
  changesTask: false,
  describe: ({ origin }) => [`restarted the log as ${origin}`],
  fold: () => undefined,
  rule: (_nothing, _entry, { principal }) => needsRole(principal, "admin", "Restarting the log"),
});

/** How many entries and texts a repair put back, rows it folded again, entries it appended again, and things it took out. */
export const logRepaired = defineKind({
  subject: "ledger",
  shape: { entries: z.int(), texts: z.int(), rows: z.int(), repeated: z.int(), removed: z.int(), ...NONCE },
  prose: [],
  changesTask: false,
  describe: ({ entries, texts, rows, removed }) => [
    `ran a repair, which mended ${counted(entries, "entry", "entries")}, ${counted(texts, "text", "texts")} and ${counted(rows, "row", "rows")}`,
    removed > 0 && `, and took out ${counted(removed, "thing", "things")}`,
  ],
  fold: () => undefined,
  rule: (_nothing, _entry, { principal }) => needsRole(principal, "admin", "Repairing history"),
});
