// The MACs that the log checked as it signed. Verification compares D1's with these, which costs a fraction of working
// each out again. They only save time: an entry that has none here, as those of release 1.0, has its MAC worked out.

const MAC_LENGTH = 43;
/** Storage is billed by the row, so a shorter run takes in the next. */
const SHORT_RUN = 64;

/** The MACs of the entries from index `first` on, end to end. */
export type MacRun = { first: number; macs: string };

/** Returns a test of whether `mac` is the one that was checked at `index`. Ask in order of index. */
export function macMatcher(runs: MacRun[]): (index: number, mac: string) => boolean {
  let position = 0;
  return (index, mac) => {
    while ((runs[position + 1]?.first ?? Number.POSITIVE_INFINITY) <= index) position++;
    const run = runs[position];
    if (!run || index < run.first || typeof mac !== "string" || mac.length !== MAC_LENGTH) return false;
    return run.macs.startsWith(mac, (index - run.first) * MAC_LENGTH);
  };
}

export class CheckedMacs {
  constructor(private readonly sql: SqlStorage) {
    sql.exec("CREATE TABLE IF NOT EXISTS macs (first INTEGER PRIMARY KEY, macs TEXT NOT NULL)");
  }

  add({ first, macs }: MacRun): void {
    const { rowsWritten } = this.sql.exec(
      `UPDATE macs SET macs = macs || ?1 WHERE first = (SELECT max(first) FROM macs)
        AND ?2 - first < ${SHORT_RUN} AND length(macs) = (?2 - first) * ${MAC_LENGTH}`,
      macs,
      first,
    );
    if (rowsWritten === 0) this.sql.exec("REPLACE INTO macs VALUES (?, ?)", first, macs);
  }

  /** The runs that hold any of the indexes from `first` to `last`. */
  between(first: number, last: number): MacRun[] {
    const query = `SELECT * FROM macs WHERE first BETWEEN coalesce((SELECT max(first) FROM macs WHERE first <= ?), 0) AND ?
      ORDER BY first`;
    return this.sql.exec<MacRun>(query, first, last).toArray();
  }

  clear(): void {
    this.sql.exec("DELETE FROM macs");
  }
}
