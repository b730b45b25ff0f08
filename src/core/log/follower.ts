// Follows the ledger in D1: takes new entries into the tree, and notices when D1 is no longer what was signed.

import { eq, sql } from "drizzle-orm";
import { writePermit } from "../../schema/tables.ts";
import type { StoredEntry } from "../history/lines.ts";
import { historySize, readEntriesFrom } from "../history/lines.ts";
import { LAST_INDEX, storedAt } from "../history/sql.ts";
import { IS_PAUSED, requireNoRepair } from "../ledger/pause.ts";
import { unavailable } from "../model/failure.ts";
import type { Keys } from "../platform/keys.ts";
import { mac } from "../platform/keys.ts";
import { logEvent } from "../platform/logging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { signCheckpoint } from "../proof/checkpoint.ts";
import { leafHash, TreeBuilder } from "../proof/merkle.ts";
import { admit } from "./admit.ts";
import { Adoption } from "./adoption.ts";
import { findRollback, mismatchAt, wrongKey } from "./divergence.ts";
import { emptyLog } from "./origins.ts";
import { type Divergence, Growth, type LogState, type LogStore } from "./store.ts";

const PAGE_ROWS = 2000;
const MAX_PAGES = 200;

/** Its methods must not overlap: the Log runs them one at a time. */
export class Follower {
  constructor(
    private readonly workspace: Workspace,
    private readonly store: LogStore,
    readonly adoption: Adoption = new Adoption(workspace, store),
  ) {}

  async catchUp(): Promise<LogState> {
    const state = await this.readOn();
    if (state.divergence) await this.haltWrites();
    return state;
  }

  /** Tells every commit under which key it may write, and whether it may at all. */
  async renewPermit(): Promise<LogState> {
    await requireNoRepair(this.workspace);
    const state = await this.readOn();
    const { db } = this.workspace;
    // Between a restart's entry and the new log, even a revocation under the old key would be refused by that log.
    const last = storedAt(LAST_INDEX);
    const isRestarting = sql`(${last} ->> 'kind' IS 'log.restarted' AND ${last} ->> 'origin' IS NOT ${state.origin})`;
    await db.batch([
      db.delete(writePermit),
      db
        .insert(writePermit)
        .select(sql`SELECT ${state.key}, ${state.divergence ? 1 : 0} WHERE NOT ${IS_PAUSED} AND NOT ${isRestarting}`),
    ]);
    return state;
  }

  /** Done at every catch-up, because restoring D1 brings an old permit back. */
  private async haltWrites(): Promise<void> {
    await this.workspace.db.update(writePermit).set({ halted: true }).where(eq(writePermit.halted, false));
  }

  private async readOn(): Promise<LogState> {
    const keys = await this.workspace.keys();
    const stored = this.store.state() ?? (await this.startOver(0, [], await historySize(this.workspace)));
    let state = await this.adoption.settle(stored);
    if (state.key !== keys.signer.verifierKey) return { ...state, divergence: wrongKey(state) };
    // A divergence lasts until D1 holds the signed entry again, as it does after the right restore.
    const { divergence } = state;
    const isOfSigned = divergence && divergence.index >= 0 && divergence.index < state.size;
    if (isOfSigned && (await mismatchAt(this.workspace, this.store, divergence.index))) return state;

    for (let page = 0; page < MAX_PAGES; page++) {
      // One entry is read again: if the last signed one is gone or different, D1 was rolled back.
      const rows = await readEntriesFrom(this.workspace, Math.max(state.size - 1, 0), PAGE_ROWS);
      if (rows[0] && rows[0].index < 0)
        return this.record(state, { index: rows[0].index, cause: "the entry is outside the log" });
      const isLastPage = rows.length < PAGE_ROWS;
      if (state.size > 0) {
        const last = rows.shift();
        const isIntact = last?.index === state.size - 1 && (await this.store.isSigned(last.index, last.entry));
        if (!isIntact) return this.record(state, await findRollback(this.workspace, this.store, state.size - 1));
      }
      state = await this.take(state, rows, keys);
      if (state.divergence || isLastPage) return state;
    }
    throw unavailable("The log is still catching up with the ledger.");
  }

  /** Looks at an entry that a reader found changed. */
  async suspect(index: number): Promise<Divergence | null> {
    const state = await this.catchUp();
    if (index >= (state.divergence?.index ?? state.size)) return state.divergence;
    const divergence = await mismatchAt(this.workspace, this.store, index);
    if (!divergence) return state.divergence;
    this.record(this.store.state() as LogState, divergence);
    await this.haltWrites();
    return divergence;
  }

  /** Begins an empty log under the current key. */
  async startOver(adoptedBelow: number, retiredOrigins: string[], inherited?: number): Promise<LogState> {
    const state = { ...(await emptyLog(await this.workspace.keys(), adoptedBelow, retiredOrigins)), inherited };
    this.store.startOver(state);
    return state;
  }

  private record(state: LogState, divergence: Divergence | null, growth?: Growth): LogState {
    const next = { ...state, divergence };
    const isNews = divergence?.index !== state.divergence?.index;
    if (isNews || growth) this.store.save(next, growth);
    if (isNews && divergence) logEvent("error", "log_diverged", { index: divergence.index, cause: divergence.cause });
    return next;
  }

  /** Adds rows up to the first that must not be signed. */
  private async take(state: LogState, rows: StoredEntry[], keys: Keys): Promise<LogState> {
    if (rows.length === 0) return this.record(state, null);
    const tree = TreeBuilder.resume(state.size, this.store.subtreeReader());
    const growth = new Growth();
    let cause: string | undefined;
    for (const { index, entry, mac: claimed } of rows) {
      const leaf = await leafHash(String(entry));
      if (index !== tree.size) cause = "the entry is missing";
      // A plain comparison: nobody can time it, and the first mismatch stops the log.
      else if (index >= state.adoptedBelow && claimed !== (await mac(keys, "ledger", String(entry)))) {
        cause = "the entry was not written by this service";
      } else cause = admit(this.store, growth, index, JSON.parse(entry), leaf);
      if (cause) break;
      await tree.append(leaf, growth.addSubtree);
    }
    const { size } = tree;
    const divergence = cause ? { index: size, cause } : null;
    if (size === state.size) return this.record(state, divergence);
    const checkpoint = await signCheckpoint({ size, root: await tree.root() }, keys.signer);
    return this.record({ ...state, size, checkpoint }, divergence, growth);
  }
}
