// Refuses a lead's decision if there is news that they have not seen. `if_revision` misses thoughts, comments and CI results.

import type { SQL } from "drizzle-orm";
import { ciChangedSince, readResults } from "../../ci/results.ts";
import { historySize } from "../../history/lines.ts";
import { findNews } from "../../history/timeline.ts";
import type { PlacedResult } from "../../model/ci/result.ts";
import { judgeResults } from "../../model/ci/verdict.ts";
import { Failure, invalidField } from "../../model/failure.ts";
import type { TaskContext } from "./context.ts";

const IN_WORDS = new Intl.ListFormat("en-GB");

/** Throws if there is news after the entry at index `seen`. Returns the guards that keep it so until the commit. */
export async function requireSeen(context: TaskContext, seen: number): Promise<SQL[]> {
  const { workspace, task, policy } = context;
  // A mistyped index would otherwise turn the check off.
  if (seen >= (await historySize(workspace))) throw invalidField("if_seen", "is past the newest entry of the ledger");
  const commits = task.commit === null ? [] : [task.commit];
  // The lead's own approval is no news, since a page approves and then finishes from the same view.
  const [news, byCommit] = await Promise.all([
    findNews(workspace, task.id, seen, context.principal.actor),
    readResults(workspace, commits),
  ]);
  const unseen = Object.entries(news).flatMap(([what, isThere]) => (isThere ? what : []));
  const results = [...byCommit.values()].flat();
  const required = policy?.required_checks ?? workspace.settings.requiredChecks();
  const verdictOf = (some: PlacedResult[]): string => judgeResults(some, required).status;
  const verdict = verdictOf(results);
  if (verdict !== verdictOf(results.filter(({ index }) => index <= seen))) unseen.push("ci");
  if (unseen.length === 0) return commits.map((commit) => ciChangedSince(commit, results));

  const inWords = IN_WORDS.format(
    unseen.map((what) => (what === "ci" ? `a new CI verdict (${verdict})` : `a new ${what}`)),
  );
  const message = `Task ${task.id} has ${inWords} since entry ${seen}, so nothing was done. Read its history, and decide afresh.`;
  throw new Failure("ERR_CONFLICT", message, { task_id: task.id, unseen });
}
