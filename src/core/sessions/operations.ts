import { eq, sql } from "drizzle-orm";
import * as shape from "../../schema/sessions.ts";
import { sessions } from "../../schema/tables.ts";
import { storedAt } from "../history/sql.ts";
import { planEntry } from "../ledger/plan.ts";
import { findRow } from "../ledger/rows.ts";
import { writeOnce } from "../ledger/write.ts";
import { Failure } from "../model/failure.ts";
import { isLive, taskNotFound } from "../model/task.ts";
import { withoutEmpty } from "../operation/brief.ts";
import { ADDS, CHANGES, defineOperation, READS } from "../operation/operation.ts";
import { cursorPage, indexAfter, pageKeys, pageLimits } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { SEAL_ALGORITHM } from "../proof/seal.ts";
import { readSession, sessionNotFound, viewSessions } from "./queries.ts";
import { sealSession } from "./seal.ts";

async function readSeal(workspace: Workspace, session_id: string): Promise<shape.Seal> {
  const { root, record_count, finalized_at } = await readSession(workspace, session_id);
  if (root === null || record_count === null || finalized_at === null) {
    throw new Failure("ERR_NOT_FINALIZED", `Session ${session_id} has no root yet. Call merkle_finalize to seal it.`, {
      session_id,
    });
  }
  return { session_id, root, record_count, finalized_at, algorithm: SEAL_ALGORITHM };
}

export const auditSessionStart = defineOperation({
  name: "audit_session_start",
  title: "Start a session",
  description:
    "Opens a session, which groups thoughts across tasks. Pass its session_id to thought_record, then seal it with merkle_finalize.",
  role: "agent",
  tool: true,
  hints: ADDS,
  rest: { method: "POST", path: "/sessions", status: 201 },
  input: shape.startSession,
  output: shape.startedSession,
  brief: ({ intent: _intent, ...session }) => withoutEmpty(session),
  async handler(call, { intent, task_id = null, session_id = crypto.randomUUID() }) {
    const { workspace } = call;
    const { index } = await writeOnce(call, async (author) => {
      const plan = await planEntry(author, await findRow(workspace.unscoped(), "session", session_id), {
        fields: { kind: "session.started", session_id, for_task: task_id },
        prose: { intent },
      });
      if (task_id !== null && !isLive(await findRow(workspace, "task", task_id))) throw taskNotFound(task_id);
      return plan;
    });
    const [session] = await viewSessions(workspace, eq(sessions.log_index, index as number));
    if (!session) throw sessionNotFound(session_id);
    return shape.startedSession.parse(session);
  },
});

export const merkleFinalize = defineOperation({
  name: "merkle_finalize",
  title: "Seal a session",
  description:
    "Seals a session under one Merkle root over its records. It needs at least one, and takes no more afterwards.",
  role: "agent",
  tool: true,
  hints: CHANGES,
  rest: { method: "POST", path: "/sessions/{session_id}/finalize" },
  input: shape.finalizeSession,
  output: shape.seal,
  async handler(call, { session_id }) {
    await sealSession(call, session_id);
    return readSeal(call.workspace, session_id);
  },
});

export const merkleRoot = defineOperation({
  name: "merkle_root",
  title: "Get a session's seal",
  description: "Returns the root and record count of a session that merkle_finalize has sealed.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/sessions/{session_id}/root" },
  input: shape.sessionId,
  output: shape.seal,
  handler: ({ workspace }, { session_id }) => readSeal(workspace, session_id),
});

export const sessionList = defineOperation({
  name: "session_list",
  title: "List sessions",
  description: "Lists sessions with their seals, oldest first. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/sessions" },
  input: shape.listSessions,
  output: shape.sessionPage,
  async handler(call, { limit, cursor }) {
    const limits = pageLimits(call, limit);
    const candidates = sql`SELECT log_index AS key, octet_length(${storedAt(sql`log_index`, "detail")}) AS bytes
      FROM ${sessions} WHERE log_index > ${indexAfter(cursor)} ORDER BY log_index`;
    const fetched = await viewSessions(call.workspace, sql`${sessions.log_index} IN ${pageKeys(candidates, limits)}`);
    const { items, ...rest } = cursorPage(fetched, limits);
    return { sessions: items, ...rest };
  },
});
