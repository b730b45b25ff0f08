// Reads the part of history that a task's next holder is shown.

import type { SQL } from "drizzle-orm";
import { eq, sql } from "drizzle-orm";
import { IS_CONCLUSION, IS_REMARK, thoughtRecords } from "../../schema/tables.ts";
import type { Task } from "../../schema/tasks.ts";
import type { ThoughtRecord } from "../../schema/trail.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { type CommitLines, type CommitRows, selectCommitLines } from "./commits.ts";
import type { StoredLine } from "./lines.ts";
import type { RecordRow } from "./record-lists.ts";
import { selectRecords, toRecord } from "./record-lists.ts";

const RECENT_THOUGHTS = 5;
/** How many comments and how many decisions are read, and where the count of each stops. */
const MAX_READ = 20;
const MAX_COUNTED = 200;

export interface TaskContextLines {
  /** Newest first. So are the `remarks`: the comments, and the notes left with a release or a review. */
  thoughts: ThoughtRecord[];
  decisions: ThoughtRecord[];
  remarks: Pick<StoredLine, "index" | "entry" | "detail">[];
  /** How many decisions and remarks there are, read or not. */
  total: number;
  ofCommit: CommitLines;
  /** The checks that its project requires, if it names any. */
  requiredChecks: string[] | null;
}

/**
 * The decisions, neither superseded nor redacted, of the task, its ancestors and its dependencies. `recency` is 1
 * for each task's newest, 2 for the one before, and so on, so that a task with many does not push out another's only one.
 */
function selectDecisions({ id, depends_on }: Task): SQL {
  return sql`WITH RECURSIVE ancestry(id, distance) AS (
      SELECT ${id}, 0 UNION ALL SELECT parent_id, distance + 1 FROM ancestry CROSS JOIN tasks USING (id)
      WHERE parent_id IS NOT NULL AND distance < ${LIMITS.subtaskLevels}),
    related AS (SELECT * FROM ancestry UNION ALL SELECT value, ${LIMITS.subtaskLevels + 1} FROM json_each(${JSON.stringify(depends_on)}))
    SELECT found.log_index, distance, count(*) OVER () AS total,
      row_number() OVER (PARTITION BY related.id ORDER BY found.log_index DESC) AS recency
    FROM related CROSS JOIN thought_records found ON found.log_index IN (
      SELECT log_index FROM thought_records WHERE task_id = related.id AND type = 'decision' AND ${IS_CONCLUSION}
        AND content IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ledger WHERE supersedes = thought_records.id)
      ORDER BY log_index DESC LIMIT ${MAX_COUNTED})
    ORDER BY recency, distance LIMIT ${MAX_READ}`;
}

/** One call to D1, since many agents may claim at once. */
export async function readContextLines(workspace: Workspace, task: Task): Promise<TaskContextLines> {
  type Counted<Row> = Row & { total: number };
  const ofTask = sql`ledger WHERE task_id = ${task.id} AND ${IS_REMARK}`;
  const [thoughts, decisions, remarks, [policy], ...ofCommit] = await selectAll<
    [RecordRow, Counted<RecordRow>, Counted<StoredLine>, { checks: string | null }, ...CommitRows]
  >(workspace, [
    sql`SELECT * FROM ${selectRecords(workspace, eq(thoughtRecords.task_id, task.id))} ORDER BY log_index DESC LIMIT ${RECENT_THOUGHTS}`,
    sql`SELECT record.*, total FROM (${selectDecisions(task)}) chosen
      CROSS JOIN ${selectRecords(workspace, undefined)} record USING (log_index) ORDER BY recency, distance`,
    sql`SELECT idx AS "index", entry, detail, (SELECT count(*) FROM (SELECT 1 FROM ${ofTask} LIMIT ${MAX_COUNTED})) AS total
      FROM ${ofTask} ORDER BY idx DESC LIMIT ${MAX_READ}`,
    sql`SELECT required_checks AS checks FROM projects WHERE id = ${task.project_id}`,
    ...selectCommitLines(task.commit === null ? [] : [task.commit]),
  ]);
  return {
    thoughts: thoughts.map(toRecord),
    decisions: decisions.map(({ total: _total, ...row }) => toRecord(row)),
    remarks,
    total: (decisions[0]?.total ?? 0) + (remarks[0]?.total ?? 0),
    ofCommit,
    requiredChecks: JSON.parse(policy?.checks ?? "null"),
  };
}
