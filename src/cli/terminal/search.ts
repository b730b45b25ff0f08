// `cairn search`.
import { COMMIT_PREFIX, type CommitTasks } from "../../schema/pulls.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, read } from "../common/client.ts";
import { shortTime } from "../common/history.ts";
import { type JsonOption, printResult } from "../common/output.ts";
import { LINK_WORDS } from "../common/pulls.ts";
import { quoted } from "./layout.ts";

export interface SearchOptions extends ServerOptions, JsonOption {
  project?: string;
  task?: string;
  type?: string;
  actor?: string;
  limit: number;
}

interface Result {
  task_id: string;
  log_index: number;
  kind: string;
  type?: string;
  actor: string;
  at: string;
  snippet: string;
  superseded_by?: string;
}

interface Page {
  results: Result[];
  next_cursor: string | null;
  /** Both are present while the index is still being built. */
  building?: true;
  warning?: string;
}

function describeResult({ log_index, at, task_id, kind, type, actor, snippet, superseded_by }: Result): string[] {
  const remark = superseded_by ? ` (superseded by ${superseded_by})` : "";
  return [`#${log_index}  ${shortTime(at)}  ${task_id}  ${type ?? kind} by ${actor}${remark}`, ...quoted(snippet)];
}

/** A hash may just as well be a word of some text, so a refusal here does not end the search. */
async function searchCommit(server: ServerOptions, query: string): Promise<{ found?: CommitTasks; lines: string[] }> {
  const hash = query.trim().toLowerCase();
  if (!COMMIT_PREFIX.test(hash)) return { lines: [] };
  try {
    const found = await read<CommitTasks>(server, `/commits/${hash}`);
    const lines = found.tasks.map(({ id, via }) => `  ${id} ${LINK_WORDS[via]}`);
    return found.commit === null ? { lines: [] } : { found, lines: [`Commit ${found.commit}`, ...lines] };
  } catch (error) {
    if (codeOf(error) === "ERR_NOT_FOUND") return { lines: [] };
    if (codeOf(error) !== "INVALID_PARAMS") throw error;
    return { lines: ["Several commits begin with those digits. Give more of the hash."] };
  }
}

export async function searchHistory(words: string[], options: SearchOptions): Promise<void> {
  const { project: project_id, task: task_id, type, actor, limit } = options;
  const query = { query: words.join(" "), project_id, task_id, type, actor };
  let page = await read<Page>(options, "/search", { ...query, limit });
  const { results, building, warning } = page;
  while (page.next_cursor && results.length < limit) {
    page = await read<Page>(options, "/search", { ...query, limit: limit - results.length, cursor: page.next_cursor });
    results.push(...page.results);
  }
  const more = page.next_cursor !== null;
  const ofCommit = await searchCommit(options, query.query);
  const matches = [...ofCommit.lines, ...results.flatMap(describeResult)];
  printResult(options, { ...ofCommit.found, results, more, building, warning }, [
    ...(matches.length > 0 ? matches : ["Nothing matches."]),
    ...(more ? ["There is more. Raise --limit, or add a filter."] : []),
    ...(warning ? [warning] : []),
  ]);
}
