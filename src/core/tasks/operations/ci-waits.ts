import { and, eq, sql } from "drizzle-orm";
import { tasks, WAITS_FOR_CI } from "../../../schema/tables.ts";
import { readResults } from "../../ci/results.ts";
import { internalReceipt } from "../../ledger/receipts.ts";
import { judgeResults } from "../../model/ci/verdict.ts";
import { systemPrincipal, WAITS_ACTOR } from "../../model/roles.ts";
import { runChore } from "../../platform/faults.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRequiredChecks } from "../../projects/policies.ts";
import { waitAt } from "../readiness/readiness.ts";
import { changeTask } from "../writer/client.ts";

const MAX_WAITS_A_LOOK = 300;

/**
 * Wakes the tasks whose CI has come to a verdict. A webhook calls this for its commit once its result is stored, and
 * the cron for all, which covers a crash between the two and a change in the required checks.
 */
export async function endCiWaits(workspace: Workspace, commit?: string): Promise<void> {
  const isStillOn = eq(waitAt(new Date().toISOString()), "ci");
  const waiting = await workspace.db
    .select({ id: tasks.id, commit: tasks.commit, project_id: tasks.project_id })
    .from(tasks)
    .where(and(WAITS_FOR_CI, isStillOn, commit === undefined ? undefined : eq(tasks.commit, commit)))
    // With more waits than one look takes, each still gets its turn.
    .orderBy(sql`random()`)
    .limit(MAX_WAITS_A_LOOK);
  const [results, requiredChecks] = await Promise.all([
    readResults(
      workspace,
      waiting.flatMap((task) => task.commit ?? []),
    ),
    readRequiredChecks(
      workspace,
      waiting.map(({ project_id }) => project_id),
    ),
  ]);
  const decided = waiting.filter(
    (task) => judgeResults(results.get(task.commit ?? "") ?? [], requiredChecks(task.project_id)).status !== "pending",
  );
  const sender = { workspace, principal: systemPrincipal(WAITS_ACTOR), requestId: crypto.randomUUID() };
  await Promise.all(
    decided.map(({ id }) =>
      runChore("end_ci_waits", () =>
        changeTask({ ...sender, receipt: internalReceipt() }, id, { type: "wake", input: {} }),
      ),
    ),
  );
  if (commit !== undefined && decided.length === MAX_WAITS_A_LOOK) await endCiWaits(workspace);
}
