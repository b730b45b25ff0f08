// A lost entry cannot say whose it was. The log knows how many each task had, so these count what is left.

import { and, between, eq, sql } from "drizzle-orm";
import { ledger } from "../../../schema/tables.ts";
import { askLog } from "../../log/client.ts";
import type { TaskSpan } from "../../log/store.ts";
import { select } from "../../platform/database.ts";
import type { Check } from "./check.ts";
import type { PageFindings } from "./entries.ts";

const MAX_SUSPECT_TASKS = 2000;

/** A task's entries from one `task_seq` up to another. */
interface Stretch {
  span: TaskSpan;
  from: number;
  to: number;
}

interface Shortfall {
  lost: number;
  /** The first that is not whole. */
  stretch: Stretch;
}

/** Cuts the tasks into batches of at most `size` entries. */
function* batchesOf(spans: TaskSpan[], size: number): Generator<Stretch[]> {
  let [batch, room]: [Stretch[], number] = [[], size];
  for (const span of spans) {
    for (let from = 0; from <= span.last_seq; ) {
      const to = Math.min(from + room, span.last_seq + 1);
      batch.push({ span, from, to });
      [room, from] = [room - (to - from), to];
      if (room > 0) continue;
      yield batch;
      [batch, room] = [[], size];
    }
  }
  if (batch.length > 0) yield batch;
}

async function findShortfalls({ workspace, scanRows }: Check, spans: TaskSpan[]): Promise<Shortfall[]> {
  const shortfalls = new Map<TaskSpan, Shortfall>();
  for (const batch of batchesOf(spans, scanRows)) {
    const bounds = batch.map(({ span, from, to }) => [span.task_id, from, to, span.last_index]);
    const counts = await select<{ position: number; found: number }>(
      workspace,
      sql`SELECT key AS position, (SELECT count(*) FROM ledger WHERE task_id = value ->> 0
          AND task_seq >= value ->> 1 AND task_seq < value ->> 2 AND +idx <= value ->> 3) AS found
        FROM json_each(${JSON.stringify(bounds)})`,
    );
    for (const { position, found } of counts) {
      const stretch = batch[position] as Stretch;
      const lost = stretch.to - stretch.from - found;
      if (lost <= 0) continue;
      const earlier = shortfalls.get(stretch.span) ?? { lost: 0, stretch };
      shortfalls.set(stretch.span, { ...earlier, lost: earlier.lost + lost });
    }
  }
  return [...shortfalls.values()];
}

function reportShortfall({ report }: Check, { lost, stretch }: Shortfall, index: number): void {
  const { task_id, last_seq } = stretch.span;
  const message = `The log has ${last_seq + 1} entries of task ${task_id}, and the database ${last_seq + 1 - lost}.`;
  report.problem({ index, task_id, message });
}

/** Reports the short tasks around a page's damage. One count covers a task's whole life, so later pages skip it. */
export async function checkLengthsAround(check: Check, { diverged, missing }: PageFindings): Promise<void> {
  const [first, last] = [diverged[0], diverged.at(-1)];
  if (first === undefined || last === undefined) return;
  const around = await askLog(check.workspace, (log) => log.tasksAround(first, last, MAX_SUSPECT_TASKS));
  const suspects = around.filter(({ task_id }) => !check.countedTasks.has(task_id));
  for (const { task_id } of suspects) check.countedTasks.add(task_id);
  for (const shortfall of await findShortfalls(check, suspects)) {
    const { first_index, last_index } = shortfall.stretch.span;
    const gap = missing.find((index) => index >= first_index) ?? last_index;
    reportShortfall(check, shortfall, Math.min(gap, last_index));
  }
}

/** The first index that the ledger lacks between two that it has. */
async function findGap({ workspace, scanRows }: Check, after: number, before: number): Promise<number | undefined> {
  for (let from = after; from < before; from += scanRows) {
    const [gap] = await select<{ index: number }>(
      workspace,
      sql`SELECT idx + 1 AS "index" FROM ledger l WHERE idx >= ${from} AND idx < ${Math.min(from + scanRows, before)}
        AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx + 1) ORDER BY idx LIMIT 1`,
    );
    if (gap) return gap.index;
  }
  return undefined;
}

/** The log knows where a task's first and last entries stood. Any other stood between its neighbours. */
async function locateLoss(check: Check, { span, from, to }: Stretch): Promise<number> {
  const { task_id, first_index, last_index, last_seq } = span;
  const kept = await check.workspace.db
    .select({ seq: ledger.task_seq, index: ledger.idx })
    .from(ledger)
    .where(
      and(
        eq(ledger.task_id, task_id),
        between(ledger.task_seq, from - 1, to),
        sql`+idx BETWEEN ${first_index} AND ${last_index}`,
      ),
    );
  const indexAt = new Map(kept.map(({ seq, index }) => [seq, index]));
  let lostSeq = from;
  while (indexAt.has(lostSeq)) lostSeq++;
  if (lostSeq === 0) return first_index;
  if (lostSeq >= last_seq) return last_index;
  const gap = await findGap(check, indexAt.get(lostSeq - 1) ?? first_index, indexAt.get(lostSeq + 1) ?? last_index);
  return gap ?? last_index;
}

/** Reports the task if it has fewer entries in D1 than the log signed, and then returns where one was lost. */
export async function checkLength(check: Check, span: TaskSpan): Promise<number | undefined> {
  const [shortfall] = await findShortfalls(check, [span]);
  if (!shortfall) return undefined;
  const index = await locateLoss(check, shortfall.stretch);
  reportShortfall(check, shortfall, index);
  return index;
}
