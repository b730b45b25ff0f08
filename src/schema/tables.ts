// Triggers are not part of Drizzle's model. They are in the migrations whose names end in _guards.sql and _triggers.sql.

import { sql } from "drizzle-orm";
import { check, index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { REMOVABLE } from "./repair.ts";
import type { Usage } from "./transcripts.ts";
import { type Gate, HOLDERS, type Liberty, READINESS, ROLES, STATES, THOUGHT_TYPES, type WAITS } from "./vocabulary.ts";

const VIRTUAL = { mode: "virtual" } as const;

// These are written out, because SQLite uses a partial index only when a query repeats its condition.
export const TASK_IS_OPEN = sql.raw("status NOT IN ('DONE', 'CANCELLED') AND deleted_at IS NULL");
export const LACKS_FINISH_TIME = sql.raw("finished_at IS NULL AND status IN ('DONE', 'CANCELLED')");
export const IS_OPEN_WITH_USAGE = sql.raw(
  "usage IS NOT NULL AND status NOT IN ('DONE', 'CANCELLED') AND deleted_at IS NULL",
);
export const WAITS_FOR_CI = sql.raw("json_extract(waiting, '$.for') = 'ci'");
export const WAITS_FOR_GATES = sql.raw("json_extract(waiting, '$.for') = 'gates'");
/** An entry that says something to the task's next holder. */
export const IS_REMARK = sql.raw(
  "detail IS NOT NULL AND kind IN ('task.commented', 'task.released', 'task.approved', 'task.reworked', 'task.reopened')",
);
/** The thoughts that are looked up by type: decisions for a claim's context, and reflections for their gate. */
export const IS_CONCLUSION = sql.raw("type IN ('decision', 'reflection')");
/** `agent_id` is the actor unless the writer chose a label. So the index of agents finds most of an actor's records. */
export const HAS_OWN_LABEL = sql`agent_id <> actor`;

export const RESULT_ID = sql.raw("entry ->> 'result_id'");
export const TRANSCRIPT_ID = sql.raw("entry ->> 'transcript_id'");
export const PART_NUMBER = sql.raw("entry ->> 'part'");
export const PULL_HEAD = sql.raw("entry ->> 'head'");
export const MERGE_COMMIT = sql.raw("entry ->> '$.merge.commit'");
export const IS_PULL = sql.raw("kind = 'pull_request'");
export const IS_MERGE = sql.raw("kind = 'pull_request' AND entry ->> 'state' = 'merged'");

/** Lookup columns are computed from the entry, so none can disagree with what was signed. */
export const ledger = sqliteTable(
  "ledger",
  {
    idx: integer().primaryKey(),
    entry: text().notNull(),
    mac: text().notNull(),
    detail: text(),
    kind: text().generatedAlwaysAs(sql`json_extract(entry, '$.kind')`, VIRTUAL),
    task_id: text().generatedAlwaysAs(sql`json_extract(entry, '$.task_id')`, VIRTUAL),
    task_seq: integer().generatedAlwaysAs(sql`json_extract(entry, '$.task_seq')`, VIRTUAL),
    /** For an entry of no task: the commit, pull request, session, token or project that it is about. */
    subject: text().generatedAlwaysAs(
      sql`iif(task_id IS NULL, coalesce(json_extract(entry, '$.commit'), json_extract(entry, '$.session_id'), json_extract(entry, '$.name')), NULL)`,
      VIRTUAL,
    ),
    redacts: integer().generatedAlwaysAs(sql`iif(kind = 'redaction', json_extract(entry, '$.index'), NULL)`, VIRTUAL),
    /** The task that this entry puts its own task under. */
    parent_id: text().generatedAlwaysAs(sql`json_extract(entry, '$.parent_id')`, VIRTUAL),
    /** The record that this thought replaces. */
    supersedes: text().generatedAlwaysAs(sql`json_extract(entry, '$.supersedes')`, VIRTUAL),
    /** The commit that a task's entry names. */
    task_commit: text().generatedAlwaysAs(sql`iif(task_id IS NULL, NULL, json_extract(entry, '$.commit'))`, VIRTUAL),
  },
  (table) => [
    uniqueIndex("ledger_task").on(table.task_id, table.task_seq).where(sql`task_id IS NOT NULL`),
    index("ledger_task_changes").on(table.task_id).where(sql`task_id IS NOT NULL AND kind <> 'thought'`),
    index("ledger_subject").on(table.subject).where(sql`subject IS NOT NULL`),
    index("ledger_redacts").on(table.redacts).where(sql`redacts IS NOT NULL`),
    index("ledger_parent").on(table.parent_id).where(sql`parent_id IS NOT NULL`),
    index("ledger_supersedes").on(table.supersedes).where(sql`supersedes IS NOT NULL`),
    index("ledger_task_commit").on(table.task_commit).where(sql`task_commit IS NOT NULL`),
    index("ledger_commits_of_task").on(table.task_id, table.task_commit).where(sql`task_commit IS NOT NULL`),
    index("ledger_results").on(RESULT_ID).where(sql`kind = 'ci'`),
    index("ledger_remarks").on(table.task_id).where(IS_REMARK),
    index("ledger_parts").on(table.task_id, TRANSCRIPT_ID, PART_NUMBER).where(sql`kind = 'transcript'`),
    index("ledger_pull_heads").on(PULL_HEAD).where(IS_PULL),
    index("ledger_merge_commits").on(MERGE_COMMIT).where(IS_MERGE),
    index("ledger_merges").on(table.idx).where(IS_MERGE),
    index("ledger_by_kind").on(table.kind).where(sql`kind = 'transcript' OR kind = 'log.restarted'`),
  ],
);

export interface Approval {
  actor: string;
  commit: string | null;
  at: string;
  task_seq: number;
}

export interface Waiting {
  for: (typeof WAITS)[number];
  since: string;
  until?: string;
}

export interface Question {
  actor: string;
  since: string;
}

/** An agent cancelled or rewrote a task that somebody else had made, and no lead has looked at it since. */
export interface UnreviewedChange {
  actor: string;
  at: string;
  action: Liberty;
}

// In every table below, log_index is the ledger entry that created the row. It gives insertion order.
export const tasks = sqliteTable(
  "tasks",
  {
    log_index: integer().primaryKey(),
    id: text().notNull().unique(),
    project_id: text(),
    title: text().notNull(),
    description: text(),
    status: text({ enum: STATES }).notNull(),
    priority: text(),
    assignee: text(),
    depends_on: text({ mode: "json" }).$type<string[]>().notNull(),
    gates: text({ mode: "json" }).$type<Gate[]>().notNull(),
    commit: text(),
    approvals: text({ mode: "json" }).$type<Approval[]>().notNull(),
    claim_id: text(),
    claim_actor: text(),
    claim_agent_id: text(),
    claim_expires_at: text(),
    created_at: text().notNull(),
    updated_at: text().notNull(),
    deleted_at: text(),
    /** The last entry that this row reflects. Thoughts don't touch the row. */
    task_seq: integer().notNull(),
    /** The entries whose details hold the title and the description. */
    title_seq: integer().notNull(),
    description_seq: integer(),
    rework_seq: integer(),
    /** The claiming order of release 1.0, which still reads it while an upgrade is under way. */
    priority_rank: integer().generatedAlwaysAs(
      sql`iif(lower(trim(priority)) IN ('critical', 'p0'), 0, iif(lower(trim(priority)) IN ('high', 'p1'), 1, iif(lower(trim(priority)) IN ('medium', 'p2'), 2, iif(lower(trim(priority)) IN ('low', 'p3'), 3, 4))))`,
      VIRTUAL,
    ),
    parent_id: text(),
    labels: text({ mode: "json" }).$type<string[]>().notNull().default([]),
    /** The last wait that began and that no entry ended. `waitOf` says whether it is still on. */
    waiting: text({ mode: "json" }).$type<Waiting>(),
    question: text({ mode: "json" }).$type<Question>(),
    /** Null until an entry under rules 2 touches the row: see `revisionOf`. */
    revision: integer(),
    /** Claiming order, lowest first. P4, no priority and an unknown one come last. */
    claim_rank: integer().generatedAlwaysAs(
      sql`iif(lower(trim(priority)) IN ('urgent', '0'), 0, iif(trim(priority) IN ('1', '2', '3'), CAST(trim(priority) AS INTEGER), priority_rank))`,
      VIRTUAL,
    ),
    /** Derived from this row and others, and null for a finished task: see tasks/readiness.ts. */
    readiness: text({ enum: READINESS }),
    /** When the passing of time may change `readiness`. */
    recheck_at: text(),
    /** The sums over its transcripts. */
    usage: text({ mode: "json" }).$type<Usage>(),
    /** Null in a row of release 1.1 or earlier, until the count next changes. Readers then count the entries: see `attemptsOf`. */
    attempts: integer(),
    unreviewed_change: text({ mode: "json" }).$type<UnreviewedChange>(),
    /** Both can be null in a row of release 1.1 or earlier. Readers then look at the entries: see `STARTED_AT` and `FINISHED_AT`. */
    started_at: text(),
    finished_at: text(),
  },
  (table) => [
    index("tasks_project").on(table.project_id).where(sql`project_id IS NOT NULL`),
    index("tasks_status").on(table.status),
    index("tasks_assignee").on(table.assignee).where(sql`assignee IS NOT NULL`),
    index("tasks_claim").on(table.claim_id).where(sql`claim_id IS NOT NULL`),
    index("tasks_backlog").on(table.priority_rank).where(TASK_IS_OPEN),
    index("tasks_project_backlog").on(table.project_id, table.priority_rank).where(TASK_IS_OPEN),
    index("tasks_readiness").on(table.readiness, table.claim_rank).where(sql`readiness IS NOT NULL`),
    index("tasks_project_readiness")
      .on(table.project_id, table.readiness, table.claim_rank)
      .where(sql`project_id IS NOT NULL AND readiness IS NOT NULL`),
    index("tasks_assignee_readiness")
      .on(table.assignee, table.readiness, table.claim_rank)
      .where(sql`assignee IS NOT NULL AND readiness IS NOT NULL`),
    index("tasks_parent").on(table.parent_id, table.readiness, table.claim_rank).where(sql`parent_id IS NOT NULL`),
    index("tasks_recheck").on(table.recheck_at).where(sql`recheck_at IS NOT NULL`),
    index("tasks_holder").on(table.claim_actor, table.claim_agent_id).where(sql`claim_actor IS NOT NULL`),
    index("tasks_commit").on(table.commit).where(sql`"commit" IS NOT NULL`),
    index("tasks_ci_waits").on(table.commit).where(WAITS_FOR_CI),
    index("tasks_gate_waits").on(table.commit).where(WAITS_FOR_GATES),
    index("tasks_unreviewed").on(table.log_index).where(sql`unreviewed_change IS NOT NULL`),
    index("tasks_finished").on(table.finished_at).where(sql`finished_at IS NOT NULL`),
    index("tasks_project_finished").on(table.project_id, table.finished_at).where(sql`finished_at IS NOT NULL`),
    index("tasks_untimed").on(table.log_index).where(LACKS_FINISH_TIME),
    index("tasks_open_usage").on(table.log_index).where(IS_OPEN_WITH_USAGE),
    index("tasks_id_any_case").on(sql`lower(id)`),
  ],
);

/** The columns that are the fold of the task's own entries. */
export type TaskRow = Omit<typeof tasks.$inferSelect, "priority_rank" | "claim_rank" | "readiness" | "recheck_at">;

/** `depends_on` the other way round, to find the tasks that a DONE sets free. */
export const dependents = sqliteTable(
  "dependents",
  { needed_id: text().notNull(), task_id: text().notNull() },
  (table) => [primaryKey({ columns: [table.needed_id, table.task_id] })],
);

/** The open tasks of each label in claiming order, as an index would have them. Triggers keep it up. */
export const labelled = sqliteTable(
  "labelled",
  {
    label: text().notNull(),
    readiness: text({ enum: READINESS }).notNull(),
    claim_rank: integer().notNull(),
    log_index: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.label, table.readiness, table.claim_rank, table.log_index] })],
);

/** The commits that each part of a transcript lists, as an index would have them. A trigger keeps it up. */
export const madeCommits = sqliteTable(
  "made_commits",
  { hash: text().notNull(), log_index: integer().notNull() },
  (table) => [primaryKey({ columns: [table.hash, table.log_index] })],
);

/** Unused. It stays because release 1.1 reads and writes it until an upgrade is deployed. */
export const ciShortlists = sqliteTable("ci_shortlists", {
  commit: text().primaryKey(),
  /** Results after this one are not covered. */
  last_index: integer().notNull(),
  indexes: text().notNull(),
  left_out: text().notNull(),
  mac: text().notNull(),
});

/** Names each derived part of the database that is complete. A part that is not here is rebuilt when it is next needed. */
export const derivedParts = sqliteTable("derived_parts", { name: text().primaryKey() });

/** Has a row while the readiness of tasks is being rebuilt: see tasks/readiness-rebuild.ts. */
export const readinessRebuild = sqliteTable("readiness_rebuild", {
  /** The tasks that were made before this ledger index are done. */
  next_index: integer().notNull(),
  /** Whether only writers that keep readiness up could write when the rebuild began. */
  is_lasting: integer({ mode: "boolean" }).notNull(),
});

/** A project needs no row. It gets one when a lead first sets its policy. */
export const projects = sqliteTable("projects", {
  log_index: integer().primaryKey(),
  id: text().notNull().unique(),
  gates: text({ mode: "json" }).$type<Gate[]>().notNull(),
  /** Null where CAIRN_REQUIRED_CHECKS applies. */
  required_checks: text({ mode: "json" }).$type<string[]>(),
  /** The entry that set this policy. */
  policy_index: integer().notNull(),
  max_attempts: integer(),
  leads_only: text({ mode: "json" }).$type<Liberty[]>(),
  repositories: text({ mode: "json" }).$type<string[]>(),
});

export type ProjectRow = typeof projects.$inferSelect;

export const thoughtRecords = sqliteTable(
  "thought_records",
  {
    log_index: integer().primaryKey(),
    id: text().notNull().unique(),
    type: text({ enum: THOUGHT_TYPES }).notNull(),
    task_id: text().notNull(),
    agent_id: text().notNull(),
    actor: text().notNull(),
    session_id: text(),
    timestamp: text().notNull(),
    prev_hash: text().notNull(),
    hash: text().notNull(),
    /** Last, so that reading the other columns never walks through a long text. */
    content: text(),
  },
  (table) => [
    index("thought_records_task").on(table.task_id),
    index("thought_records_agent").on(table.agent_id),
    index("thought_records_type").on(table.type),
    index("thought_records_actor").on(table.actor).where(HAS_OWN_LABEL),
    index("thought_records_author").on(table.task_id, table.actor),
    index("thought_records_conclusions").on(table.task_id, table.type).where(IS_CONCLUSION),
    index("thought_records_session").on(table.session_id).where(sql`session_id IS NOT NULL`),
  ],
);

/** A session's intent is only in its entry's detail, so redaction has one copy to erase. */
export const sessions = sqliteTable(
  "sessions",
  {
    log_index: integer().primaryKey(),
    id: text().notNull().unique(),
    task_id: text(),
    actor: text().notNull(),
    started_at: text().notNull(),
    /** Set before the root is computed. From then on the session takes no records. */
    closed_at: text(),
    seal_index: integer(),
    root: text(),
    record_count: integer(),
    finalized_at: text(),
  },
  (table) => [
    index("sessions_actor").on(table.actor),
    index("sessions_unsealed").on(table.closed_at).where(sql`closed_at IS NOT NULL AND seal_index IS NULL`),
  ],
);

export type SessionRow = typeof sessions.$inferSelect;

export const tokens = sqliteTable(
  "tokens",
  {
    log_index: integer().primaryKey(),
    name: text().notNull().unique(),
    role: text({ enum: ROLES }).notNull(),
    /** Of the secret, or of the open invitation's code. Where there is neither, it is random. Grants end when it changes. */
    token_hash: text().notNull().unique(),
    created_at: text().notNull(),
    expires_at: text(),
    revoke_index: integer(),
    revoked_at: text(),
    holder: text({ enum: HOLDERS }),
    owner: text(),
    /** The provider that vouches for the job, or for the person. */
    issuer: text(),
    /** Of a person's issuer and subject there. */
    subject_hash: text(),
    /** Set while an invitation is open. */
    invited_at: text(),
    /** When `token_hash` last changed. */
    renewed_at: text(),
  },
  (table) => [
    index("tokens_issuer").on(table.issuer, table.holder).where(sql`issuer IS NOT NULL`),
    index("tokens_subject").on(table.subject_hash).where(sql`subject_hash IS NOT NULL`),
  ],
);

export type TokenRow = typeof tokens.$inferSelect;

/** Browser sign-ins and OAuth clients. A row can only end a grant: what it may do is signed, and travels with it. */
export const grants = sqliteTable(
  "grants",
  {
    seq: integer().primaryKey({ autoIncrement: true }),
    id: text().notNull().unique(),
    kind: text({ enum: ["browser", "oauth"] }).notNull(),
    actor: text().notNull(),
    role: text({ enum: ROLES }).notNull(),
    client_name: text(),
    redirect_host: text(),
    created_at: text().notNull(),
    expires_at: text().notNull(),
    ended_at: text(),
    /** Marks the secrets that it dies with, so that it is not listed after they change. */
    issued_under: text().notNull(),
    /** The OAuth provider's own record, which holds tokens as hashes. Null while that is still in KV. */
    record: text(),
    /** Encrypted: the newest refresh token, and hashes of those that it replaced. */
    rotation: text(),
  },
  (table) => [index("grants_actor").on(table.actor), index("grants_expiry").on(table.expires_at)],
);

export type GrantRow = typeof grants.$inferSelect;

export const idempotencyKeys = sqliteTable(
  "idempotency_keys",
  {
    actor: text().notNull(),
    key: text().notNull(),
    /** A keyed digest of the operation and its input. */
    digest: text().notNull(),
    /** The first entry that the write made, or null if it changed nothing. */
    log_index: integer(),
    /** Binds the other columns to that entry. Null in a row that release 1.0 wrote. */
    mac: text(),
  },
  (table) => [primaryKey({ columns: [table.actor, table.key] })],
);

/** Always empty. A batch inserts here when something that it read has changed, and the check aborts the batch. */
export const staleReads = sqliteTable("stale_reads", { found: integer() }, () => [check("stale_read", sql`0`)]);

/** The log's leave to write, which every commit checks. At most one row, and the log writes it again if it is gone. */
export const writePermit = sqliteTable("write_permit", {
  /** The verifier key of the log. An entry under any other key could never be signed. */
  key: text().primaryKey(),
  /** Set while the log knows that the database has diverged from it. */
  halted: integer({ mode: "boolean" }).notNull(),
});

/** Has a row only while an export is being restored. */
export const restoreMarker = sqliteTable("restore_marker", {
  /** The checkpoint at the end of that export. */
  checkpoint: text().primaryKey(),
  /** The verifier key that signed it. */
  key: text().notNull(),
  /** One more than the index of the last transcript part that came without its events. */
  events_absent_below: integer(),
});

/** Has a row only while a repair runs, with the counts of what it has done. */
export const repairMarker = sqliteTable("repair_marker", {
  id: text().primaryKey(),
  /** A step that finds this changed was overtaken by another. */
  commits: integer().notNull().default(0),
  entries: integer().notNull().default(0),
  texts: integer().notNull().default(0),
  rows: integer().notNull().default(0),
  repeated: integer().notNull().default(0),
});

/** What a repair has taken out, kept until it has listed it. */
export const repairRemovals = sqliteTable("repair_removals", {
  seq: integer().primaryKey(),
  what: text({ enum: REMOVABLE }).notNull(),
  log_index: integer(),
  stored: text(),
  text: text(),
  /** Of an entry, which tells one that this service wrote from a forgery. */
  mac: text(),
});

/** The answers to recent consent forms, so that a form which is sent twice is decided once. */
export const consents = sqliteTable("consents", {
  /** A hash of the form. */
  id: text().primaryKey(),
  /** Where the browser was sent, encrypted. Null while the first request is still at work. */
  answer: text(),
  expires_at: text().notNull(),
});
