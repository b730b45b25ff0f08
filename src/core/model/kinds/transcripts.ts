import * as z from "zod";
import type { Usage } from "../../../schema/transcripts.ts";
import type { Breach } from "../breach.ts";
import { counted } from "../counted.ts";
import { quote } from "../failure.ts";
import { defineKind, OF_TASK } from "../kind.ts";
import { needsRole } from "../roles.ts";
import { isLive, noSuchTask } from "../task.ts";
import { addUsage } from "../usage.ts";

const USAGE = z.object({
  model: z.string(),
  input_tokens: z.int(),
  output_tokens: z.int(),
  cached_tokens: z.int().optional(),
  cost_micros: z.int().optional(),
  cost_estimated: z.boolean().optional(),
});

export function needsOwnTranscript(actor: string, id: string, owner = actor): Breach | undefined {
  if (owner === actor) return undefined;
  const cause = `Transcript ${quote(id)} belongs to ${owner}, who wrote its first part.`;
  return { rule: "transcript", code: "ERR_FORBIDDEN", cause, remedy: "Use a transcript_id of your own." };
}

/** One part of a transcript. Its events are in object storage, and the entry has their hash and totals. */
export const transcriptPart = defineKind({
  subject: "task",
  shape: {
    ...OF_TASK,
    transcript_id: z.string(),
    part: z.int(),
    program: z.string(),
    /** How many there are. */
    events: z.int(),
    events_hash: z.string(),
    usage: z.array(USAGE).optional(),
    commits: z.array(z.string()).optional(),
  },
  prose: [],
  // Only its usage. The revision stays, since a reviewer has nothing new to decide on.
  changesTask: true,
  describe: ({ transcript_id, part, program, events }) => [
    `recorded ${counted(events, "event")} of ${program}, as part ${part} of `,
    { is: "transcript", id: transcript_id },
  ],
  fold: (task, { usage = [] }) => task && { ...task, usage: usage.reduce<Usage | null>(addUsage, task.usage) },
  rule: (task, { task_id, transcript_id, actor }, { principal, trail }) =>
    needsRole(principal, "agent", "Recording a transcript") ??
    (isLive(task) ? undefined : noSuchTask(task_id)) ??
    needsOwnTranscript(actor, transcript_id, trail?.transcriptOwners?.get(transcript_id)),
});
