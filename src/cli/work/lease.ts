// Keeps a claim's lease running, and finds out when the claim has ended.
import { isFinal } from "../../core/model/moves.ts";
import type { Task } from "../../schema/tasks.ts";
import type { State } from "../../schema/vocabulary.ts";
import { read, readList, request, taskPath } from "../common/client.ts";
import type { Claimed } from "./briefing.ts";
import { isOutage, pause } from "./outage.ts";
import type { Runner } from "./runner.ts";

const CHECK_MS = 5000;
/** For a command that has released or finished its own task, to write its last words. */
const LAST_WORDS_MS = 30_000;

interface Entry {
  kind: string;
  actor: string;
  agent_id?: string;
  status?: State;
}

export function isHeld({ claim }: Task, { task }: Claimed): boolean {
  return claim !== null && !claim.lapsed && claim.agent_id === task.claim?.agent_id;
}

async function wasEndedByCommand({ server, actor }: Runner, { task }: Claimed): Promise<boolean> {
  const { items } = await readList<Entry>(server, `${taskPath(task.id)}/history`, "entries");
  const start = items.findLastIndex(
    ({ kind, agent_id }) => kind === "task.claimed" && agent_id === task.claim?.agent_id,
  );
  const end = items
    .slice(start + 1)
    .find(({ kind, status }) => kind === "task.released" || kind === "task.claimed" || (status && isFinal(status)));
  return end?.actor === actor && end.kind !== "task.claimed";
}

/** Runs until `over`. It calls `end`, with the reason, when the command must stop. */
export async function keepLease(
  runner: Runner,
  claimed: Claimed,
  over: AbortSignal,
  end: (reason: string) => void,
): Promise<void> {
  const { id } = claimed.task;
  const server = { ...runner.server, answerSeconds: 10 };
  const leaseMs = runner.options.lease * 1000;
  const renewal = { id, claim_id: claimed.claim.claim_id, lease_seconds: runner.options.lease };
  // This machine's clock may differ from the server's, so the lease is timed from each renewal.
  const lapse = setTimeout(() => end("The lease could not be renewed in time."), leaseMs);
  over.addEventListener("abort", () => clearTimeout(lapse));
  let renewedAt = Date.now();

  /** A renewal is an entry in the log, so most checks only read. */
  async function check(): Promise<boolean> {
    if (!isHeld(await read<Task>(server, taskPath(id)), claimed)) return false;
    if (Date.now() - renewedAt < leaseMs / 3) return true;
    await request(server, "POST", "/claims?view=brief", renewal);
    renewedAt = Date.now();
    lapse.refresh();
    return true;
  }

  do {
    await pause(Math.min(CHECK_MS, leaseMs / 5), over);
    if (over.aborted) return;
  } while (await check().catch(isOutage));

  clearTimeout(lapse);
  if (!(await wasEndedByCommand({ ...runner, server }, claimed).catch(() => false)))
    return end("The claim was taken away.");
  await pause(LAST_WORDS_MS, over);
  end("The command ran on after it had given up the task.");
}
