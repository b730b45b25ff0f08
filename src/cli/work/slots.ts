// A slot runs one command at a time. Its agent_id outlives the runner, so the next one can resume its claim.
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { keep, readKept } from "../common/user-files.ts";
import { lockIfFree } from "./locks.ts";

export interface Slot {
  number: number;
  agentId: string;
  /** It may hold a claim that this runner has not seen: a killed runner's, or one whose reply was lost. */
  mayHoldClaim: boolean;
  running?: Promise<void>;
}

/** Takes the first ids in `home` that no living runner has, and holds them until this process ends. */
export async function takeSlots(home: string, count: number): Promise<Slot[]> {
  const slots: Slot[] = [];
  for (let seat = 1; slots.length < count; seat++) {
    const path = join(home, "slots", String(seat));
    if ((await lockIfFree(`${path}.lock`)) === undefined) continue;
    const agentId = readKept<string>(path) ?? `work-${randomUUID().slice(0, 13)}`;
    keep(path, agentId);
    slots.push({ number: slots.length + 1, agentId, mayHoldClaim: true });
  }
  return slots;
}
