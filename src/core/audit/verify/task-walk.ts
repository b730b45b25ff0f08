// Verifies one task: its own entries a page at a time, and the entries that they rely on.

import { readChanges } from "../../history/changes.ts";
import { findPullNames } from "../../history/commits.ts";
import { fitInMemory, PAGE_ENTRIES, parseEntry } from "../../history/lines.ts";
import type { IndexRange } from "../../history/storage.ts";
import { findTaskEntries } from "../../history/timeline.ts";
import type { Position } from "../../log/audit-notes.ts";
import { withMemoryFor } from "../../platform/memory.ts";
import type { Check, Step } from "./check.ts";
import { rangeOfPage } from "./check.ts";
import { checkLookupColumns, checkRedactions, checkStrayRecords } from "./cross-checks.ts";
import { checkTaskLength } from "./lengths.ts";
import { checkLines } from "./lines.ts";
import type { PageFindings } from "./page-findings.ts";
import { reportLines } from "./page-findings.ts";
import { checkRows } from "./rows.ts";
import { checkRules } from "./rules.ts";

/** What a page of a task's entries relies on. */
interface Related {
  sessionIds: string[];
  commits: string[];
  reliedOn: number[];
}

async function checkPage(check: Check, indexes: number[]): Promise<PageFindings> {
  const findings = reportLines(check.report, indexes, await checkLines(check, indexes));
  await checkLookupColumns(check, findings.changes);
  return findings;
}

/** Checks the entries that a task relies on. Seal roots span other tasks, and are left to a walk through everything. */
async function checkRelated(check: Check, { sessionIds, commits, reliedOn }: Related): Promise<number[]> {
  const { workspace, report, pin } = check;
  const related = new Set(reliedOn);
  const unstarted = new Set(sessionIds);
  for await (const { index, key, entry } of readChanges(workspace, "session", sessionIds, pin.size)) {
    related.add(index);
    if (parseEntry(entry).kind === "session.started") unstarted.delete(key);
  }
  for await (const { index } of readChanges(workspace, "commit", commits, pin.size)) related.add(index);
  const pulls = await findPullNames(workspace, commits);
  for await (const { index } of readChanges(workspace, "pull", pulls, pin.size)) related.add(index);
  for (const id of unstarted) report.problem({ index: pin.size, message: `Session ${id} has no ledger entry.` });
  const diverged: number[] = [];
  for (const rest = [...related].sort((left, right) => left - right); rest.length > 0; ) {
    const { indexes, bytes } = await fitInMemory(workspace, rest.slice(0, PAGE_ENTRIES));
    diverged.push(...(await withMemoryFor(bytes, () => checkPage(check, rest.splice(0, indexes.length)))).diverged);
  }
  report.allProblems(await checkRows(workspace, "session", sessionIds, { withStrays: false }));
  return diverged;
}

/** Checks a page of the task's own entries, and returns none of their text. */
async function checkOwn(check: Check, indexes: number[], range: IndexRange): Promise<Related & { diverged: number[] }> {
  const { changes, signed, diverged, sessionIds } = await checkPage(check, indexes);
  await checkStrayRecords(check, range);
  await checkRedactions(check, changes);
  const commits = changes.flatMap(({ entry }) => (entry.kind === "task.updated" && entry.commit) || []);
  return { sessionIds, commits, reliedOn: await checkRules(check, signed), diverged };
}

export async function stepTask(check: Check, from: Position, length: number): Promise<Step> {
  const { workspace, report } = check;
  const { size, taskId = "", task } = check.pin;
  const own = await findTaskEntries(workspace, taskId, {
    fromSeq: from.index === 0 ? undefined : from.seq,
    below: size,
    limit: length,
  });
  const fitted = await fitInMemory(
    workspace,
    own.map(({ index }) => index),
  );
  const last = own[fitted.indexes.length - 1];
  const hasMore = last && (fitted.indexes.length < own.length || own.length === length);
  const next = hasMore ? { index: last.index + 1, seq: Number(last.seq) + 1 } : undefined;

  const indexes = fitted.indexes.toSorted((left, right) => left - right);
  const range = rangeOfPage(from.index, next?.index);
  // The memory is given back first, since steps that held some while they waited for more could block each other.
  const { diverged, ...related } = await withMemoryFor(fitted.bytes, () => checkOwn(check, indexes, range));
  diverged.push(...(await checkRelated(check, related)));

  if (!next) {
    if (!check.checkedByPage) report.allProblems(await checkRows(workspace, "task", [taskId]));
    const lost = task && (await checkTaskLength(check, task));
    if (lost !== undefined) diverged.push(lost);
  }
  return { next, divergedAt: diverged.length > 0 ? Math.min(...diverged) : undefined };
}
