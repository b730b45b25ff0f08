// Plans a group of appends to one task. With a remembered head it reads nothing, and leaves the rule to D1's triggers.

import { eq } from "drizzle-orm";
import type { TaskRow } from "../../../schema/tables.ts";
import { sessions, tasks } from "../../../schema/tables.ts";
import type { NewThought, ThoughtRecord } from "../../../schema/trail.ts";
import { findRecords } from "../../history/records.ts";
import { chainTipOf } from "../../history/sql.ts";
import type { Draft } from "../../ledger/draft.ts";
import type { Planned } from "../../ledger/plan.ts";
import type { Attempt, PlanOrRefusal } from "../../ledger/write.ts";
import type { Breach } from "../../model/breach.ts";
import { refusalFor } from "../../model/breach.ts";
import type { Facts } from "../../model/facts.ts";
import { Failure } from "../../model/failure.ts";
import { RULES } from "../../model/kind.ts";
import type { RecordFields } from "../../model/kinds/thoughts.ts";
import { judgeThought } from "../../model/kinds/thoughts.ts";
import type { EntryOf } from "../../model/registry.ts";
import type { Principal } from "../../model/roles.ts";
import { isInScope, needsTaskInScope } from "../../model/scope.ts";
import { isLive } from "../../model/task.ts";
import { among } from "../../platform/database.ts";
import { mac } from "../../platform/keys.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { ENTRY_VERSION } from "../../proof/check.ts";
import { recordHash } from "../../proof/hash.ts";
import type { TaskWrite } from "./context.ts";
import type { Head } from "./heads.ts";
import { type Heads, headColumns } from "./heads.ts";

/** One request's thoughts, stored all or none. */
export interface ThoughtWrite extends TaskWrite {
  thoughts: (NewThought & { id: string })[];
}

/** What chaining added to a thought. */
type Link = Pick<ThoughtRecord, "timestamp" | "prev_hash" | "hash">;

export interface Chained {
  links: Link[];
  head: Head;
}

/** Where the thoughts went. A repeat has no `links`: its records are read from `firstIndex` on. */
export interface Appended {
  firstIndex: number;
  links?: Link[];
}

/** A record's fields that come from the request. Chaining adds the rest. */
export function ownFields(
  task_id: string,
  actor: string,
  { id, type, agent_id = actor, session_id }: ThoughtWrite["thoughts"][number],
): Omit<RecordFields, keyof Link> {
  return { id, type, task_id, agent_id, actor, session_id: session_id ?? null };
}

/** What the rule of a thought needs to know. */
interface AppendFacts {
  task?: Pick<TaskRow, "deleted_at"> & Head;
  sessionsById: Map<string | undefined, Facts["session"]>;
  /** By the id of the record that a thought supersedes. */
  authors: Map<string | undefined, Principal & Pick<TaskRow, "project_id">>;
}

async function readFacts(workspace: Workspace, appends: ThoughtWrite[]): Promise<AppendFacts> {
  const { db } = workspace;
  const { taskId } = appends[0] as ThoughtWrite;
  const named = (field: "session_id" | "supersedes"): string[] => [
    ...new Set(appends.flatMap(({ thoughts }) => thoughts.flatMap((thought) => thought[field] ?? []))),
  ];
  const [[task], foundSessions] = await db.batch([
    db
      .select({ deleted_at: tasks.deleted_at, project_id: tasks.project_id, ...headColumns(taskId, chainTipOf) })
      .from(tasks)
      .where(eq(tasks.id, taskId)),
    db
      .select({ id: sessions.id, closed_at: sessions.closed_at, actor: sessions.actor })
      .from(sessions)
      .where(among(sessions.id, named("session_id"))),
  ]);
  const superseded = await findRecords(workspace, named("supersedes"));
  return {
    task,
    sessionsById: new Map(foundSessions.map((session) => [session.id, session])),
    // Only the admin writes without a token's row.
    authors: new Map(superseded.map(({ id, role, ...author }) => [id, { ...author, role: role ?? "admin" }])),
  };
}

function judgeAppend(
  { task, sessionsById, authors }: AppendFacts,
  { taskId, principal, thoughts }: ThoughtWrite,
): Breach | undefined {
  const breaches = thoughts.map(({ session_id, supersedes }) => {
    const author = authors.get(supersedes);
    const supersededAuthor = author && isInScope(principal, author.project_id) ? author : undefined;
    const facts = { principal, session: sessionsById.get(session_id), supersededAuthor };
    return judgeThought(task, { task_id: taskId, session_id: session_id ?? null, supersedes }, facts);
  });
  return needsTaskInScope(principal, taskId, task) ?? breaches.find(Boolean);
}

/** Whether D1's triggers check all that the rule would. */
function canSkipReading(head: Head, { principal, thoughts }: ThoughtWrite): boolean {
  const needsFacts = ({ supersedes, session_id }: NewThought): boolean =>
    supersedes !== undefined || (session_id !== undefined && principal.projects !== undefined);
  return isInScope(principal, head.project_id) && !thoughts.some(needsFacts);
}

async function chain(
  workspace: Workspace,
  head: Head,
  append: ThoughtWrite,
  timestamp: string,
  read?: AppendFacts,
): Promise<Planned<Chained>> {
  const [drafts, links]: [Draft[], Link[]] = [[], []];
  const keys = await workspace.keys();
  let { nextSeq, tip: prev_hash } = head;
  for (const thought of append.thoughts) {
    const { id, type, task_id, agent_id, actor, session_id } = ownFields(
      append.taskId,
      append.principal.actor,
      thought,
    );
    const { content, supersedes } = thought;
    const hash = await recordHash({ id, type, task_id, content, timestamp, prev_hash });
    // The keys are in sorted order, which makes JSON.stringify canonical here, at a fraction of the cost.
    const entry: EntryOf<"thought"> = {
      actor,
      agent_id,
      at: timestamp,
      hash,
      id,
      kind: "thought",
      prev_hash,
      rules: RULES,
      session_id,
      supersedes,
      supersedes_actor: read?.authors.get(supersedes)?.actor,
      task_id,
      task_seq: nextSeq++,
      timestamp,
      type,
      v: ENTRY_VERSION,
    };
    const text = JSON.stringify(entry);
    drafts.push({ text, mac: await mac(keys, "ledger", text), content });
    links.push({ timestamp, prev_hash, hash });
    prev_hash = hash;
  }
  return { drafts, result: { links, head: { ...head, nextSeq, tip: prev_hash } } };
}

export async function planAppends(
  workspace: Workspace,
  heads: Heads,
  appends: ThoughtWrite[],
  { at, isRetry }: Attempt,
): Promise<PlanOrRefusal<Chained>[]> {
  const { taskId } = appends[0] as ThoughtWrite;
  const remembered = isRetry ? undefined : heads.get(taskId);
  let head = remembered && appends.every((append) => canSkipReading(remembered, append)) ? remembered : undefined;
  const read = head ? undefined : await readFacts(workspace, appends);
  if (read) {
    head = isLive(read.task)
      ? { nextSeq: read.task.nextSeq, tip: read.task.tip, project_id: read.task.project_id }
      : undefined;
    heads.set(taskId, head);
  }

  const plans: PlanOrRefusal<Chained>[] = [];
  for (const append of appends) {
    const breach = read && judgeAppend(read, append);
    const plan: PlanOrRefusal<Chained> = breach
      ? refusalFor(breach)
      : await chain(workspace, head as Head, append, at, read);
    if (!(plan instanceof Failure)) head = plan.result.head;
    plans.push(plan);
  }
  return plans;
}
