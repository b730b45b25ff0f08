// What the commands that write take from the environment and from standard input.

import { text as readAll } from "node:stream/consumers";
import type { LeaseProof } from "../../schema/tasks.ts";
import { CliError, EXIT } from "../common/output.ts";

export interface HeldTaskOptions {
  claimId?: string;
  force?: boolean;
}

/** The task that is named, or else the one in CAIRN_TASK. CAIRN_CLAIM_ID is of that task alone, and stale on any other. */
export function heldTask(
  named: string | undefined,
  { claimId, force }: HeldTaskOptions = {},
): LeaseProof & { id: string } {
  const { CAIRN_TASK, CAIRN_CLAIM_ID } = process.env;
  const id = named ?? CAIRN_TASK;
  if (!id) throw new CliError(EXIT.usage, "Name a task, or set CAIRN_TASK.");
  return { id, claim_id: claimId ?? ((id === CAIRN_TASK && !force && CAIRN_CLAIM_ID) || undefined), force };
}

export async function textOrInput(words: string[]): Promise<string> {
  const text = words.join(" ");
  return text === "-" ? readAll(process.stdin) : text;
}
