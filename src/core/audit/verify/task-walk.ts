// The way through one task's entries, and those that it relies on.

import { and, eq, gte, type SQL, sql } from "drizzle-orm";
import { ledger } from "../../../schema/tables.ts";
import { readChanges } from "../../ledger/changes.ts";
import { fitInMemory, PAGE_ENTRIES, parseEntry } from "../../ledger/read.ts";
import type { Position } from "../../log/audit-notes.ts";
import { withMemoryFor } from "../../operation/memory.ts";
import { readTogether } from "../../platform/reading.ts";
import type { Check } from "./check.ts";
import { lookupColumnsCheck, redactionsCheck, strayRecordsCheck } from "./cross-checks.ts";
import { checkEntries } from "./entries.ts";
import { checkLength } from "./lengths.ts";
import { rowsCheck, strayRowsCheck } from "./rows.ts";
import { checkRules } from "./rules.ts";
import { rowsOfPage, type Step } from "./step.ts";

/** What a page of a task's entries leans on. */
interface Related {
  sessionIds: string[];
  commits: string[];
  reliedOn: number[];
}

/** Checks the entries that a task leans on. Seal roots span other tasks, and are left to a full run. */
async function checkRelated(check: Check, { sessionIds, commits, reliedOn }: Related): Promise<number[]> {
  const { workspace, report, pin } = check;
  const related = new Set(reliedOn);
  const unstarted = new Set(sessionIds);
  for (const [subject, keys] of [
    ["session", sessionIds],
    ["commit", commits],
  ] as const) {
    if (keys.length === 0) continue;
    for await (const { idx, key, entry } of readChanges(workspace, subject, keys, pin.size)) {
      related.add(idx);
      if (parseEntry(entry).kind === "session.started") unstarted.delete(key);
    }
  }
  for (const id of unstarted) report.problem({ index: pin.size, message: `Session ${id} has no ledger entry.` });
  const diverged: number[] = [];
  const rest = [...related].sort((left, right) => left - right);
  while (rest.length > 0) {
    const { indexes, bytes } = await fitInMemory(workspace, rest.slice(0, PAGE_ENTRIES));
    await withMemoryFor(bytes, async () => {
      const findings = await checkEntries(check, rest.splice(0, indexes.length));
      await readTogether(workspace, lookupColumnsCheck(report, findings.changes));
      diverged.push(...findings.diverged);
    });
  }
  await readTogether(workspace, rowsCheck(check, "session", sessionIds));
  return diverged;
}

/** Checks a page of the task's own entries, and returns none of their text. */
async function checkOwn(check: Check, indexes: number[], ownRecords: SQL): Promise<Related & { diverged: number[] }> {
  const { workspace, report, pin } = check;
  const { changes, signed, sessionIds, diverged } = await checkEntries(check, indexes);
  await readTogether(
    workspace,
    strayRecordsCheck(report, ownRecords, sql`l.task_id = ${pin.taskId}`),
    lookupColumnsCheck(report, changes),
    redactionsCheck(report, changes),
  );
  const reliedOn = await checkRules(check, signed);
  const commits = changes.flatMap((entry) => (entry.kind === "task.updated" && entry.commit) || []);
  return { sessionIds: [...sessionIds], commits, reliedOn, diverged };
}

export async function stepTask(check: Check, from: Position, length: number): Promise<Step> {
  const { workspace, report } = check;
  const { size, taskId = "", task } = check.pin;
  const own = await workspace.db
    .select({ idx: ledger.idx, task_seq: ledger.task_seq })
    .from(ledger)
    .where(
      and(
        eq(ledger.task_id, taskId),
        from.index === 0 ? undefined : gte(ledger.task_seq, from.seq),
        sql`+idx BETWEEN 0 AND ${size - 1}`,
      ),
    )
    .orderBy(ledger.task_seq)
    .limit(length);
  const fitted = await fitInMemory(
    workspace,
    own.map(({ idx }) => idx),
  );
  const last = own[fitted.indexes.length - 1];
  const hasMore = last && (fitted.indexes.length < own.length || own.length === length);
  const next = hasMore ? { index: last.idx + 1, seq: Number(last.task_seq) + 1 } : undefined;

  const indexes = fitted.indexes.toSorted((left, right) => left - right);
  const ownRecords = sql`r.task_id = ${taskId} AND ${rowsOfPage(from.index, next?.index)}`;
  // The share is given back first, since steps that held one while they waited for another could block each other.
  const { diverged, ...related } = await withMemoryFor(fitted.bytes, () => checkOwn(check, indexes, ownRecords));
  diverged.push(...(await checkRelated(check, related)));

  if (!next) {
    await readTogether(
      workspace,
      rowsCheck(check, "task", [taskId]),
      strayRowsCheck(report, sql`r.id = ${taskId}`, ["task"]),
    );
    const lost = task && (await checkLength(check, task));
    if (lost !== undefined) diverged.push(lost);
  }
  return { next, divergedAt: diverged.length > 0 ? Math.min(...diverged) : undefined };
}
