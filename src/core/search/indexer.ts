// Brings the index up to the ledger, a page at a time.

import { sql } from "drizzle-orm";
import type { StoredLine } from "../history/lines.ts";
import { fitInMemory, indexRange, parseEntry, readLines, readStoredEntry } from "../history/lines.ts";
import { HISTORY_SIZE, storedAt } from "../history/sql.ts";
import { IS_REPAIRING, IS_RESTORING, pausedForRepair, pausedForRestore } from "../ledger/pause.ts";
import type { Entry } from "../model/registry.ts";
import { selectOne } from "../platform/database.ts";
import type { Workspace } from "../platform/workspace.ts";
import { proseOf } from "./prose.ts";
import type { Batch, Document, SearchStore } from "./store.ts";
import { indexedWords } from "./words.ts";

/** Small enough that a search or an erasure never waits long for its turn. */
const PAGE_ENTRIES = 2000;

function toBatch(lines: StoredLine[]): Batch & { restartedAt: number } {
  const batch = { documents: [] as Document[], moves: new Map(), redacted: [] as number[], restartedAt: -1 };
  for (const line of lines) {
    const entry = parseEntry(line.entry) as Entry;
    const { kind, task_id, actor } = entry;
    if (entry.kind === "redaction") batch.redacted.push(entry.index);
    if (kind === "log.restarted" || kind === "log.repaired") batch.restartedAt = line.index;
    if (typeof task_id !== "string") continue;
    if (kind === "task.created") batch.moves.set(task_id, null);
    if ("project_id" in entry) batch.moves.set(task_id, entry.project_id);
    const words = indexedWords(proseOf({ kind, content: line.content, detail: line.detail }));
    if (words)
      batch.documents.push({
        idx: line.index,
        task_id,
        actor,
        type: entry.kind === "thought" ? entry.type : null,
        words,
      });
  }
  return batch;
}

/** Gives the ledger's size, and starts over if the index is not one of this ledger. */
export async function compareWithLedger(workspace: Workspace, store: SearchStore): Promise<number> {
  const progress = store.progress();
  type State = { size: number; mac: string | null; is_restoring: number; is_repairing: number };
  const { size, mac, is_restoring, is_repairing } = await selectOne<State>(
    workspace,
    sql`SELECT ${HISTORY_SIZE} AS size, ${IS_RESTORING} AS is_restoring, ${IS_REPAIRING} AS is_repairing,
      ${storedAt((progress?.size ?? 0) - 1, "mac")} AS mac`,
  );
  if (is_restoring) throw pausedForRestore();
  if (is_repairing) throw pausedForRepair();
  if (progress?.lastMac !== mac) await store.begin(size);
  return size;
}

export async function indexNextPage(workspace: Workspace, store: SearchStore, ledgerSize: number): Promise<void> {
  const progress = store.progress() ?? (await store.begin(ledgerSize));
  if (progress.size >= ledgerSize) return;
  const candidates = indexRange(progress.size, Math.min(progress.size + PAGE_ENTRIES, ledgerSize));
  const { indexes } = await fitInMemory(workspace, candidates);
  const last = indexes.at(-1) as number;
  // The MAC comes first. If the ledger is replaced between the two reads, the next comparison then notices.
  const end = await readStoredEntry(workspace, last);
  const lines = await readLines(workspace, indexes);
  const batch = toBatch(lines);
  // What D1 holds after a restart or a repair need not be what was indexed before it.
  if (batch.restartedAt >= progress.begunAt) await store.begin(ledgerSize);
  else store.apply(batch, { ...progress, size: last + 1, lastMac: end?.mac ?? null });
}
