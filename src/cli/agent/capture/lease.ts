// Keeps the leases of an active session running, and finds out when one is lost.
import type { Task } from "../../../schema/tasks.ts";
import type { ClaimResult } from "../../../schema/trail.ts";
import { codeOf, read, request, taskPath } from "../../common/client.ts";
import { type Connection, connectionOf } from "./connection.ts";
import { type Recording, readSession, withSession } from "./session.ts";

const LOSSES = ["ERR_CLAIMED", "ERR_NOT_FOUND", "ERR_INVALID_TRANSITION"];
const MIN_LEASE_SECONDS = 60;

type Lease = Pick<Recording["lease"], "seconds" | "expiresAt">;

/** Returns nothing if the claim is lost. A renewal is an entry in the log, so a read comes first. */
async function confirm(connection: Connection, { taskId, claimId, lease }: Recording): Promise<Lease | undefined> {
  const server = { ...connection, answerSeconds: 10 };
  const { claim } = await read<Task>(server, taskPath(taskId));
  if (!claim || claim.lapsed) return undefined;
  const left = Math.floor((Date.parse(claim.expires_at) - Date.now()) / 1000);
  // A claim from the environment does not say how long its lease is.
  const seconds = lease.seconds ?? Math.max(left, MIN_LEASE_SECONDS);
  // Another end than the known one may be another agent's lease, which only a renewal tells.
  if (claim.expires_at === lease.expiresAt && left > (seconds * 2) / 3) return {};
  const renewal = { id: taskId, claim_id: claimId, lease_seconds: seconds };
  const renewed = await request<ClaimResult>(server, "POST", "/claims?view=brief", renewal);
  return { seconds, expiresAt: renewed.claim?.expires_at };
}

export async function checkLeases(key: string): Promise<void> {
  const session = readSession(key);
  const connection = session && connectionOf(session.program);
  if (!connection) return;
  for (const held of session.recordings.filter(({ state, url }) => state === "held" && url === connection.url)) {
    const news = await confirm(connection, held).catch((error: unknown) =>
      LOSSES.includes(codeOf(error) ?? "") ? undefined : { isUnanswered: true },
    );
    await withSession(key, ({ recordings }) => {
      const recording = recordings.find(({ transcriptId }) => transcriptId === held.transcriptId);
      if (recording?.state !== "held") return;
      if (news) Object.assign(recording.lease, { isUnanswered: false }, news);
      else recording.state = "lost";
    });
  }
}
