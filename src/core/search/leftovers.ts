// FTS5 files each page under the start of its first word, and even secure-delete leaves that key. Only a merge writes
// the keys anew, and it rewrites the whole index. So such keys are noted, and merged away a step at a time.

/** Of 4 KB each. */
const PAGES_A_STEP = 250;

export const LEFTOVERS_SCHEMA =
  "CREATE TABLE leftovers (segid INTEGER, term BLOB, PRIMARY KEY (segid, term)) WITHOUT ROWID";

/** Keys that could be from the given words and start no other. The last letter is not compared, since stemming may have changed it. */
const NOTE = `INSERT OR IGNORE INTO leftovers
  SELECT segid, term FROM (SELECT segid, term, substr(term, 2) AS start FROM postings_idx WHERE length(term) > 1)
  WHERE instr(CAST(? AS BLOB), substr(start, 1, max(length(start) - 1, 1))) AND start IS NOT
    (SELECT substr(CAST(term AS BLOB), 1, length(start)) FROM vocabulary WHERE term >= CAST(start AS TEXT) LIMIT 1)`;

const FORGET_GONE = `DELETE FROM leftovers
  WHERE NOT EXISTS (SELECT 1 FROM postings_idx kept WHERE kept.segid = leftovers.segid AND kept.term = leftovers.term)`;

export function noteLeftovers(sql: SqlStorage, erasedWords: string): void {
  sql.exec(NOTE, erasedWords);
}

function hasLeftovers(sql: SqlStorage): boolean {
  sql.exec(FORGET_GONE);
  return sql.exec("SELECT 1 FROM leftovers LIMIT 1").toArray().length > 0;
}

/** Gives whether there was anything to merge: the command itself counts as one change. */
function merge(sql: SqlStorage, pages: number): boolean {
  const changes = (): number => sql.exec<{ count: number }>("SELECT total_changes() AS count").one().count;
  const before = changes();
  sql.exec(`INSERT INTO postings (postings, rank) VALUES ('merge', ${pages})`);
  return changes() - before > 1;
}

/** Takes one step, if any is needed, and gives whether more are. */
export function sweepLeftovers(sql: SqlStorage): boolean {
  if (!hasLeftovers(sql)) return false;
  if (!merge(sql, PAGES_A_STEP)) {
    // A negative count begins a merge of all segments. FTS5 would skip it for a single one, so a stand-in makes another.
    sql.exec("INSERT INTO postings (rowid, words) VALUES (-1, 'x')");
    merge(sql, -PAGES_A_STEP);
    sql.exec("INSERT INTO postings (postings, rowid, words) VALUES ('delete', -1, 'x')");
  }
  return hasLeftovers(sql);
}
