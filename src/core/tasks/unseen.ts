// Holds a lead's decision to what they were shown. Thoughts, comments and CI results leave a task's revision as it is.

import type { SQL } from "drizzle-orm";
import { sql } from "drizzle-orm";
import { IS_REMARK } from "../../schema/tables.ts";
import { ciChangedSince, readEveryResult } from "../ci/results.ts";
import { ledgerSize } from "../ledger/read.ts";
import { Failure, invalidField } from "../model/failure.ts";
import type { PlacedResult } from "../model/kinds/ci.ts";
import { judgeResults } from "../model/verdict.ts";
import { select } from "../platform/database.ts";
import type { TaskContext } from "./context.ts";

const IN_WORDS = new Intl.ListFormat("en-GB");

/** The lead's own approval is no news, since a page approves and then finishes on the strength of one look. */
async function findUnseenText({ workspace, task, principal }: TaskContext, seen: number): Promise<string[]> {
  const [found] = await select<Record<"thought" | "comment", number>>(
    workspace,
    sql`SELECT EXISTS (SELECT 1 FROM thought_records WHERE task_id = ${task.id} AND log_index > ${seen}) AS thought,
      EXISTS (SELECT 1 FROM ledger WHERE task_id = ${task.id} AND ${IS_REMARK} AND idx > ${seen}
        AND NOT (kind = 'task.approved' AND entry ->> 'actor' = ${principal.actor})) AS comment`,
  );
  return Object.entries(found ?? {}).flatMap(([name, isThere]) => (isThere ? name : []));
}

/** Throws if there is news after the entry at index `seen`. Returns the guards that keep it so until the commit. */
export async function requireSeen(context: TaskContext, seen: number): Promise<SQL[]> {
  const { workspace, task, policy } = context;
  // A mistyped index would otherwise turn the check off.
  if (seen >= (await ledgerSize(workspace))) throw invalidField("if_seen", "is past the newest entry of the ledger");
  const commits = task.commit === null ? [] : [task.commit];
  const [unseen, byCommit] = await Promise.all([findUnseenText(context, seen), readEveryResult(workspace, commits)]);
  const results = [...byCommit.values()].flat();
  const required = policy?.required_checks ?? workspace.settings.requiredChecks();
  const verdictOf = (some: PlacedResult[]): string => judgeResults(some, required).status;
  const verdict = verdictOf(results);
  if (verdict !== verdictOf(results.filter(({ index }) => index <= seen))) unseen.push("ci");
  if (unseen.length === 0) return commits.map((commit) => ciChangedSince(commit, results));

  const news = IN_WORDS.format(
    unseen.map((what) => (what === "ci" ? `a new CI verdict (${verdict})` : `a new ${what}`)),
  );
  const message = `Task ${task.id} has ${news} since entry ${seen}, so nothing was done. Read its history, and decide afresh.`;
  throw new Failure("ERR_CONFLICT", message, { task_id: task.id, unseen });
}
