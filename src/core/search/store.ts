// The index's tables. All of it is derived from the ledger, so it can be thrown away at any time.

import { hex } from "@scure/base";
import { utf8 } from "../proof/hash.ts";
import { LEFTOVERS_SCHEMA, noteLeftovers, sweepLeftovers } from "./leftovers.ts";

/** Raise this when the tables or the making of words change, and every index rebuilds itself. */
const FORMAT = 2;

// FTS5 needs a document's words to take them out again, and without secure-delete it would only mark them as gone.
const SCHEMA = `
  CREATE TABLE tasks (id TEXT PRIMARY KEY, project_id TEXT) WITHOUT ROWID;
  CREATE INDEX tasks_in_any_case ON tasks (id COLLATE NOCASE);
  CREATE TABLE documents (idx INTEGER PRIMARY KEY, task_id TEXT NOT NULL, actor TEXT, type TEXT, words TEXT NOT NULL);
  CREATE VIRTUAL TABLE postings USING fts5(words, content = documents, content_rowid = idx, tokenize = 'porter unicode61');
  CREATE VIRTUAL TABLE vocabulary USING fts5vocab(postings, instance);
  INSERT INTO postings (postings, rank) VALUES ('secure-delete', 1);
  ${LEFTOVERS_SCHEMA};`;

const REMOVE_POSTINGS = "INSERT INTO postings (postings, rowid, words) VALUES ('delete', CAST(? AS INTEGER), ?)";

export interface Progress {
  format: number;
  /** How many of the ledger's entries the index reflects. */
  size: number;
  /** The MAC of the last of them. If D1 has another there, its history was replaced. */
  lastMac: string | null;
  /** The ledger's size when this index was begun. */
  begunAt: number;
}

export interface Document {
  idx: number;
  task_id: string;
  actor: string;
  type: string | null;
  words: string;
}

/** What a page of entries does to the index. */
export interface Batch {
  documents: Document[];
  /** The project that each task was put in. */
  moves: Map<string, string | null>;
  redacted: number[];
}

/** A word that only this task's documents have, so that a search in one task reads no others. No question can spell it. */
export function taskWord(taskId: string): string {
  return `\ue000${hex.encode(utf8(taskId))}0`;
}

export class SearchStore {
  constructor(private readonly storage: DurableObjectStorage) {}

  /** Undefined if there is no index that this release can use. */
  progress(): Progress | undefined {
    const progress = this.storage.kv.get<Progress>("progress");
    return progress?.format === FORMAT ? progress : undefined;
  }

  discard(): Promise<void> {
    return this.storage.deleteAll();
  }

  async begin(ledgerSize: number): Promise<Progress> {
    await this.discard();
    const progress = { format: FORMAT, size: 0, lastMac: null, begunAt: ledgerSize };
    this.storage.transactionSync(() => {
      this.storage.sql.exec(SCHEMA);
      this.storage.kv.put("progress", progress);
    });
    return progress;
  }

  apply({ documents, moves, redacted }: Batch, progress: Progress): void {
    const { sql } = this.storage;
    this.storage.transactionSync(() => {
      for (const { idx, task_id, actor, type, words } of documents) {
        // Every word has a space on both sides, so that `instr` can find it whole.
        const all = ` ${words} ${taskWord(task_id)}`;
        sql.exec("INSERT INTO documents VALUES (?, ?, ?, ?, ?)", idx, task_id, actor, type, all);
      }
      // In one statement, since FTS5 writes out a segment for each.
      if (documents[0])
        sql.exec(
          "INSERT INTO postings (rowid, words) SELECT idx, words FROM documents WHERE idx >= ?",
          documents[0].idx,
        );
      for (const [id, projectId] of moves) sql.exec("INSERT OR REPLACE INTO tasks VALUES (?, ?)", id, projectId);
      for (const index of redacted) this.erase(index);
      this.storage.kv.put("progress", progress);
    });
  }

  erase(index: number): void {
    const { sql } = this.storage;
    this.storage.transactionSync(() => {
      const [erased] = sql
        .exec<{ words: string }>("DELETE FROM documents WHERE idx = ? RETURNING words", index)
        .toArray();
      if (!erased) return;
      sql.exec(REMOVE_POSTINGS, index, erased.words);
      noteLeftovers(sql, erased.words);
    });
  }

  /** Takes a step towards removing what `erase` could not, and gives whether more are needed. */
  sweep(): boolean {
    return this.storage.transactionSync(() => sweepLeftovers(this.storage.sql));
  }
}
