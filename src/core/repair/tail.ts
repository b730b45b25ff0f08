// Takes out what the log refuses to sign at the ledger's end. Then it appends again the revocations and redactions that
// are no longer in the ledger, since rows and texts are about to be made to agree with that.

import { type SQL, sql } from "drizzle-orm";
import { repairRemovals, tokens } from "../../schema/tables.ts";
import { foldChanges } from "../history/changes.ts";
import { parseEntry, readEntry } from "../history/lines.ts";
import { isRedacted, nextSeqOf, revocationTime } from "../history/sql.ts";
import { displaceEntries } from "../ledger/mend.ts";
import type { Author, Plan } from "../ledger/plan.ts";
import { planEntry } from "../ledger/plan.ts";
import { askLog } from "../log/client.ts";
import type { Entry } from "../model/registry.ts";
import { select, selectOne } from "../platform/database.ts";
import { hasMac } from "../platform/keys.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { Advance, Step } from "./step.ts";
import { changedMeanwhile, commitStep, currentAuthor } from "./step.ts";

const REASON = "A repair displaced the first redaction of this text.";

function isOfKind(kind: string): SQL {
  return sql`iif(json_valid(stored), stored ->> 'kind', NULL) = ${kind}`;
}

/** The displaced entries that this service wrote, and whose removal `isWanted` holds for. */
async function readDisplaced(workspace: Workspace, isWanted: SQL): Promise<Partial<Entry>[]> {
  const keys = await workspace.keys();
  const rows = await select<{ stored: string; mac: string }>(
    workspace,
    sql`SELECT stored, mac FROM ${repairRemovals} WHERE what = 'entry' AND ${isWanted}`,
  );
  const entries: Partial<Entry>[] = [];
  for (const { stored, mac } of rows)
    if (await hasMac(keys, "ledger", stored, String(mac))) entries.push(parseEntry(stored));
  return entries;
}

/** A row can be all that is left of a revocation, and authentication has gone by it. */
async function planNextRevocation(author: Author): Promise<Plan | undefined> {
  const { workspace } = author;
  const displaced = (await readDisplaced(workspace, isOfKind("token.revoked"))).map((entry) =>
    Reflect.get(entry, "name"),
  );
  const unrevoked = await select<{ name: string }>(
    workspace,
    sql`SELECT name FROM (SELECT value AS name FROM json_each(${JSON.stringify(displaced)})
      UNION SELECT CAST(name AS TEXT) FROM ${tokens} WHERE revoked_at IS NOT NULL AND revoke_index IS NOT NULL) named
      WHERE ${revocationTime(sql`named.name`)} IS NULL`,
  );
  for (const { name } of unrevoked) {
    const token = await foldChanges(workspace, "token", name);
    if (token?.revoked_at === null) return planEntry(author, token, { fields: { kind: "token.revoked", name } });
  }
  return undefined;
}

/** Whether the text still needs one. A redaction of an entry that was itself displaced names another entry's index now. */
async function needsRedaction(workspace: Workspace, index: number): Promise<boolean> {
  const [{ is_redacted }, displaced] = await Promise.all([
    selectOne<{ is_redacted: number }>(workspace, sql`SELECT ${isRedacted(index)} AS is_redacted`),
    readDisplaced(workspace, sql`log_index = ${index}`),
  ]);
  return !is_redacted && displaced.length === 0;
}

async function planRedaction(author: Author, index: number): Promise<Plan | undefined> {
  const { workspace } = author;
  const target = await readEntry(workspace, index);
  if (!target) return undefined;
  const [redaction, prose] = [{ kind: "redaction", index } as const, { reason: REASON }];
  const { task_id, task_seq: target_seq } = target;
  if (task_id === undefined) return planEntry(author, undefined, { fields: redaction, prose });
  const task = await foldChanges(workspace, "task", task_id);
  const { task_seq } = await selectOne<{ task_seq: number }>(workspace, sql`SELECT ${nextSeqOf(task_id)} AS task_seq`);
  return task && planEntry(author, task, { fields: { ...redaction, task_id, task_seq, target_seq }, prose });
}

async function planNextRedaction(author: Author, from: number): Promise<{ plan: Plan; next: number } | undefined> {
  const indexes = (await readDisplaced(author.workspace, isOfKind("redaction"))).map((entry) =>
    Reflect.get(entry, "index"),
  );
  for (const index of indexes.filter((each) => each >= from).sort((left, right) => left - right)) {
    const plan = (await needsRedaction(author.workspace, index)) && (await planRedaction(author, index));
    if (plan) return { plan, next: index + 1 };
  }
  return undefined;
}

/** Each step makes one change, so that the next is planned on the ledger as it then is. */
export async function mendTail(step: Step): Promise<Advance> {
  const { workspace, log, place } = step;
  const { lostEntries, index } = place;
  if (lostEntries) await askLog(workspace, (each) => each.suspect(lostEntries.first_index));
  else if (log.divergence) {
    if (log.divergence.index < log.size) throw changedMeanwhile(log.divergence.index);
    await commitStep(step, { rows: displaceEntries(log.size, Number.MAX_VALUE) });
    return { next: index };
  }

  const author = { workspace, ...(await currentAuthor(step)) };
  const redaction = await planNextRedaction(author, index);
  const plan = redaction?.plan ?? (await planNextRevocation(author));
  if (!plan) return {};
  // The rows and the texts follow in their own stages.
  await commitStep(step, { drafts: plan.drafts, rows: [], counts: { repeated: 1 } });
  return { next: redaction?.next ?? index };
}
