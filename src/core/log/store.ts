// The Log object's own SQLite storage. It is apart from D1, so that an edit or a rollback of D1 shows.

import { concat, HASH_BYTES, sameBytes } from "../proof/hash.ts";
import { leafHash, type ReadSubtree, type Subtree } from "../proof/merkle.ts";
import type { AuditChange, AuditNotes, KeptVerification } from "./audit-notes.ts";
import { applyAuditChange } from "./audit-notes.ts";
import type { WitnessNotes } from "./witness-notes.ts";

// Storage is billed by the row, so a row holds consecutive hashes of one level. Part of the stored format.
const HASHES_PER_ROW = 64;

/** No tree has 64 levels. */
const rowKey = (level: number, row: number): number => row * 64 + level;

export interface Divergence {
  index: number;
  cause: string;
  /** Nothing need be wrong with D1: the service has another signing key than the log's. */
  isWrongKey?: true;
  /** Under a wrong key: the divergence that was known before. */
  earlier?: Divergence;
}

export interface SignedHead {
  /** The verifier key that signed `checkpoint`. */
  key: string;
  size: number;
  checkpoint: string;
}

export interface LogState extends SignedHead {
  origin: string;
  divergence: Divergence | null;
  /** Entries below this index were adopted at a restart, and carry MACs of an older key. */
  adoptedBelow: number;
  /** The size of the ledger when the log began without storage. An earlier self may have signed that many entries. */
  inherited?: number;
  /** Origins that have signed before. Using one again could contradict its checkpoints. */
  retiredOrigins: string[];
}

/** The cron's latest run. */
export interface Upkeep {
  at: string;
  /** How many runs have begun since the last in which every chore succeeded. */
  unfinished: number;
}

export type TaskSpan = { task_id: string; last_seq: number; first_index: number; last_index: number };

/** What a page of new entries adds to the log. */
export class Growth {
  readonly tasks = new Map<string, TaskSpan>();
  /** Hex leaf hashes of entries that have no `task_seq` to keep them from being replayed. */
  readonly tasklessLeaves = new Set<string>();
  readonly rows = new Map<number, Subtree & { hashes: Uint8Array[] }>();

  addSubtree = ({ level, position }: Subtree, hash: Uint8Array): void => {
    const row = Math.floor(position / HASHES_PER_ROW);
    const pending = this.rows.get(rowKey(level, row));
    if (pending) pending.hashes.push(hash);
    else this.rows.set(rowKey(level, row), { level, position: row, hashes: [hash] });
  };
}

export class LogStore {
  private readonly sql: SqlStorage;

  constructor(private readonly storage: DurableObjectStorage) {
    this.sql = storage.sql;
    this.sql.exec(`
      CREATE TABLE IF NOT EXISTS tree (level INTEGER, row INTEGER, hashes BLOB NOT NULL, PRIMARY KEY (level, row));
      CREATE TABLE IF NOT EXISTS tasks (
        task_id TEXT PRIMARY KEY, last_seq INTEGER NOT NULL, first_index INTEGER NOT NULL, last_index INTEGER NOT NULL
      ) WITHOUT ROWID;
      CREATE TABLE IF NOT EXISTS loose_leaves (hash TEXT PRIMARY KEY) WITHOUT ROWID;
    `);
  }

  state(): LogState | undefined {
    return this.storage.kv.get<LogState>("state");
  }

  auditNotes(): AuditNotes {
    return this.storage.kv.get<AuditNotes>("audit") ?? { damaged: [] };
  }

  noteAudit(change: AuditChange): AuditNotes {
    const notes = applyAuditChange(this.auditNotes(), change);
    this.storage.kv.put("audit", notes);
    return notes;
  }

  keptVerification(): KeptVerification | undefined {
    const kept = this.storage.kv.get<KeptVerification>("verification");
    return kept?.key === this.state()?.key ? kept : undefined;
  }

  keepVerification(kept: KeptVerification): void {
    this.storage.kv.put("verification", kept);
  }

  upkeep(): Upkeep | undefined {
    return this.storage.kv.get<Upkeep>("upkeep");
  }

  keepUpkeep(upkeep: Upkeep): void {
    this.storage.kv.put("upkeep", upkeep);
  }

  /** What witnesses told the log of `key`. A restarted log has another key, and starts with none. */
  witnessNotes(key: string): WitnessNotes {
    const notes = this.storage.kv.get<WitnessNotes>("witnesses");
    return notes?.key === key ? notes : { key, offeredAt: 0, answers: {} };
  }

  /** An answer that comes after a restart is about the old log, and is dropped. */
  noteWitnesses(key: string, change: (notes: WitnessNotes) => WitnessNotes): void {
    if (this.state()?.key === key) this.storage.kv.put("witnesses", change(this.witnessNotes(key)));
  }

  /** Returns a reader that fetches each row once. Use it for one question only: the last rows keep growing. */
  subtreeReader(): ReadSubtree {
    const rows = new Map<number, Uint8Array>();
    return ({ level, position }) => {
      const row = Math.floor(position / HASHES_PER_ROW);
      const hashes = rows.get(rowKey(level, row)) ?? this.readRow(level, row);
      rows.set(rowKey(level, row), hashes);
      const offset = (position % HASHES_PER_ROW) * HASH_BYTES;
      return hashes.subarray(offset, offset + HASH_BYTES);
    };
  }

  async isSigned(index: number, entry: string): Promise<boolean> {
    return sameBytes(await leafHash(String(entry)), this.subtreeReader()({ level: 0, position: index }));
  }

  task(taskId: string): TaskSpan | undefined {
    return this.sql.exec<TaskSpan>("SELECT * FROM tasks WHERE task_id = ?", taskId).toArray()[0];
  }

  /** A scan, for when damage was found. */
  tasksAround(firstIndex: number, lastIndex: number, limit: number): TaskSpan[] {
    const query = "SELECT * FROM tasks WHERE first_index <= ? AND last_index >= ? ORDER BY last_index LIMIT ?";
    return this.sql.exec<TaskSpan>(query, lastIndex, firstIndex, limit).toArray();
  }

  hasTasklessLeaf(hash: string): boolean {
    return this.sql.exec("SELECT 1 FROM loose_leaves WHERE hash = ?", hash).toArray().length > 0;
  }

  save(state: LogState, growth: Growth = new Growth()): void {
    this.storage.transactionSync(() => {
      for (const { level, position: row, hashes } of growth.rows.values()) {
        const joined = concat([this.readRow(level, row), ...hashes]);
        const upsert = "INSERT INTO tree VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET hashes = excluded.hashes";
        this.sql.exec(upsert, level, row, joined.buffer);
      }
      for (const { task_id, last_seq, first_index, last_index } of growth.tasks.values()) {
        this.sql.exec("REPLACE INTO tasks VALUES (?, ?, ?, ?)", task_id, last_seq, first_index, last_index);
      }
      for (const hash of growth.tasklessLeaves) this.sql.exec("INSERT INTO loose_leaves VALUES (?)", hash);
      this.storage.kv.put("state", state);
    });
  }

  startOver(state: LogState): void {
    this.storage.transactionSync(() => {
      this.sql.exec("DELETE FROM tree; DELETE FROM tasks; DELETE FROM loose_leaves");
      this.storage.kv.delete("audit");
      this.storage.kv.put("state", state);
    });
  }

  private readRow(level: number, row: number): Uint8Array {
    const query = "SELECT hashes FROM tree WHERE level = ? AND row = ?";
    const [found] = this.sql.exec<{ hashes: ArrayBuffer }>(query, level, row).toArray();
    return new Uint8Array(found?.hashes ?? new ArrayBuffer(0));
  }
}
