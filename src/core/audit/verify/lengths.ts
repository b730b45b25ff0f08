// Finds which task a deleted entry belonged to, by comparing the log's count of each task's entries with D1's.

import type { SeqRange } from "../../history/storage.ts";
import { countEntries, findGap } from "../../history/storage.ts";
import { findTaskEntries } from "../../history/timeline.ts";
import { askLog } from "../../log/client.ts";
import type { TaskSpan } from "../../log/store.ts";
import type { Check } from "./check.ts";
import type { PageFindings } from "./page-findings.ts";

const MAX_SUSPECT_TASKS = 2000;

type TaskSlice = TaskSpan & SeqRange;

interface Shortfall {
  lost: number;
  /** The first slice that lacks an entry. */
  slice: TaskSlice;
}

/** Cuts the tasks into batches of at most `size` entries. */
function* batchesOf(spans: TaskSpan[], size: number): Generator<TaskSlice[]> {
  let [batch, room]: [TaskSlice[], number] = [[], size];
  for (const span of spans) {
    for (let from = 0; from <= span.last_seq; ) {
      const to = Math.min(from + room, span.last_seq + 1);
      batch.push({ ...span, from, to });
      [room, from] = [room - (to - from), to];
      if (room > 0) continue;
      yield batch;
      [batch, room] = [[], size];
    }
  }
  if (batch.length > 0) yield batch;
}

async function findShortfalls({ workspace, scanRows }: Check, spans: TaskSpan[]): Promise<Shortfall[]> {
  const shortfalls = new Map<string, Shortfall>();
  for (const batch of batchesOf(spans, scanRows)) {
    const counts = await countEntries(workspace, batch);
    for (const [position, slice] of batch.entries()) {
      const lost = slice.to - slice.from - (counts[position] ?? 0);
      const earlier = shortfalls.get(slice.task_id) ?? { lost: 0, slice };
      if (lost > 0) shortfalls.set(slice.task_id, { ...earlier, lost: earlier.lost + lost });
    }
  }
  return [...shortfalls.values()];
}

function reportShortfall({ report }: Check, { lost, slice }: Shortfall, index: number): void {
  const { task_id, last_seq } = slice;
  const message = `The log has ${last_seq + 1} entries of task ${task_id}, and the database ${last_seq + 1 - lost}.`;
  report.problem({ index, task_id, message });
}

/** Reports the tasks around a page's damage that have lost entries. One count covers a task's whole life, so later pages skip it. */
export async function checkTaskLengthsAround(check: Check, { diverged, missing }: PageFindings): Promise<void> {
  const [first, last] = [diverged[0], diverged.at(-1)];
  if (first === undefined || last === undefined) return;
  const around = await askLog(check.workspace, (log) => log.tasksAround(first, last, MAX_SUSPECT_TASKS));
  const suspects = around.filter(({ task_id }) => !check.countedTasks.has(task_id));
  for (const { task_id } of suspects) check.countedTasks.add(task_id);
  for (const shortfall of await findShortfalls(check, suspects)) {
    const { first_index, last_index } = shortfall.slice;
    const gap = missing.find((index) => index >= first_index) ?? last_index;
    reportShortfall(check, shortfall, Math.min(gap, last_index));
  }
}

/** The log knows where a task's first and last entries stood. Any other stood between its neighbours. */
async function locateLoss({ workspace, scanRows }: Check, slice: TaskSlice): Promise<number> {
  const { task_id, first_index, last_index, last_seq, from, to } = slice;
  const kept = await findTaskEntries(workspace, task_id, {
    fromSeq: from - 1,
    below: last_index + 1,
    limit: to - from + 2,
  });
  const indexAt = new Map(kept.map(({ seq, index }) => [seq, index]));
  let lostSeq = from;
  while (indexAt.has(lostSeq)) lostSeq++;
  if (lostSeq === 0) return first_index;
  if (lostSeq >= last_seq) return last_index;
  const between = { from: indexAt.get(lostSeq - 1) ?? first_index, below: indexAt.get(lostSeq + 1) ?? last_index };
  return (await findGap(workspace, between, scanRows)) ?? last_index;
}

/** Reports the task if it has fewer entries in D1 than the log signed, and then returns where one was lost. */
export async function checkTaskLength(check: Check, span: TaskSpan): Promise<number | undefined> {
  const [shortfall] = await findShortfalls(check, [span]);
  if (!shortfall) return undefined;
  const index = await locateLoss(check, shortfall.slice);
  reportShortfall(check, shortfall, index);
  return index;
}
