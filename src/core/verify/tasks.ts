// Checks each task's row by replaying its entries, and that D1 has all the entries that the log knows.
import { type SQL, sql } from "drizzle-orm";
import type { ProseField, TaskEntry } from "../../schema/entries.ts";
import type { TaskRow } from "../../schema/tables.ts";
import { REDACTED } from "../../schema/vocabulary.ts";
import { among, select } from "../database.ts";
import type { Env } from "../env.ts";
import { detailField } from "../ledger/read.ts";
import type { TaskSpan } from "../log/store.ts";
import { applyEntry, blankTask } from "../tasks/state.ts";
import { parseEntry } from "./page.ts";
import type { Report } from "./report.ts";

const PAGE_CHANGES = 5000;
const PROSE: ProseField[] = ["title", "description"];
const REPLAYED = Object.keys(blankTask("")).filter(
  (column) => !PROSE.includes(column as ProseField),
) as (keyof TaskRow)[];

/** As stored: JSON columns stay text, since a damaged one might not parse. */
type StoredRow = Record<keyof TaskRow, unknown> & { id: string; task_seq: number; log_index: number };

interface Replay {
  row: StoredRow;
  state: TaskRow;
  lastIndex: number;
}

/** Prose can be large, so SQLite compares it with the detail that it came from, and returns only the verdict. */
function proseAgrees(field: ProseField): SQL {
  return sql`r.${sql.raw(field)} COLLATE BINARY IS (SELECT iif(detail IS NULL, ${REDACTED}, ${detailField(sql`detail`, field)})
    FROM ledger WHERE task_id = r.id AND task_seq = r.${sql.raw(field)}_seq) AS ${sql.raw(field)}`;
}

async function* changesOf(
  env: Env,
  taskIds: string[],
): AsyncGenerator<{ idx: number; task_id: string; entry: string }[]> {
  for (let after = -1; ; ) {
    const page = await select<{ idx: number; task_id: string; entry: string }>(
      env,
      sql`SELECT idx, task_id, entry FROM ledger WHERE idx IN (SELECT idx FROM ledger
        WHERE ${among(sql`task_id`, taskIds)} AND kind <> 'thought' AND idx > ${after} ORDER BY +idx LIMIT ${PAGE_CHANGES}) ORDER BY idx`,
    );
    yield page;
    if (page.length < PAGE_CHANGES) return;
    after = page.at(-1)?.idx ?? after;
  }
}

/** An entry that was judged on another task than the ledger's shows a row that was edited, and put back. */
function judgedOnOtherState(entry: TaskEntry, before: TaskRow, after: TaskRow): boolean {
  if (entry.kind !== "task.updated") return false;
  return (
    (entry.from_status ?? before.status) !== before.status ||
    String(entry.evidence?.gates ?? after.gates) !== String(after.gates)
  );
}

function differingColumns({ row, state }: Replay): string[] {
  const stored = (value: unknown): unknown => (Array.isArray(value) ? JSON.stringify(value) : value);
  return [
    ...REPLAYED.filter((column) => row[column] !== stored(state[column])),
    ...PROSE.filter((field) => !row[field]),
  ];
}

/** The rows must be read after `logSize` was pinned: then each has to reflect every entry below it. */
export async function checkTaskRows(env: Env, report: Report, taskIds: string[], logSize: number): Promise<void> {
  if (taskIds.length === 0) return;
  const rows = await select<StoredRow>(
    env,
    sql`SELECT log_index, ${sql.raw(REPLAYED.map((column) => `"${column}"`).join(", "))}, ${sql.join(PROSE.map(proseAgrees), sql`, `)}
      FROM tasks r WHERE ${among(sql`id`, taskIds)}`,
  );
  const replays = new Map(
    rows.map((row): [string, Replay] => [row.id, { row, state: blankTask(row.id), lastIndex: row.log_index }]),
  );

  for await (const page of changesOf(env, taskIds)) {
    for (const { idx, task_id, entry: text } of page) {
      const [replay, entry] = [replays.get(task_id), parseEntry(text) as TaskEntry];
      // An entry past both the pin and the row was written while this ran.
      if (!replay || (idx >= logSize && entry.task_seq > replay.row.task_seq)) continue;
      const before = replay.state;
      replay.lastIndex = idx;
      try {
        replay.state = applyEntry(before, entry);
      } catch {
        report.problem({ index: idx, task_id, message: `Ledger entry ${idx} is malformed.` });
      }
      if (judgedOnOtherState(entry, before, replay.state)) {
        report.problem({
          index: idx,
          task_id,
          message: `Ledger entry ${idx} was allowed by a state that task ${task_id} never had.`,
        });
      }
    }
  }
  for (const [task_id, replay] of replays) {
    const columns = differingColumns(replay);
    if (columns.length === 0) continue;
    const message = `The row of task ${task_id} disagrees with its ledger entries about ${columns.join(", ")}.`;
    report.problem({ index: replay.lastIndex, task_id, message });
  }
}

/** Reports each task that has fewer entries in D1 than the log signed. Returns the first index that is lost. */
export async function checkTaskLengths(env: Env, report: Report, spans: TaskSpan[]): Promise<number | undefined> {
  const short = await select<{ task_id: string; signed: number; found: number; index: number }>(
    env,
    sql`SELECT task_id, signed, found, iif(NOT EXISTS (SELECT 1 FROM ledger WHERE idx = first_index), first_index, coalesce((
          SELECT idx + 1 FROM ledger l WHERE idx >= first_index AND idx < last_index
          AND NOT EXISTS (SELECT 1 FROM ledger WHERE idx = l.idx + 1) ORDER BY idx LIMIT 1), last_index)) AS "index"
      FROM (SELECT value ->> 'task_id' AS task_id, value ->> 'first_index' AS first_index, value ->> 'last_index' AS last_index,
          (value ->> 'last_seq') + 1 AS signed,
          (SELECT count(*) FROM ledger WHERE task_id = value ->> 'task_id' AND idx <= value ->> 'last_index') AS found
        FROM json_each(${JSON.stringify(spans)}))
      WHERE found < signed`,
  );
  for (const { task_id, signed, found, index } of short) {
    report.problem({
      index,
      task_id,
      message: `The log has ${signed} entries of task ${task_id}, and the database ${found}.`,
    });
  }
  return short.length > 0 ? Math.min(...short.map(({ index }) => index)) : undefined;
}
