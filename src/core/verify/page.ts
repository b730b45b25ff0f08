// Reads a page of the ledger with its records, in the form that is cheapest to move out of D1.
import { sql } from "drizzle-orm";
import type { Entry } from "../../schema/entries.ts";
import type { ThoughtRecord } from "../../schema/trail.ts";
import { among, select, statement } from "../database.ts";
import type { Env } from "../env.ts";
import { atIndexes, LEDGER_WITH_RECORDS, REDACTED_BY } from "../ledger/read.ts";
import { askLog } from "../log/client.ts";
import { isObject } from "../proof/evidence.ts";
import { GENESIS_HASH } from "../proof/hash.ts";

export const RECORD_FIELDS = [
  "id",
  "type",
  "task_id",
  "agent_id",
  "actor",
  "session_id",
  "timestamp",
  "prev_hash",
  "hash",
] as const;

export type RecordRow = Pick<ThoughtRecord, (typeof RECORD_FIELDS)[number]>;

export interface PageLine {
  index: number;
  text: string;
  entry: Partial<Entry>;
  detail: string | null;
  content: string | null;
  /** The entry that D1 names as the redaction of missing text. */
  redactedBy: number | null;
  isRedacted: boolean;
  /** The record row at this index, if there is one. It is `entry` itself where the two agree. */
  record: RecordRow | null;
  /** The record's `prev_hash` is the stored hash of the record before it. */
  isLinked: boolean;
}

// Sending rows as well as entries would double the time of a run, so SQLite compares them. An ordinary thought
// then travels as its entry and content alone, and only other lines bring the rest.
const AGREES = sql.raw(
  RECORD_FIELDS.map((field) => `t.${field} COLLATE BINARY IS l.entry ->> '${field}'`).join(" AND "),
);
const RECORD = sql.raw(
  `json_object(${RECORD_FIELDS.map((field) => `'${field}', CAST(t.${field} AS TEXT)`).join(", ")})`,
);
const REST = sql`iif(t.content IS NOT NULL AND l.detail IS NULL AND ${AGREES}, NULL,
  json_array(CAST(l.detail AS TEXT), ${REDACTED_BY}, iif(t.log_index IS NULL, NULL, iif(${AGREES}, 'agrees', ${RECORD}))))`;

type Row = [index: number, entry: string, content: string | null, rest: string | null];
type Rest = [detail: string | null, redactedBy: number | null, record: RecordRow | "agrees" | null];

const ORDINARY: Rest = [null, null, "agrees"];

/** A damaged entry reads as empty, and then fails its checks. */
export function parseEntry(text: string): Partial<Entry> {
  try {
    const value: unknown = JSON.parse(text);
    return isObject(value) ? value : {};
  } catch {
    return {};
  }
}

function toLine([index, stored, content, rest]: Row): PageLine {
  const [detail, redactedBy, row] = rest === null ? ORDINARY : (JSON.parse(rest) as Rest);
  const text = String(stored);
  const entry = parseEntry(text);
  const record = row === "agrees" ? (entry as RecordRow) : row;
  return { index, text, entry, detail, content, redactedBy, isRedacted: false, record, isLinked: true };
}

/** Most links show within the page. D1 is asked about the others. */
async function markUnlinked(env: Env, lines: PageLine[]): Promise<void> {
  const tips = new Map<string, string>();
  const doubtful = new Map<number, PageLine>();
  for (const line of lines) {
    if (!line.record) continue;
    if (tips.get(line.record.task_id) !== line.record.prev_hash) doubtful.set(line.index, line);
    tips.set(line.record.task_id, line.record.hash);
  }
  if (doubtful.size === 0) return;
  const unlinked = await select<{ log_index: number }>(
    env,
    sql`SELECT log_index FROM thought_records t WHERE ${among(sql`log_index`, [...doubtful.keys()])}
      AND prev_hash IS NOT coalesce((SELECT hash FROM thought_records
        WHERE task_id = t.task_id AND log_index < t.log_index ORDER BY log_index DESC LIMIT 1), ${GENESIS_HASH})`,
  );
  for (const { log_index } of unlinked) (doubtful.get(log_index) as PageLine).isLinked = false;
}

/** Missing text is excused only by a redaction that the log signed, whatever D1's lookup column says. */
async function markRedacted(env: Env, lines: PageLine[]): Promise<void> {
  const claimed = lines.flatMap(({ redactedBy }) => redactedBy ?? []);
  if (claimed.length === 0) return;
  const redactions = await select<{ index: number; entry: string }>(
    env,
    sql`SELECT idx AS "index", entry FROM ledger WHERE ${among(sql`idx`, claimed)}`,
  );
  const signed = await askLog(env, (log) => log.holds(redactions));
  const entries = redactions.filter((_, position) => signed[position]).map(({ entry }) => parseEntry(entry));
  const erased = new Set(entries.flatMap((entry) => (entry.kind === "redaction" ? entry.index : [])));
  for (const line of lines) line.isRedacted = erased.has(line.index);
}

export async function readPage(env: Env, indexes: number[]): Promise<PageLine[]> {
  const query = sql`SELECT l.idx, l.entry, t.content, ${REST} AS rest FROM ${LEDGER_WITH_RECORDS}
    WHERE ${atIndexes(sql`l.idx`, indexes)} ORDER BY l.idx`;
  const lines = (await statement(env, query).raw<Row>()).map(toLine);
  await markUnlinked(env, lines);
  await markRedacted(env, lines);
  return lines;
}
