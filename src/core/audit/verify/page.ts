// Reads a page of the ledger with its records, in the form that is cheapest to move out of D1.

import { sql } from "drizzle-orm";
import { atIndexes, LEDGER_WITH_RECORDS, parseEntry } from "../../ledger/read.ts";
import { askLog } from "../../log/client.ts";
import { RULES } from "../../model/kind.ts";
import type { RecordFields } from "../../model/kinds/thoughts.ts";
import { RECORD_FIELDS } from "../../model/kinds/thoughts.ts";
import type { Entry } from "../../model/registry.ts";
import { among, select, statement } from "../../platform/database.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { GENESIS_HASH } from "../../proof/hash.ts";
import { bindsText, ENTRY_VERSION } from "../../proof/line.ts";

export interface PageLine {
  index: number;
  text: string;
  mac: string;
  entry: Partial<Entry>;
  /** The task that is to blame for damage to the entry. */
  taskId: string | undefined;
  detail: string | null;
  /** SQLite lets a BLOB stand in a text column. It hashes like the text, and then fails in an export. */
  isDetailText: boolean;
  content: string | null;
  isRedacted: boolean;
  /** The record row at this index, if there is one. It is `entry` itself where the two agree. */
  record: RecordFields | null;
  /** The record's `prev_hash` is the stored hash of the record before it. */
  isLinked: boolean;
}

const ROW_AGREES = sql.raw(
  RECORD_FIELDS.map((field) => `t.${field} COLLATE BINARY IS l.entry ->> '${field}'`).join(" AND "),
);
const ROW_TEXTS = RECORD_FIELDS.map((field) =>
  field === "session_id" ? "coalesce(t.session_id, '#')" : `t.${field}`,
).join();
/**
 * A BLOB, which sorts after all text, would make `json_object` throw. And a column that was swapped for one computed
 * as JSON would be taken in unquoted, so that `"a"` passed for `a`. Such text is `null`, or sorts before `#`.
 */
const ROW_IS_PLAIN_TEXT = `max(${ROW_TEXTS}) < x'' AND min(${ROW_TEXTS}) >= '#' AND t.session_id IS NOT 'null'`;
/**
 * A shortcut to ROW_AGREES, at under half its cost. A thought's entry has sorted keys, so the row spells out all of it
 * but the `task_seq` in the middle, and nothing need be parsed.
 */
const ROW_SPELLS_ENTRY = sql.raw(`${ROW_IS_PLAIN_TEXT}
  AND instr(l.entry, rtrim(json_object('actor', t.actor, 'agent_id', t.agent_id, 'at', t.timestamp, 'hash', t.hash, 'id', t.id,
    'kind', 'thought', 'prev_hash', t.prev_hash, 'rules', ${RULES}, 'session_id', t.session_id, 'task_id', t.task_id), '}')) = 1
  AND instr(l.entry, ltrim(json_object('timestamp', t.timestamp, 'type', t.type, 'v', ${ENTRY_VERSION}), '{'))`);
const ROW_AS_JSON = sql.raw(
  `json_object(${RECORD_FIELDS.map((field) => `'${field}', CAST(t.${field} AS TEXT)`).join(", ")})`,
);

/** All of a line but its entry and content. */
interface Particulars {
  detail: string | null;
  detailType: string;
  /** The record row at this index. It is left out where it agrees with the entry. */
  record: RecordFields | null;
  agrees: 0 | 1;
}

const ORDINARY_THOUGHT: Particulars = { detail: null, detailType: "null", record: null, agrees: 1 };

// Sending every row beside its entry would double the time of a run. So SQLite compares the two, and sends
// particulars only for a line that is no ordinary thought.
const PARTICULARS = sql`iif(t.content IS NOT NULL AND l.detail IS NULL AND ((${ROW_SPELLS_ENTRY}) OR (${ROW_AGREES})), NULL, json_object(
  'detail', CAST(l.detail AS TEXT),
  'detailType', typeof(l.detail),
  'record', iif(t.log_index IS NULL OR ${ROW_AGREES}, NULL, ${ROW_AS_JSON}),
  'agrees', t.log_index IS NOT NULL AND ${ROW_AGREES}))`;

type Row = [index: number, entry: string, mac: string, content: string | null, particulars: string | null];

function toLine([index, stored, mac, content, particulars]: Row): PageLine {
  const sent: Particulars = particulars ? JSON.parse(particulars) : ORDINARY_THOUGHT;
  const { detail, detailType } = sent;
  const text = String(stored);
  const entry = parseEntry(text);
  const record = sent.agrees ? (entry as RecordFields) : sent.record;
  const isDetailText = detailType !== "blob";
  return {
    index,
    text,
    mac,
    entry,
    taskId: entry.task_id,
    detail,
    isDetailText,
    content,
    isRedacted: false,
    record,
    isLinked: true,
  };
}

/** Most links show within the page. D1 is asked about the others. */
async function markUnlinked(workspace: Workspace, lines: PageLine[]): Promise<void> {
  const tips = new Map<string, string>();
  const doubtful = new Map<number, PageLine>();
  for (const line of lines) {
    if (!line.record) continue;
    if (tips.get(line.record.task_id) !== line.record.prev_hash) doubtful.set(line.index, line);
    tips.set(line.record.task_id, line.record.hash);
  }
  if (doubtful.size === 0) return;
  const unlinked = await select<{ log_index: number }>(
    workspace,
    sql`SELECT log_index FROM thought_records t WHERE ${among(sql`log_index`, [...doubtful.keys()])}
      AND prev_hash IS NOT coalesce((SELECT hash FROM thought_records
        WHERE task_id = t.task_id AND log_index < t.log_index ORDER BY log_index DESC LIMIT 1), ${GENESIS_HASH})`,
  );
  for (const { log_index } of unlinked) (doubtful.get(log_index) as PageLine).isLinked = false;
}

/** Missing text is excused only by a redaction that the log signed, whatever D1's lookup column says. */
async function markRedacted(workspace: Workspace, lines: PageLine[]): Promise<void> {
  const blank = lines.flatMap(({ index, entry, record, detail, content }) =>
    detail === null && content === null && (record || bindsText(entry)) ? index : [],
  );
  if (blank.length === 0) return;
  // A scope can show an entry and hide its redaction, as it does for a CI result. Only that there is one is told.
  const redactions = await select<{ index: number; entry: string }>(
    workspace.unscoped(),
    sql`SELECT idx AS "index", entry FROM ledger WHERE idx IN (
      SELECT (SELECT min(idx) FROM ledger WHERE redacts = blank.value) FROM json_each(${JSON.stringify(blank)}) blank)`,
  );
  if (redactions.length === 0) return;
  const signed = await askLog(workspace, (log) => log.holds(redactions));
  const entries = redactions.filter((_, position) => signed[position]).map(({ entry }) => parseEntry(entry));
  const erased = new Set(entries.flatMap((entry) => (entry.kind === "redaction" ? entry.index : [])));
  for (const line of lines) line.isRedacted = erased.has(line.index);
}

/**
 * SQLite and JavaScript can read an edited entry differently, as when it has a comment, or one key twice. So it may
 * stand for neither its task nor its record, and D1 is asked for both.
 */
export async function rereadEdited(workspace: Workspace, lines: PageLine[]): Promise<void> {
  if (lines.length === 0) return;
  const linesAt = new Map(lines.map((line) => [line.index, line]));
  const rows = await select<{ idx: number; taskId: string | null; record: string }>(
    workspace,
    sql`SELECT l.idx, CAST(l.task_id AS TEXT) AS taskId, ${ROW_AS_JSON} AS record FROM ${LEDGER_WITH_RECORDS}
      WHERE ${among(sql`l.idx`, [...linesAt.keys()])}`,
  );
  for (const row of rows) {
    const line = linesAt.get(row.idx) as PageLine;
    const [assumed, stored] = [line.record, JSON.parse(row.record) as RecordFields];
    line.taskId = row.taskId ?? undefined;
    if (assumed && RECORD_FIELDS.some((field) => assumed[field] !== stored[field])) line.record = stored;
  }
}

export async function readPage(workspace: Workspace, indexes: number[]): Promise<PageLine[]> {
  const query = sql`SELECT l.idx, l.entry, l.mac, t.content, ${PARTICULARS} AS particulars FROM ${LEDGER_WITH_RECORDS}
    WHERE ${atIndexes(sql`l.idx`, indexes)} ORDER BY l.idx`;
  const lines = (await statement(workspace, query).raw<Row>()).map(toLine);
  await markUnlinked(workspace, lines);
  await markRedacted(workspace, lines);
  return lines;
}
