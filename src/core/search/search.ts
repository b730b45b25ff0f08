// The index only says which entries match. All that a result shows is read from D1, as the caller.

import { and } from "drizzle-orm";
import type { SearchHistory, SearchPage, SearchResult } from "../../schema/reading.ts";
import { tasks } from "../../schema/tables.ts";
import { parseEntry, readLines } from "../history/lines.ts";
import { searchObject } from "../ledger/followers.ts";
import type { Entry } from "../model/registry.ts";
import { withoutEmpty } from "../operation/brief.ts";
import type { Call } from "../operation/operation.ts";
import { among } from "../platform/database.ts";
import { cutPage, pageLimits } from "../platform/paging.ts";
import { callObject } from "../platform/rpc.ts";
import type { Workspace } from "../platform/workspace.ts";
import { proseOf } from "./prose.ts";
import type { Hit, SearchPosition } from "./ranking.ts";
import type { Found, SearchIndex } from "./search-index.ts";
import { snippetOf } from "./snippet.ts";
import type { Term } from "./words.ts";
import { idsOf, literalsOf, termsOf } from "./words.ts";

const DEFAULT_RESULTS = 10;
/** Each result's whole text is read for its snippet. */
const MAX_RESULTS = 100;

export function followSearch(workspace: Workspace): Promise<number> {
  return callObject(() => searchObject<SearchIndex>(workspace).follow());
}

function toCursor({ size, tier, below, offset }: SearchPosition): string {
  return `s${size}-${tier}-${below}-${offset}`;
}

function toPosition(cursor: string): SearchPosition {
  const [size = 0, tier = 0, below = 0, offset = 0] = cursor.slice(1).split("-").map(Number);
  return { size, tier, below, offset };
}

/** In the order of `hits`, without any that was redacted or moved since the index answered. */
async function readResults(
  workspace: Workspace,
  hits: Hit[],
  terms: Term[],
  projects?: string[],
): Promise<SearchResult[]> {
  if (hits.length === 0) return [];
  const indexes = hits.map(({ index }) => index);
  const lines = (await readLines(workspace, indexes)).map((line) => ({
    ...line,
    entry: parseEntry(line.entry) as Entry,
  }));
  const isWanted =
    projects &&
    and(
      among(
        tasks.id,
        lines.flatMap(({ entry }) => entry.task_id ?? []),
      ),
      among(tasks.project_id, projects),
    );
  const inProjects = isWanted && (await workspace.db.select({ id: tasks.id }).from(tasks).where(isWanted));
  return lines
    .filter(({ entry }) => inProjects?.some(({ id }) => id === entry.task_id) ?? true)
    .sort((left, right) => indexes.indexOf(left.index) - indexes.indexOf(right.index))
    .flatMap(({ index: log_index, entry, detail, content, superseded_by }) => {
      const { task_id, kind, actor, at } = entry;
      const record = entry.kind === "thought" && { record_id: entry.id, type: entry.type };
      const prose = proseOf({ kind, detail, content });
      const result = { task_id, log_index, kind, ...record, actor, at, superseded_by };
      return prose ? [withoutEmpty({ ...result, snippet: snippetOf(prose, terms) }) as SearchResult] : [];
    });
}

function buildingNote({ indexed, total }: Found): Pick<SearchPage, "building" | "warning"> {
  if (indexed >= total) return {};
  const percent = Math.floor((100 * indexed) / total);
  const warning = `The search index is still building, and covers the oldest ${percent}% of history. Newer matches are missing, so search again shortly.`;
  return { building: true, warning };
}

/** A scope confines the search to the tasks that are now in it, before anything is ranked or counted. */
export async function searchHistory(call: Call, input: SearchHistory): Promise<SearchPage> {
  const { workspace } = call;
  const allowedProjects = call.principal.projects;
  const { query, project_id, task_id, actor, type, cursor, limit: asked = DEFAULT_RESULTS } = input;
  const projects =
    project_id === undefined ? allowedProjects : (allowedProjects ?? [project_id]).filter((id) => id === project_id);
  const [terms, literals, limit] = [termsOf(query), literalsOf(query), Math.min(asked, MAX_RESULTS)];
  const from = cursor ? toPosition(cursor) : undefined;
  const question = { terms, literals, ids: idsOf(query), projects, task_id, actor, type, limit, from };
  const found = await callObject(() => searchObject<SearchIndex>(workspace).search(question));

  const sought = [...terms, ...literals.map((literal): Term => [literal])];
  const results = await readResults(workspace, found.hits.slice(0, limit), sought, projects);
  const { items } = cutPage(results, pageLimits(call, limit));
  const firstCut = results[items.length];
  const next = firstCut ? found.hits.find(({ index }) => index === firstCut.log_index) : found.hits[limit];
  return {
    results: items,
    next_cursor: next ? toCursor(next.place) : null,
    clamped_limit: asked > limit ? asked : null,
    ...buildingNote(found),
  };
}
