// Finds what needs a person.

import { and, sql } from "drizzle-orm";
import { witnessStatuses } from "../../log/client.ts";
import type { LogView } from "../../log/log.ts";
import { selectAll } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { taskConditions } from "../../tasks/filters.ts";
import { FREE_PLAN_BYTES, percentOf, readFill } from "../fill.ts";

const WARNING_PERCENT = 80;

export interface Need {
  type: "approval_needed" | "answer_needed" | "damage_found" | "witness_refused" | "database_filling";
  /** The task or witness that it is about, if any. */
  subject: string;
  /** Tells one occasion from the next. Each is announced once. */
  occasion: string;
  /** Holds no prose. A task's title is read when the notice is sent, so a redaction has no copy to miss. */
  sentence: string;
}

/** What the entries from `from` and below `to` asked for, and is still wanted. */
export async function findTaskNeeds(workspace: Workspace, from: number, to: number): Promise<Need[]> {
  const now = new Date().toISOString();
  const entries = sql`ledger WHERE idx >= ${from} AND idx < ${to}`;
  // A task needs approval anew after each move and after each approval that was voided.
  const lastTurn = sql`SELECT mac FROM ledger WHERE task_id = tasks.id AND kind <> 'thought'
    AND (kind IN ('task.created', 'task.approved') OR entry ->> 'status' IS NOT NULL) ORDER BY idx DESC LIMIT 1`;
  const lastQuestions = sql`SELECT task_id, mac, max(idx) FROM ${entries}
    AND +kind = 'task.commented' AND entry ->> 'question' GROUP BY +task_id`;
  type Row = { id: string; occasion: string };
  const [approvals, answers] = await selectAll<[Row, Row]>(workspace, [
    sql`SELECT id, (${lastTurn}) AS occasion
      FROM (SELECT DISTINCT +task_id AS task_id FROM ${entries} AND +kind IN ('task.created', 'task.updated', 'task.released'))
      CROSS JOIN tasks ON id = task_id WHERE deleted_at IS NULL AND ${and(...taskConditions({ needs: "approval" }, now))}`,
    sql`SELECT id, mac AS occasion FROM (${lastQuestions})
      CROSS JOIN tasks ON id = task_id WHERE ${and(...taskConditions({ needs: "answer" }, now))}`,
  ]);
  const needs = (rows: Row[], type: Need["type"], wanted: string): Need[] =>
    rows.map(({ id, occasion }) => ({ type, subject: id, occasion, sentence: `Task ${id} needs ${wanted}` }));
  return [...needs(approvals, "approval_needed", "approval"), ...needs(answers, "answer_needed", "an answer")];
}

export const TROUBLES: Need["type"][] = ["damage_found", "witness_refused", "database_filling"];

/** What is wrong with the deployment now. */
export async function findTroubles(workspace: Workspace, log: LogView): Promise<Need[]> {
  const troubles: Need[] = [];
  const add = (type: Need["type"], subject: string, sentence: string): void => {
    troubles.push({ type, subject, occasion: "", sentence });
  };
  // A wrong key hides any divergence, which must still be announced once the key is back.
  if (log.divergence?.isWrongKey) add("damage_found", "key", "Cairn's signing key is not the key of its log");
  else if (log.divergence)
    add("damage_found", "log", `Cairn's database and its signed log disagree at index ${log.divergence.index}`);
  if (log.audit.damaged.length > 0) {
    const index = Math.min(...log.audit.damaged.map((step) => step.first_bad_index));
    add("damage_found", "verification", `Verification found damage to Cairn's history at index ${index}`);
  }
  for (const { name, outcome } of await witnessStatuses(workspace))
    if (outcome === "refused") add("witness_refused", name, `The witness ${name} refused to cosign Cairn's log`);
  const { bytes, percent_full } = await readFill(workspace);
  if (percent_full >= WARNING_PERCENT) add("database_filling", "", `Cairn's database is ${percent_full}% full`);
  // A needless warning on the paid plan costs less than none on the free one. Past 100% the plan is not the free one.
  const { settings } = workspace;
  const mayBeFree = settings.databaseBytes() === undefined && !settings.isLocal();
  const ofFree = percentOf(bytes, FREE_PLAN_BYTES);
  if (mayBeFree && ofFree >= WARNING_PERCENT && ofFree <= 100)
    add(
      "database_filling",
      "free plan",
      `Cairn's database has reached ${ofFree}% of the free plan's 500 MB, which does not matter on the paid plan`,
    );
  return troubles;
}
