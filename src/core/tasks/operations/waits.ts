import { and, inArray, isNotNull, type SQL, sql } from "drizzle-orm";
import type { TaskRow, Waiting } from "../../../schema/tables.ts";
import { tasks, WAITS_FOR_CI, WAITS_FOR_GATES } from "../../../schema/tables.ts";
import { resultsByCommit } from "../../ci/results.ts";
import { readCommitLines } from "../../history/commits.ts";
import { internalReceipt } from "../../ledger/receipts.ts";
import type { Verdict } from "../../model/ci/verdict.ts";
import { judgeResults } from "../../model/ci/verdict.ts";
import { decidingEvent } from "../../model/pulls/state.ts";
import { systemPrincipal, WAITS_ACTOR } from "../../model/roles.ts";
import { among } from "../../platform/database.ts";
import { runChore } from "../../platform/faults.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRequiredChecks } from "../../projects/policies.ts";
import { pullsByHead, type StoredPullEvent } from "../../pulls/events.ts";
import { waitAt } from "../readiness/readiness.ts";
import { needsApproval } from "../reading/filters.ts";
import { changeTask } from "../writer/client.ts";

const MAX_WAITS_A_LOOK = 300;

type Parked = Pick<TaskRow, "id" | "commit" | "project_id" | "gates"> & {
  wait: Waiting["for"] | null;
  needsApproval: number;
};

function readParked({ db }: Workspace, isOfKind: SQL, commits: string[] | undefined): Promise<Parked[]> {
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
      .where(and(isOfKind, inArray(waitAt(now), ["ci", "gates"]), commits && among(tasks.commit, commits)))
      // With more waits than one look takes, each still gets its turn.
      .orderBy(sql`random()`)
      .limit(MAX_WAITS_A_LOOK)
  );
}

/** Only picks the tasks that are worth a write. Their writer decides. */
function mayEnd(
  { wait, gates, commit, needsApproval }: Parked,
  verdict: Verdict["status"],
  pulls: StoredPullEvent[][],
): boolean {
  if (wait === "ci") return verdict !== "pending";
  if (commit === null && (gates.includes("ci") || gates.includes("merged"))) return true;
  if (pulls.some((events) => !isQuietlyOpen(events, commit))) return true;
  const ci = gates.includes("ci") ? verdict : "success";
  return ci === "failure" || (ci === "success" && !needsApproval && !gates.includes("merged"));
}

function isQuietlyOpen(events: StoredPullEvent[], commit: string | null): boolean {
  const { state, head } = decidingEvent(events);
  return state === "open" && head === commit && !events.some(({ review }) => review?.state === "changes_requested");
}

/**
 * Ends the waits for CI and for gates that are over. A webhook calls this for its commits once its event is stored, and
 * the cron for all, which covers a crash between the two and a change in a policy.
 */
export async function endWaits(workspace: Workspace, commits?: string[]): Promise<void> {
  const kinds = commits ? [isNotNull(tasks.waiting)] : [WAITS_FOR_CI, WAITS_FOR_GATES];
  const waiting = (await Promise.all(kinds.map((kind) => readParked(workspace, kind, commits)))).flat();
  const [[resultLines, pullLines], requiredChecks] = await Promise.all([
    readCommitLines(
      workspace,
      waiting.flatMap((task) => task.commit ?? []),
    ),
    readRequiredChecks(
      workspace,
      waiting.map(({ project_id }) => project_id),
    ),
  ]);
  const [results, pullsAt] = [resultsByCommit(resultLines), pullsByHead(pullLines)];
  const due = waiting
    .filter((task) => {
      const { status } = judgeResults(results.get(task.commit ?? "") ?? [], requiredChecks(task.project_id));
      return mayEnd(task, status, pullsAt(task.commit));
    })
    .slice(0, MAX_WAITS_A_LOOK);
  const sender = { workspace, principal: systemPrincipal(WAITS_ACTOR), requestId: crypto.randomUUID() };
  await Promise.all(
    due.map(({ id }) =>
      runChore("end_ci_waits", () =>
        changeTask({ ...sender, receipt: internalReceipt() }, id, { type: "wake", input: {} }),
      ),
    ),
  );
  if (commits && due.length === MAX_WAITS_A_LOOK) await endWaits(workspace);
}
