// Orders the matches: first the tasks that the question names, then tier by tier. Scoring every match of a common
// word would take too long, so each tier is ranked by BM25 in windows, from its newest matches back.

import { taskWord } from "./store.ts";
import { expressionOf, type Tier, tiersOf } from "./tiers.ts";
import type { Term } from "./words.ts";

const WINDOW = 500;

export interface Question {
  terms: Term[];
  /** A Worker of release 1.1 sends neither of these two. */
  literals?: string[];
  ids?: string[];
  /** Only tasks that are now in one of these. */
  projects?: string[];
  task_id?: string;
  actor?: string;
  type?: string;
  limit: number;
  from?: SearchPosition;
}

/** A place in the order of results. It counts only documents that pass the question's filters. */
export interface SearchPosition {
  /** The index's size at the first page, so that later writes don't shift the pages. */
  size: number;
  tier: number;
  /** The window is the newest matches below this ledger index. */
  below: number;
  offset: number;
}

export interface Hit {
  index: number;
  place: SearchPosition;
}

const IS_IN_PROJECTS = "IN (SELECT value FROM json_each(?))";

export class Ranking {
  constructor(
    private readonly sql: SqlStorage,
    private readonly question: Question,
  ) {}

  /** One hit more than the limit, if there is one. */
  hits(indexSize: number): Hit[] {
    const hits: Hit[] = [];
    for (const hit of this.inOrder(this.question.from ?? { size: indexSize, tier: 0, below: indexSize, offset: 0 }))
      if (hits.push(hit) > this.question.limit) break;
    return hits;
  }

  /**
   * Named tasks, and each tier with `contains`, are one window each, and their hits are left out of later tiers.
   * So every page ranks those again, to know what to leave out.
   */
  private *inOrder(from: SearchPosition): Generator<Hit> {
    const { terms, literals = [] } = this.question;
    const { size } = from;
    const lifted = new Set<number>();
    function* hitsOf(window: number[], tier: number, below: number): Generator<Hit> {
      const first = tier === from.tier && below === from.below ? from.offset : 0;
      for (const [offset, index] of window.entries())
        if (tier >= from.tier && offset >= first && !lifted.has(index))
          yield { index, place: { size, tier, below, offset } };
    }
    function* lift(window: number[], tier: number): Generator<Hit> {
      yield* hitsOf(window, tier, size);
      for (const index of window) lifted.add(index);
    }

    let number = 0;
    yield* lift(this.namedTasks(size), number);
    for (const tier of tiersOf(terms, literals, (term) => this.fitsOneWindow(term, size))) {
      number++;
      if (tier.contains) yield* lift(this.rankWindow(tier, size), number);
      else if (number >= from.tier)
        for (let below = number === from.tier ? from.below : size; below > 0; ) {
          const window = this.rankWindow(tier, below);
          yield* hitsOf(window, number, below);
          below = window.length === WINDOW ? Math.min(...window) : 0;
        }
    }
  }

  /** The first document of each, which has its title unless that was redacted or filtered out. */
  private namedTasks(below: number): number[] {
    const { ids = [], projects } = this.question;
    const named = this.sql.exec<{ id: string }>(
      `SELECT tasks.id FROM json_each(?) asked CROSS JOIN tasks ON tasks.id = asked.value COLLATE NOCASE
        ${projects ? `WHERE project_id ${IS_IN_PROJECTS}` : ""} ORDER BY tasks.id <> asked.value, asked.key`,
      ...(projects ? [ids, projects] : [ids]).map((list) => JSON.stringify(list)),
    );
    return [...new Set(named.toArray().map(({ id }) => id))].flatMap((id) =>
      this.match(
        { expression: `"${taskWord(id)}"` },
        below,
        (source) => `SELECT postings.rowid AS value FROM ${source} ORDER BY postings.rowid LIMIT 1`,
      ),
    );
  }

  private fitsOneWindow(term: Term, below: number): boolean {
    const beyond = (source: string): string => `SELECT 1 AS value FROM ${source} LIMIT 1 OFFSET ${WINDOW}`;
    return this.match({ expression: expressionOf(term) }, below, beyond).length === 0;
  }

  private rankWindow(tier: Tier, below: number): number[] {
    const ranked = (source: string): string => `SELECT value FROM (
        SELECT postings.rowid AS value, bm25(postings) AS score FROM ${source} ORDER BY postings.rowid DESC LIMIT ${WINDOW})
      ORDER BY score, value DESC`;
    return this.match(tier, below, ranked);
  }

  /** Runs `query` over the tier's documents that pass the question's filters. */
  private match({ expression, contains }: Tier, below: number, query: (source: string) => string): number[] {
    const { task_id, actor, type, projects } = this.question;
    const filters = Object.entries({
      "actor = ?": actor,
      "type = ?": type,
      [`(SELECT project_id FROM tasks WHERE id = task_id) ${IS_IN_PROJECTS}`]: projects && JSON.stringify(projects),
    }).filter((filter): filter is [string, string] => filter[1] !== undefined);
    const conditions = filters.map(([condition]) => `AND ${condition}`);
    const values = [...filters.map(([, value]) => value), ...(contains?.strings ?? [])];
    if (contains)
      conditions.push(
        `AND (${contains.strings.map(() => "instr(documents.words, ?)").join(` ${contains.operator} `)})`,
      );
    const join = conditions.length > 0 ? "CROSS JOIN documents ON idx = postings.rowid" : "";
    // A bound number is a float, which FTS5 would not seek by.
    const source = `postings ${join} WHERE postings MATCH ? AND postings.rowid < CAST(? AS INTEGER) ${conditions.join(" ")}`;
    const narrowed = task_id === undefined ? expression : `"${taskWord(task_id)}" AND (${expression})`;
    const rows = this.sql.exec<{ value: number }>(query(source), narrowed, below, ...values).toArray();
    return rows.map(({ value }) => value);
  }
}
