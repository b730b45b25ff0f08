import { and, eq, inArray, isNotNull, type SQL, sql } from "drizzle-orm";
import type { TaskRow, Waiting } from "../../../schema/tables.ts";
import { tasks, WAITS_FOR_CI, WAITS_FOR_GATES } from "../../../schema/tables.ts";
import { readResults } from "../../ci/results.ts";
import { internalReceipt } from "../../ledger/receipts.ts";
import type { Verdict } from "../../model/ci/verdict.ts";
import { judgeResults } from "../../model/ci/verdict.ts";
import { systemPrincipal, WAITS_ACTOR } from "../../model/roles.ts";
import { runChore } from "../../platform/faults.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRequiredChecks } from "../../projects/policies.ts";
import { waitAt } from "../readiness/readiness.ts";
import { needsApproval } from "../reading/filters.ts";
import { changeTask } from "../writer/client.ts";

const MAX_WAITS_A_LOOK = 300;

type Parked = Pick<TaskRow, "id" | "commit" | "project_id" | "gates"> & {
  wait: Waiting["for"] | null;
  needsApproval: number;
};

function readParked({ db }: Workspace, isOfKind: SQL, commit: string | undefined): Promise<Parked[]> {
  const now = new Date().toISOString();
  const { id, project_id, gates } = tasks;
  return (
    db
      .select({
        id,
        commit: tasks.commit,
        project_id,
        gates,
        wait: waitAt(now).as("wait"),
        needsApproval: sql<number>`${needsApproval(now)}`.as("needs"),
      })
      .from(tasks)
      .where(
        and(
          isOfKind,
          inArray(waitAt(now), ["ci", "gates"]),
          commit === undefined ? undefined : eq(tasks.commit, commit),
        ),
      )
      // With more waits than one look takes, each still gets its turn.
      .orderBy(sql`random()`)
      .limit(MAX_WAITS_A_LOOK)
  );
}

/** Only picks the tasks that are worth a write. Their writer decides. */
function mayEnd({ wait, gates, commit, needsApproval }: Parked, verdict: Verdict["status"]): boolean {
  if (wait === "ci") return verdict !== "pending";
  if (gates.includes("ci") && commit === null) return true;
  const ci = gates.includes("ci") ? verdict : "success";
  return ci === "failure" || (ci === "success" && !needsApproval);
}

/**
 * Ends the waits for CI and for gates that are over. A webhook calls this for its commit once its result is stored, and
 * the cron for all, which covers a crash between the two and a change in the required checks.
 */
export async function endWaits(workspace: Workspace, commit?: string): Promise<void> {
  const kinds = commit === undefined ? [WAITS_FOR_CI, WAITS_FOR_GATES] : [isNotNull(tasks.waiting)];
  const waiting = (await Promise.all(kinds.map((kind) => readParked(workspace, kind, commit)))).flat();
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
  const due = waiting
    .filter((task) =>
      mayEnd(task, judgeResults(results.get(task.commit ?? "") ?? [], requiredChecks(task.project_id)).status),
    )
    .slice(0, MAX_WAITS_A_LOOK);
  const sender = { workspace, principal: systemPrincipal(WAITS_ACTOR), requestId: crypto.randomUUID() };
  await Promise.all(
    due.map(({ id }) =>
      runChore("end_ci_waits", () =>
        changeTask({ ...sender, receipt: internalReceipt() }, id, { type: "wake", input: {} }),
      ),
    ),
  );
  if (commit !== undefined && due.length === MAX_WAITS_A_LOOK) await endWaits(workspace);
}
