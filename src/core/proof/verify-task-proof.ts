import type { Checkpoint, Trust } from "./checkpoint.ts";
import { openCheckpoint } from "./checkpoint.ts";
import { DamageFound } from "./damage.ts";
import type { JsonObject } from "./json.ts";
import type { Line } from "./line.ts";
import { LinkChecker } from "./links.ts";
import type { Inspector } from "./verify-export.ts";
import { openIncluded } from "./verify-proof.ts";

export const TASK_PROOF_HEADER = { format: "cairn-task-proof", version: 1 } as const;

const FIELDS = ["format", "version", "task_id", "checkpoint", "entries", "related"];

/** A line, with the text that its entry was checked to bind. */
export interface LineWithText extends Line {
  content?: string | null;
  detail?: JsonObject | null;
}

export interface OpenedTaskProof {
  checkpoint: Checkpoint;
  task_id: string;
  /** The task's own entries and the related ones, in ledger order. */
  lines: LineWithText[];
}

/** Checks the bytes of a task proof: that the task's entries are all there from its first on, and all are signed. */
export async function openTaskProof(proof: JsonObject, trust: Trust, inspector: Inspector): Promise<OpenedTaskProof> {
  const { version, task_id, entries, related } = proof;
  if (version !== TASK_PROOF_HEADER.version)
    throw new DamageFound(`the proof has version ${JSON.stringify(version)}, which is unknown`);
  if (typeof proof.checkpoint !== "string") throw new DamageFound("the proof has no checkpoint");
  if (typeof task_id !== "string" || !Array.isArray(entries) || entries.length === 0 || !Array.isArray(related)) {
    throw new DamageFound("the proof lacks its task_id, its entries or its related entries");
  }
  inspector.fields(proof, FIELDS);
  const checkpoint = await openCheckpoint(proof.checkpoint, trust);
  const links = new LinkChecker({ followsSessions: false });
  const lines = new Map<number, LineWithText>();

  for (const [position, value] of [...entries, ...related].entries()) {
    const line = await openIncluded(value, checkpoint, inspector);
    const isOwn = position < entries.length;
    if (line.entry.task_id !== (isOwn ? task_id : undefined)) {
      throw new DamageFound(
        isOwn ? `the entry is not of task ${task_id}` : "a related entry is a task's",
        line.location,
      );
    }
    if (lines.has(line.location.index)) throw new DamageFound("the entry stands twice", line.location);
    if (isOwn) await links.add(line);
    lines.set(line.location.index, { ...line, content: value.content, detail: value.detail });
  }
  links.finish();
  return {
    checkpoint,
    task_id,
    lines: [...lines.values()].sort((left, right) => left.location.index - right.location.index),
  };
}
