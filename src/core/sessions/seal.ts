import { and, eq, exists, isNotNull, isNull, lt, sql } from "drizzle-orm";
import { sessions } from "../../schema/tables.ts";
import { historySize } from "../history/lines.ts";
import { hasEntry, hasRecordInSession, RULES_IN_FORCE } from "../history/sql.ts";
import type { Author } from "../ledger/plan.ts";
import { planEntry } from "../ledger/plan.ts";
import type { Write } from "../ledger/receipts.ts";
import { findEarlier, internalReceipt } from "../ledger/receipts.ts";
import { findRow } from "../ledger/rows.ts";
import { writeOnce } from "../ledger/write.ts";
import { CRON_ACTOR, systemPrincipal } from "../model/roles.ts";
import { runChore } from "../platform/faults.ts";
import type { Workspace } from "../platform/workspace.ts";
import { randomHex } from "../proof/hash.ts";
import { SEAL_ALGORITHM, SessionTree } from "../proof/seal.ts";
import { isLongSession, readSessionTrees } from "./queries.ts";

const MAX_SEALS_A_CALL = 20;
// A session closed more recently is probably being sealed right now.
const INTERRUPTED_AFTER_MS = 30_000;

/** From here on a trigger refuses the session's records, so that no append can spoil the next try. */
async function close(closer: Omit<Author, "at">, session_id: string): Promise<void> {
  const { db } = closer.workspace;
  await writeOnce({ ...closer, receipt: internalReceipt() }, async (author) => {
    const session = await findRow(closer.workspace, "session", session_id);
    if (session?.closed_at !== null) return undefined;
    return planEntry(author, session, {
      fields: { kind: "session.closed", session_id, nonce: randomHex(8) },
      guards: [
        exists(
          db
            .select()
            .from(sessions)
            .where(and(eq(sessions.id, session_id), isNotNull(sessions.closed_at))),
        ),
      ],
    });
  });
}

/** An append that races the seal is either in the root or refused. */
export async function sealSession(call: Omit<Author, "at"> & Write, session_id: string): Promise<void> {
  // The root covers every record of the session, also those whose task has since left the caller's projects.
  const workspace = call.workspace.unscoped();
  // A long session may outlast its caller's patience. Once it is closed, the cron finishes what the request does not.
  if ((await isLongSession(workspace, session_id)) && !(await findEarlier(workspace, [call]))[0])
    await close(call, session_id);
  await writeOnce(call, async (author) => {
    if (author.wasStale) await close(call, session_id);
    const [session, size] = await Promise.all([findRow(workspace, "session", session_id), historySize(workspace)]);
    // The rule refuses any other session, so its records are not worth reading.
    const unsealed = session?.seal_index === null ? [session_id] : [];
    const tree = (await readSessionTrees(workspace, unsealed)).get(session_id) ?? new SessionTree();
    const seal = { algorithm: SEAL_ALGORITHM, root: await tree.root(), record_count: tree.size };
    return planEntry({ ...author, at: new Date().toISOString() }, session, {
      fields: { kind: "session.sealed", session_id, ...seal },
      guards: [hasRecordInSession(session_id, size)],
    });
  });
}

/**
 * A closed row is not enough, or editing it would get a seal signed that nobody asked for. Release 1.0 wrote no
 * closing entry, so the row is trusted for as long as the ledger is still under rules 1.
 */
const WAS_ASKED_TO_CLOSE = sql`(${hasEntry("session.closed", { subject: sessions.id })} OR ${RULES_IN_FORCE} = 1)`;

export async function finishInterruptedSeals(workspace: Workspace): Promise<void> {
  const closedBefore = new Date(Date.now() - INTERRUPTED_AFTER_MS).toISOString();
  const closed = await workspace.db
    .select({ id: sessions.id })
    .from(sessions)
    .where(and(lt(sessions.closed_at, closedBefore), isNull(sessions.seal_index), WAS_ASKED_TO_CLOSE))
    .limit(MAX_SEALS_A_CALL);
  const principal = systemPrincipal(CRON_ACTOR);
  for (const { id } of closed) {
    await runChore("finish_seals", () => sealSession({ workspace, principal, receipt: internalReceipt() }, id));
  }
}
