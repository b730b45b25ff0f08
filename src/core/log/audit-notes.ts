// What the log keeps for verification: how far the cron's pass has come, and where damage was seen.
import type { Verification } from "../../schema/log.ts";

const MAX_FINDINGS = 20;

export type ReceiptKey = [actor: string, key: string];
export type PartKey = [transcriptId: string, part: number];

/** Where one step of a verification begins. */
export interface Position {
  index: number;
  /** When one task is verified: the `task_seq` to go on from. */
  seq: number;
  /** Once the entries are done: the last receipt that was checked. */
  receipt?: ReceiptKey;
  /** Once one task's entries are done: the last transcript part whose events were checked. */
  part?: PartKey;
}

/** A step that met damage. Running it again tells whether that was repaired. */
export interface DamagedStep {
  taskId?: string;
  position: Position;
  /** How many entries or receipts the step took. */
  length: number;
  first_bad_index: number;
  /** Some of the receipts that were damaged. Newer ones can push them out of the step. */
  receipts?: ReceiptKey[];
}

export interface AuditNotes {
  /** Absent between passes. */
  next?: Position;
  passEndedAt?: string;
  /** The ledger indexes from which the cron goes on with new transcript parts, and with old ones. */
  parts?: { nextNew: number; nextOld: number };
  /** How many entries the backup holds, and since when. */
  backup?: { size: number; at: string };
  damaged: DamagedStep[];
}

/** The latest verification that was run on the Log page, with what all its steps found. */
export interface KeptVerification {
  /** The log's verifier key. A restarted log has another, and starts with nothing kept. */
  key: string;
  at: string;
  actor: string;
  result: Verification;
}

export interface AuditChange {
  pass?: Omit<AuditNotes, "damaged">;
  repaired?: DamagedStep[];
  damaged?: DamagedStep[];
}

function stepId({ taskId, position, length }: DamagedStep): string {
  return JSON.stringify([taskId, position.index, position.seq, position.receipt, position.part, length]);
}

/** Findings past the bound are dropped. The next pass meets them again. */
export function applyAuditChange(notes: AuditNotes, { pass, repaired = [], damaged = [] }: AuditChange): AuditNotes {
  const steps = new Map([...notes.damaged, ...damaged].map((step) => [stepId(step), step]));
  for (const step of repaired) steps.delete(stepId(step));
  return { ...notes, ...pass, damaged: [...steps.values()].slice(0, MAX_FINDINGS) };
}
