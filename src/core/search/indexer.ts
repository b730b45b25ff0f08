// Brings the index up to the ledger, a page at a time.

import { sql } from "drizzle-orm";
import { fitInMemory, indexRange, LEDGER_WITH_RECORDS, parseEntry } from "../ledger/read.ts";
import { IS_RESTORING, pausedForRestore } from "../ledger/restoring.ts";
import { LAST_INDEX } from "../ledger/rows.ts";
import type { Entry } from "../model/registry.ts";
import { select, selectAll } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { proseOf } from "./prose.ts";
import type { Batch, Document, SearchStore } from "./store.ts";
import { indexedWords } from "./words.ts";

/** Small enough that a search or an erasure never waits long for its turn. */
const PAGE_ENTRIES = 2000;

/** A thought comes as its record's columns, which is a fraction of its entry. Anything else comes as its entry. */
interface Line extends Omit<Document, "words"> {
  entry: string | null;
  detail: string | null;
  content: string | null;
}

function toBatch(lines: Line[]): Batch & { restartedAt: number } {
  const batch = { documents: [] as Document[], moves: new Map(), redacted: [] as number[], restartedAt: -1 };
  for (const line of lines) {
    const entry = (line.entry === null ? { kind: "thought" } : parseEntry(line.entry)) as Entry;
    const { kind, task_id = line.task_id, actor = line.actor } = entry;
    if (entry.kind === "redaction") batch.redacted.push(entry.index);
    if (entry.kind === "log.restarted") batch.restartedAt = line.idx;
    if (task_id === null) continue;
    if (kind === "task.created") batch.moves.set(task_id, null);
    if ("project_id" in entry) batch.moves.set(task_id, entry.project_id);
    const words = indexedWords(proseOf({ kind, content: line.content, detail: line.detail }));
    if (words) batch.documents.push({ idx: line.idx, task_id, actor, type: line.type, words });
  }
  return batch;
}

/** Gives the ledger's size, and starts over if the index is not one of this ledger. */
export async function compareWithLedger(workspace: Workspace, store: SearchStore): Promise<number> {
  const progress = store.progress();
  type State = { size: number; mac: string | null; is_restoring: number };
  const [state] = await select<State>(
    workspace,
    sql`SELECT coalesce(${LAST_INDEX} + 1, 0) AS size, ${IS_RESTORING} AS is_restoring,
      (SELECT mac FROM ledger WHERE idx = ${(progress?.size ?? 0) - 1}) AS mac`,
  );
  const { size, mac, is_restoring } = state as State;
  if (is_restoring) throw pausedForRestore();
  if (progress?.lastMac !== mac) await store.begin(size);
  return size;
}

export async function indexNextPage(workspace: Workspace, store: SearchStore, ledgerSize: number): Promise<void> {
  const progress = store.progress() ?? (await store.begin(ledgerSize));
  if (progress.size >= ledgerSize) return;
  const candidates = indexRange(progress.size, Math.min(progress.size + PAGE_ENTRIES, ledgerSize));
  const last = (await fitInMemory(workspace, candidates)).indexes.at(-1) as number;
  const [lines, [end]] = await selectAll<[Line, { mac: string }]>(workspace, [
    sql`SELECT l.idx, iif(t.id IS NULL, l.entry, NULL) AS entry, l.detail, t.task_id, t.actor, t.type, t.content
      FROM ${LEDGER_WITH_RECORDS} WHERE l.idx BETWEEN ${progress.size} AND ${last} ORDER BY l.idx`,
    sql`SELECT mac FROM ledger WHERE idx = ${last}`,
  ]);
  const batch = toBatch(lines);
  // A restart accepts whatever D1 then held, which need not be what was indexed before it.
  if (batch.restartedAt >= progress.begunAt) await store.begin(ledgerSize);
  else store.apply(batch, { ...progress, size: last + 1, lastMac: end?.mac ?? null });
}
