import { type SQL, type SQLWrapper, sql } from "drizzle-orm";
import { LIMITS } from "../../schema/vocabulary.ts";
import { utf8 } from "../proof/hash.ts";
import { SMALL_PAGE_BYTES, withMemoryFor } from "./memory.ts";

// Ids and hashes take about a token for every two bytes, and Claude Code takes 25,000 tokens in a reply.
const MODEL_PAGE_BYTES = 39_000;
// Enough for a page of the default length whose items are 64 KiB each.
const REST_PAGE_BYTES = 4_000_000;
// An item can be shown shorter than it is stored, like a claim without its claim_id. The query allows this much for each,
// or it could stop before the page is full, and the page would look like the last.
const UNSHOWN_BYTES = 64;

export interface PageReader {
  /** The reply goes into a model's context, so long lists are cut shorter. */
  forModel: boolean;
  /** Set by `withPageMemory`, for the try that has reserved no memory. */
  expectsSmallPage?: boolean;
}

class LargePage extends Error {}

export interface PageLimits {
  items: number;
  bytes: number;
  /** A page that outgrows `bytes` is not cut, but read again with memory reserved for it. */
  isFirstTry: boolean;
  clamped_limit: number | null;
}

export function pageLimits(reader: PageReader, asked: number = LIMITS.defaultPageItems): PageLimits {
  // A model's page is always small, so it needs no second try.
  const isFirstTry = !reader.forModel && reader.expectsSmallPage === true;
  const restBytes = isFirstTry ? SMALL_PAGE_BYTES : REST_PAGE_BYTES;
  return {
    items: Math.min(asked, LIMITS.pageItems),
    bytes: reader.forModel ? MODEL_PAGE_BYTES : restBytes,
    isFirstTry,
    clamped_limit: asked > LIMITS.pageItems ? asked : null,
  };
}

/** Runs a read. If its page turns out to be large, it waits its turn for memory and reads again. */
export async function withPageMemory<Output>(read: (expectsSmallPage: boolean) => Promise<Output>): Promise<Output> {
  try {
    return await read(true);
  } catch (error) {
    if (!(error instanceof LargePage)) throw error;
  }
  return withMemoryFor(REST_PAGE_BYTES, () => read(false));
}

/**
 * The keys of one page and the item after it, so that D1 never sends much more text than the page can hold.
 * `candidates` selects `key` and `bytes`, in `order`.
 */
export function pageKeys(candidates: SQLWrapper, { items, bytes }: PageLimits, offset = 0, order: SQL = sql`key`): SQL {
  return sql`(SELECT key FROM (
    SELECT key, row_number() OVER running AS position, total(bytes) OVER running - coalesce(bytes, 0) AS bytes_before
    FROM (${candidates} LIMIT ${items + 1} OFFSET ${offset}) WINDOW running AS (ORDER BY ${order})
  ) WHERE bytes_before <= ${bytes} + ${UNSHOWN_BYTES} * position OR position <= 2)`;
}

/** Cuts `fetched` to the page's limits. A page holds at least one item, whatever its size. */
export function cutPage<Item>(
  fetched: Item[],
  limits: PageLimits,
  asShown: (item: Item) => unknown = (item) => item,
): { items: Item[]; more: boolean } {
  const items: Item[] = [];
  let bytes = 0;
  for (const item of fetched.slice(0, limits.items)) {
    bytes += utf8(JSON.stringify(asShown(item))).length;
    if (bytes > limits.bytes && limits.isFirstTry) throw new LargePage();
    if (bytes > limits.bytes && items.length > 0) break;
    items.push(item);
  }
  return { items, more: items.length < fetched.length };
}

/** The ledger index that a page starts after. */
export function indexAfter(cursor: string | undefined): number {
  return cursor === undefined ? -1 : Number(cursor.slice(1));
}

/** A page of rows that are ordered by ledger index, which then serves as the cursor. */
export function cursorPage<Item extends { log_index: number }>(
  fetched: Item[],
  limits: PageLimits,
): { items: Item[]; next_cursor: string | null; clamped_limit: number | null } {
  const { items, more } = cutPage(fetched, limits);
  return { items, next_cursor: more ? `c${items.at(-1)?.log_index}` : null, clamped_limit: limits.clamped_limit };
}

/** How to go through rows by a column of ledger indexes, from `cursor` on. */
export function walk(
  index: SQLWrapper,
  order: string | undefined,
  cursor: string | undefined,
): { beyond: SQL; direction: SQL } {
  if (order !== "newest") return { beyond: sql`${index} > ${indexAfter(cursor)}`, direction: sql`ASC` };
  return {
    beyond: sql`${index} < ${cursor === undefined ? Number.MAX_SAFE_INTEGER : indexAfter(cursor)}`,
    direction: sql`DESC`,
  };
}
