// `cairn activity`.
import { setTimeout as sleep } from "node:timers/promises";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, type Query, read, readList } from "../common/client.ts";
import type { HistoryEntry } from "../common/history.ts";
import { type JsonOption, printLines, printResult } from "../common/output.ts";
import { entryLines } from "./layout.ts";

const WAIT_SECONDS = 25;
const PAUSE_MS = 1000;
/** Without a code, the connection or a proxy failed. */
const PASSING_FAULTS = [undefined, "ERR_UNAVAILABLE", "ERR_RATE_LIMITED"];

export interface ActivityOptions extends ServerOptions, JsonOption {
  follow?: boolean;
  project?: string;
  task?: string;
  actor?: string;
  kind?: string;
  since?: string;
  until?: string;
  limit: number;
}

interface Page {
  entries: HistoryEntry[];
  next_cursor: string;
}

const describe = (entry: HistoryEntry): string[] => entryLines(entry, { withTask: true });

/** Outlasts a restart of the server. The cursor keeps the place, so nothing is missed or printed twice. */
async function readPatiently(server: ServerOptions, query: Query): Promise<Page> {
  for (let attempt = 0; ; attempt++) {
    try {
      return await read<Page>(server, "/activity", query);
    } catch (error) {
      if (!PASSING_FAULTS.includes(codeOf(error))) throw error;
      if (attempt === 0) printLines([`${(error as Error).message} Trying again.`], process.stderr);
      await sleep(Math.min(PAUSE_MS * 2 ** attempt, WAIT_SECONDS * 1000));
    }
  }
}

async function follow(options: ActivityOptions, filter: Query, latest: HistoryEntry[]): Promise<never> {
  const print = (entries: HistoryEntry[]): void =>
    printLines(entries.flatMap((entry) => (options.json ? JSON.stringify(entry) : describe(entry))));
  print(latest);
  const last = latest.at(-1);
  // This route's cursor is the index of the last entry that was seen.
  for (let cursor = last && `c${last.log_index}`; ; ) {
    const page = await readPatiently(options, { ...filter, order: "oldest", cursor, wait_seconds: WAIT_SECONDS });
    print(page.entries);
    cursor = page.next_cursor;
  }
}

export async function showActivity(options: ActivityOptions): Promise<void> {
  const { project: project_id, task: task_id, actor, kind, since, until, limit } = options;
  const filter = { project_id, task_id, actor, kind, since, until };
  const { items } = await readList<HistoryEntry>(
    options,
    "/activity",
    "entries",
    { ...filter, order: "newest" },
    limit,
  );
  const entries = items.toReversed();
  if (options.follow) await follow(options, filter, entries);
  else printResult(options, { entries }, entries.length > 0 ? entries.flatMap(describe) : ["No entry matches."]);
}
