// Finds what needs a person.

import { and, isNull } from "drizzle-orm";
import { tasks } from "../../../schema/tables.ts";
import { readBackupStatus, STALE_MINUTES } from "../../backup/status.ts";
import { readChanges, readKindsBetween } from "../../history/changes.ts";
import { parseEntry } from "../../history/lines.ts";
import { witnessStatuses } from "../../log/client.ts";
import type { LogView } from "../../log/log.ts";
import { ADVICE } from "../../model/advice.ts";
import type { KindName } from "../../model/registry.ts";
import { WAITS_ACTOR } from "../../model/roles.ts";
import { among } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { taskConditions } from "../../tasks/reading/filters.ts";
import { FREE_PLAN_BYTES, percentOf, readFill } from "../fill.ts";

const WARNING_PERCENT = 80;

export interface Need {
  type: "approval_needed" | "answer_needed" | "damage_found" | "witness_refused" | "database_filling" | "backup_stale";
  /** The task or witness that it is about, if any. */
  subject: string;
  /** Changes when the same need arises again. Each value is announced once. */
  occasion: string;
  /** Holds no prose. A task's title is read when the notice is sent, so a redaction has no copy to miss. */
  sentence: string;
}

async function findNeeding({ db }: Workspace, needs: "approval" | "answer", ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const conditions = taskConditions({ needs }, new Date().toISOString());
  const found = await db
    .select({ id: tasks.id })
    .from(tasks)
    .where(and(among(tasks.id, ids), isNull(tasks.deleted_at), ...conditions));
  return found.map(({ id }) => id).sort((left, right) => ids.indexOf(left) - ids.indexOf(right));
}

/** What the entries from `from` and below `to` asked for, and is still wanted. The MAC of the entry that asked serves as `occasion`. */
export async function findTaskNeeds(workspace: Workspace, from: number, to: number): Promise<Need[]> {
  const [moved, questions, approvalOccasions] = [
    new Set<string>(),
    new Map<string, string>(),
    new Map<string, string>(),
  ];
  const exhausted = new Set<string>();
  const kinds: KindName[] = ["task.created", "task.updated", "task.released", "task.commented"];
  for (const { entry: text, mac } of await readKindsBetween(workspace, from, to, kinds)) {
    const entry = parseEntry(text);
    if (entry.kind !== "task.commented") moved.add(String(entry.task_id));
    else if (entry.question) {
      questions.set(String(entry.task_id), mac);
      if (entry.actor === WAITS_ACTOR) exhausted.add(String(entry.task_id));
    }
  }
  const unapproved = await findNeeding(workspace, "approval", [...moved]);
  const unanswered = await findNeeding(workspace, "answer", [...questions.keys()]);
  // A task needs approval anew after each move and after each approval that was voided.
  for await (const { key, entry: text, mac } of readChanges(workspace, "task", unapproved)) {
    const entry = parseEntry(text);
    if (entry.kind === "task.created" || entry.kind === "task.approved" || "status" in entry)
      approvalOccasions.set(key, mac);
  }
  const need = (type: Need["type"], id: string, occasions: Map<string, string>, state: string): Need => ({
    type,
    subject: id,
    occasion: occasions.get(id) ?? "",
    sentence: `Task ${id} ${state}`,
  });
  return [
    ...unapproved.map((id) => need("approval_needed", id, approvalOccasions, "needs approval")),
    ...unanswered.map((id) =>
      need(
        "answer_needed",
        id,
        questions,
        `${exhausted.has(id) ? "has used up its attempts, and " : ""}needs an answer`,
      ),
    ),
  ];
}

export const TROUBLES: Need["type"][] = ["damage_found", "witness_refused", "database_filling", "backup_stale"];

/** What is wrong with the deployment now. */
export async function findTroubles(workspace: Workspace, log: LogView): Promise<Need[]> {
  const troubles: Need[] = [];
  const add = (type: Need["type"], subject: string, cause: string, advice?: string): void => {
    // Delivery adds the last full stop.
    const sentence = advice ? `${cause}. ${advice.slice(0, -1)}` : cause;
    troubles.push({ type, subject, occasion: "", sentence });
  };
  // A wrong key hides any divergence, which must still be announced once the key is back.
  if (log.divergence?.isWrongKey)
    add("damage_found", "key", "Cairn's signing key is not the key of its log", ADVICE.putKeyBack);
  else if (log.divergence)
    add(
      "damage_found",
      "log",
      `Cairn's database and its signed log disagree at index ${log.divergence.index}`,
      ADVICE.repair,
    );
  if (log.audit.damaged.length > 0) {
    const index = Math.min(...log.audit.damaged.map((step) => step.first_bad_index));
    add(
      "damage_found",
      "verification",
      `Verification found damage to Cairn's history at index ${index}`,
      ADVICE.repair,
    );
  }
  for (const { name, outcome } of await witnessStatuses(workspace))
    if (outcome === "refused")
      add("witness_refused", name, `The witness ${name} refused to cosign Cairn's log`, ADVICE.refusingWitness);
  // After an upgrade or a new bucket, a write can wake the notifier before the cron has had its first try.
  if (log.audit.backup && (await readBackupStatus(workspace, log)).state === "stale")
    add(
      "backup_stale",
      "",
      `Cairn's backup is more than ${STALE_MINUTES} minutes behind. An admin should run cairn doctor, and look for the chore back_up in the Worker's log`,
    );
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
