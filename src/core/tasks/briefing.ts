// What a new holder of a task should know: its last thoughts, its comments, and the decisions that bear on it.

import type { SQL } from "drizzle-orm";
import { and, desc, eq, sql } from "drizzle-orm";
import { IS_CONCLUSION, IS_REMARK, ledger, projects, thoughtRecords } from "../../schema/tables.ts";
import type { Task, TaskComment } from "../../schema/tasks.ts";
import type { ClaimResult } from "../../schema/trail.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import type { ResultRow } from "../ci/results.ts";
import { presentVerdict, selectResults, toResults } from "../ci/results.ts";
import type { ShortlistRow } from "../ci/shortlists.ts";
import { parseDetail } from "../ledger/read.ts";
import type { Prose } from "../model/kind.ts";
import type { Entry } from "../model/registry.ts";
import { excerpt, excerptOfBytes, jsonBytes, withoutEmpty } from "../operation/brief.ts";
import type { Call } from "../operation/operation.ts";
import { pageLimits } from "../operation/paging.ts";
import { selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import type { RecordRow } from "./thoughts.ts";
import { selectRecords, toRecord } from "./thoughts.ts";
import { fitToCaller } from "./view.ts";

const RECENT_THOUGHTS = 5;
/** How many comments and how many decisions are read, and where the count of each stops. */
const MAX_READ = 20;
const MAX_COUNTED = 200;
const CONTEXT_BYTES = { full: 12_000, brief: 5000 };

type Briefing = Pick<ClaimResult, "task" | "recent_thoughts" | "recent_thoughts_omitted" | "context">;

export function toComment(log_index: number, entry: Entry, prose: Prose | null | undefined): TaskComment {
  const { kind, actor, at, task_id = "" } = entry;
  const { question, sha256 } = entry.kind === "task.commented" ? entry : ({} as Partial<TaskComment>);
  const text = prose?.text ?? prose?.comment ?? prose?.reason ?? null;
  return { task_id, log_index, kind, actor, at, text, ...withoutEmpty({ question, sha256, url: prose?.url }) };
}

/**
 * The standing decisions of the task, its ancestors and its dependencies. `recency` is 1 for each task's newest, 2 for the
 * one before, and so on, so that a task with many does not push out the only one of another.
 */
function selectDecisions({ id, depends_on }: Task): SQL {
  return sql`WITH RECURSIVE line(id, distance) AS (
      SELECT ${id}, 0 UNION ALL SELECT parent_id, distance + 1 FROM line CROSS JOIN tasks USING (id)
      WHERE parent_id IS NOT NULL AND distance < ${LIMITS.subtaskLevels}),
    related AS (SELECT * FROM line UNION ALL SELECT value, ${LIMITS.subtaskLevels + 1} FROM json_each(${JSON.stringify(depends_on)}))
    SELECT found.log_index, distance, count(*) OVER () AS total,
      row_number() OVER (PARTITION BY related.id ORDER BY found.log_index DESC) AS recency
    FROM related CROSS JOIN thought_records found ON found.log_index IN (
      SELECT log_index FROM thought_records WHERE task_id = related.id AND type = 'decision' AND ${IS_CONCLUSION}
        AND content IS NOT NULL AND NOT EXISTS (SELECT 1 FROM ledger WHERE supersedes = thought_records.id)
      ORDER BY log_index DESC LIMIT ${MAX_COUNTED})
    ORDER BY recency, distance LIMIT ${MAX_READ}`;
}

type Remark = { index: number; entry: string; detail: string | null; total: number };
type Read = [
  RecordRow,
  RecordRow & { total: number },
  Remark,
  ResultRow,
  ShortlistRow,
  { required_checks: string | null },
];

/** One call, since a crowd of claimers makes it all at once. */
function readAll(workspace: Workspace, task: Task): ReturnType<typeof selectAll<Read>> {
  const { db } = workspace;
  const { log_index, task_id } = thoughtRecords;
  const isRemark = and(eq(ledger.task_id, task.id), IS_REMARK);
  return selectAll<Read>(workspace, [
    selectRecords(workspace, eq(task_id, task.id)).orderBy(desc(log_index)).limit(RECENT_THOUGHTS),
    sql`SELECT record.*, total FROM (${selectDecisions(task)}) chosen
      CROSS JOIN ${selectRecords(workspace, sql`TRUE`)} record USING (log_index) ORDER BY recency, distance`,
    sql`SELECT idx AS "index", entry, detail, (SELECT count(*) FROM (SELECT 1 FROM ledger WHERE ${isRemark} LIMIT ${MAX_COUNTED})) AS total
      FROM ledger WHERE ${isRemark} ORDER BY idx DESC LIMIT ${MAX_READ}`,
    ...selectResults(task.commit === null ? [] : [task.commit]),
    db
      .select({ required_checks: projects.required_checks })
      .from(projects)
      .where(eq(projects.id, task.project_id ?? "")),
  ]);
}

/** Takes items in order while they fit. One that is too long is passed over, and does not push out the rest. */
function takeFitting<Item>(items: Item[], budget: { bytes: number }): Item[] {
  return items.filter((item) => {
    const bytes = jsonBytes(item);
    if (bytes > budget.bytes) return false;
    budget.bytes -= bytes;
    return true;
  });
}

export async function readBriefing(call: Call, task: Task): Promise<Briefing> {
  const [newest, decided, remarks, resultRows, shortlists, [policy]] = await readAll(call.workspace, task);
  const required = policy?.required_checks
    ? JSON.parse(policy.required_checks)
    : call.workspace.settings.requiredChecks();
  const results = await toResults(call.workspace, resultRows, shortlists);
  const ci = task.commit === null ? null : presentVerdict(results.get(task.commit) ?? [], required);

  const thoughts = newest.map(toRecord);
  const recent = call.isBrief
    ? thoughts.map(({ content, ...record }) => ({
        ...record,
        content: content && excerpt(content, "thought_record_list"),
      }))
    : takeFitting(thoughts, { bytes: pageLimits(call).bytes });

  // Even in the full view, one long text must not take the whole budget.
  const limit = call.isBrief ? undefined : CONTEXT_BYTES.full / 4;
  const shorten = (text: string | null, wholeText: string): string | null =>
    text && excerptOfBytes(text, wholeText, limit);
  const budget = { bytes: CONTEXT_BYTES[call.isBrief ? "brief" : "full"] / 2 };
  const allComments = remarks.map(({ index, entry, detail }) =>
    toComment(index, JSON.parse(entry), parseDetail(detail)),
  );
  const comments = takeFitting(
    allComments.map((comment) => ({ ...comment, text: shorten(comment.text, "task_history") })),
    budget,
  );
  budget.bytes += CONTEXT_BYTES[call.isBrief ? "brief" : "full"] / 2;
  const decisions = takeFitting(
    decided.map(({ total: _total, ...row }) => ({
      ...toRecord(row),
      content: shorten(row.content, "thought_record_list"),
    })),
    budget,
  );

  return {
    task: fitToCaller(call, { ...task, ci }),
    recent_thoughts: recent.reverse(),
    ...(recent.length < thoughts.length && { recent_thoughts_omitted: thoughts.length - recent.length }),
    context: {
      comments: comments.reverse(),
      decisions: decisions.sort((left, right) => left.log_index - right.log_index),
      omitted: (remarks[0]?.total ?? 0) + (decided[0]?.total ?? 0) - comments.length - decisions.length,
    },
  };
}
