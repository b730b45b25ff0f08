// The database as a token with `projects` sees it. Every SELECT gets common table expressions that bear the names of
// the tables and hold only what is in scope, so a query on it cannot forget the scope: it would have to ask for `main.tasks`.
// Only an operation's own workspace is narrowed so. Writers plan on the whole one, and must use `seenBy` for whatever
// can reach the caller, in a refusal too.

export interface Scope {
  actor: string;
  projects: string[];
}

const SELECTS = /^\s*(?:(WITH)(?:\s+RECURSIVE)?\s|(?=SELECT\b))/i;
/** A write can follow a WITH clause, and its table would be the real one. Values are bound, so none can match. */
const WRITES = /\b(INSERT|UPDATE|DELETE|REPLACE\s+INTO)\b/i;

const IS_SHOWN_TASK = "project_id IN (SELECT value FROM json_each((SELECT projects FROM scope)))";

const taskIsShown = (id: string): string =>
  `EXISTS (SELECT 1 FROM main.tasks shown WHERE shown.id = ${id} AND shown.${IS_SHOWN_TASK})`;

const commitIsShown = (commit: string): string =>
  `EXISTS (SELECT 1 FROM main.ledger naming WHERE naming.task_commit = ${commit} AND ${taskIsShown("naming.task_id")})`;

/** Each table that holds anything of a project or a person. */
const SHOWN: Record<string, string> = {
  tasks: IS_SHOWN_TASK,
  thought_records: taskIsShown("stored.task_id"),
  dependents: taskIsShown("stored.task_id"),
  labelled: `EXISTS (SELECT 1 FROM main.tasks shown WHERE shown.log_index = stored.log_index AND shown.${IS_SHOWN_TASK})`,
  made_commits: taskIsShown("(SELECT task_id FROM main.ledger WHERE idx = stored.log_index)"),
  sessions: "actor = (SELECT actor FROM scope)",
  projects: "id IN (SELECT value FROM json_each((SELECT projects FROM scope)))",
  tokens: "name = (SELECT actor FROM scope)",
  idempotency_keys: "actor = (SELECT actor FROM scope)",
  ledger: `CASE
    WHEN stored.task_id IS NOT NULL THEN ${taskIsShown("stored.task_id")}
    WHEN kind = 'ci' THEN ${commitIsShown("stored.subject")}
    WHEN kind = 'pull_request' THEN EXISTS (SELECT 1 FROM main.ledger event
      WHERE event.subject = stored.subject AND event.kind = 'pull_request' AND ${commitIsShown("event.entry ->> 'head'")})
    WHEN kind GLOB 'session.*' THEN EXISTS (SELECT 1 FROM main.sessions own WHERE own.id = stored.subject AND own.actor = (SELECT actor FROM scope))
    WHEN kind GLOB 'project.*' THEN stored.subject IN (SELECT value FROM json_each((SELECT projects FROM scope)))
    WHEN kind = 'redaction' THEN EXISTS (SELECT 1 FROM main.sessions own WHERE own.log_index = stored.redacts AND own.actor = (SELECT actor FROM scope))
    ELSE FALSE END`,
};

export const SCOPED_TABLES = Object.keys(SHOWN);

const VIEWS = [
  "WITH RECURSIVE scope(actor, projects) AS (SELECT ?, ?)",
  ...Object.entries(SHOWN).map(
    ([table, isShown]) => `${table} AS NOT MATERIALIZED (SELECT * FROM main.${table} stored WHERE ${isShown})`,
  ),
].join(",\n");

/** It refuses any statement that it cannot narrow. Writes go to the whole database, and the model's rules hold them to the scope. */
export function scopedDatabase(d1: D1Database, { actor, projects }: Scope): D1Database {
  const scope = [actor, JSON.stringify(projects)];
  const prepare = (text: string): D1PreparedStatement => {
    const start = SELECTS.exec(text);
    if (!start || WRITES.test(text)) throw new Error("A scoped database runs only SELECT statements.");
    const statement = d1.prepare(`${VIEWS}${start[1] ? "," : ""}\n${text.slice(start[0].length)}`);
    return { bind: (...values: unknown[]) => statement.bind(...scope, ...values) } as D1PreparedStatement;
  };
  return { prepare, batch: (statements: D1PreparedStatement[]) => d1.batch(statements) } as D1Database;
}
