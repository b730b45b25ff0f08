// What the Log page keeps and reads, so that it says the same when it is opened again.

import type { Problem } from "../../schema/log.ts";
import { verifyHistory } from "../audit/verify/history.ts";
import type { KeptVerification } from "../log/audit-notes.ts";
import { askLog, pinLog } from "../log/client.ts";
import { withEarlierFindings } from "../model/findings.ts";
import type { Call } from "../operation/operation.ts";
import type { Workspace } from "../platform/workspace.ts";

export interface LogFindings {
  kept?: KeptVerification;
  /** Where any verification met damage that has not been repaired since. */
  known: Pick<Problem, "index" | "task_id">[];
}

export async function readLogFindings(workspace: Workspace): Promise<LogFindings> {
  const { audit } = await pinLog(workspace);
  const known = audit.damaged.map(({ first_bad_index, taskId }) => ({ index: first_bad_index, task_id: taskId }));
  return { kept: await askLog(workspace, (log) => log.keptVerification()), known };
}

/** Starts a verification, or goes on with the kept one. The cursor of any other, as from a second click, does nothing. */
export async function verifyAndKeep(call: Call, { cursor }: { cursor?: string }): Promise<void> {
  const { workspace, principal } = call;
  const earlier = cursor === undefined ? undefined : await askLog(workspace, (log) => log.keptVerification());
  if (cursor !== undefined && cursor !== earlier?.result.next_cursor) return;
  const { key } = await pinLog(workspace);
  const { by_task: _byTask, ...step } = await verifyHistory(call, { cursor });
  const result = withEarlierFindings(step, earlier?.result);
  await askLog(workspace, (log) =>
    log.keepVerification({ key, at: new Date().toISOString(), actor: principal.actor, result }),
  );
}
