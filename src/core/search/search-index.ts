import { DurableObject } from "cloudflare:workers";
import { Failure } from "../model/failure.ts";
import type { Env } from "../platform/env.ts";
import { messageOf, runChore } from "../platform/faults.ts";
import { logEvent } from "../platform/logging.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { toReply } from "../platform/rpc.ts";
import { Serial } from "../platform/serial.ts";
import { workspaceOf } from "../platform/workspace.ts";
import { compareWithLedger, indexNextPage } from "./indexer.ts";
import type { Hit, Question } from "./ranking.ts";
import { Ranking } from "./ranking.ts";
import { SearchStore } from "./store.ts";

const MAX_PAGES_A_CALL = 25;
const QUERIES_A_PAGE = 4;
/** Between the steps of a long build or sweep, which leaves D1 to the writers. */
const PAUSE_MS = 500;
const BROKEN = /SQLITE_(CORRUPT|CONSTRAINT)|no such table|vtable|fts5: (corrupt|missing)/;
const FULL = /SQLITE_FULL/;

export interface Found {
  hits: Hit[];
  /** How many of the ledger's entries were searched, and how many it had when the question came. */
  indexed: number;
  total: number;
}

/** D1's errors name SQLite's codes too, and say nothing about the index. */
function isOwnFault(error: unknown, pattern: RegExp): boolean {
  return !(error instanceof Failure) && !messageOf(error).startsWith("D1_") && pattern.test(messageOf(error));
}

/** The full-text index. It has an object of its own because D1 cannot export a database that has an FTS5 table. */
export class SearchIndex extends DurableObject<Env> {
  private readonly store = new SearchStore(this.ctx.storage);
  /** All that touches the tables goes through it. */
  private readonly serial = new Serial();

  /** Shows that the object starts and answers. */
  async ping(): Promise<void> {}

  /** Catches up first, so the hits cover every write acknowledged before the call, unless `indexed` says otherwise. */
  search(question: Question): Promise<RpcReply<Found>> {
    const found = this.rebuildingIfBroken(async () => {
      const total = await this.catchUp();
      return this.serial.run(async () => {
        const indexed = this.indexed();
        const hits = indexed > 0 ? new Ranking(this.ctx.storage.sql, question).hits(indexed) : [];
        return { hits, indexed, total };
      });
    });
    return toReply(found);
  }

  follow(): Promise<RpcReply<number>> {
    return toReply(this.maintain());
  }

  /** Queued, so that a page that was read before the redaction is stored before this, not after it. */
  erase(index: number): Promise<RpcReply<void>> {
    const erased = this.serial.run(async () => {
      try {
        if (!this.store.progress()) return await this.store.discard();
        this.store.erase(index);
      } catch (error) {
        // A broken or full index may never get to read the redaction. Any other will, and erases the words then.
        if (!isOwnFault(error, BROKEN) && !isOwnFault(error, FULL)) throw error;
        return this.discardBroken();
      }
      await this.sweep();
    });
    return toReply(erased);
  }

  override async alarm(): Promise<void> {
    await runChore("build_search_index", () => this.maintain());
  }

  private async maintain(): Promise<number> {
    const total = await this.rebuildingIfBroken(() => this.catchUp());
    await this.serial.run(() => this.sweep());
    return total;
  }

  /** The alarm takes the next step. After a failure the cron does, and the index goes on answering. */
  private async sweep(): Promise<void> {
    await runChore("sweep_search_index", async () => {
      if (this.store.progress() && this.store.sweep()) await this.ctx.storage.setAlarm(Date.now() + PAUSE_MS);
    });
  }

  private indexed(): number {
    return this.store.progress()?.size ?? 0;
  }

  /** Gives the ledger's size. What one call cannot index is left to the alarm. */
  private async catchUp(): Promise<number> {
    const workspace = workspaceOf(this.env);
    const total = await this.serial.run(() => compareWithLedger(workspace, this.store));
    const pages = Math.min(Math.ceil(workspace.settings.queryBudget() / QUERIES_A_PAGE), MAX_PAGES_A_CALL);
    try {
      for (let page = 0; page < pages && this.indexed() < total; page++)
        await this.serial.run(() => indexNextPage(workspace, this.store, total));
      if (this.indexed() < total) await this.ctx.storage.setAlarm(Date.now() + PAUSE_MS);
    } catch (error) {
      // A full index still answers from what it has.
      if (!isOwnFault(error, FULL)) throw error;
      logEvent("error", "search_index_full", { indexed: this.indexed(), total });
    }
    return total;
  }

  /** If the index's own tables fail, throws them away and tries once more. */
  private async rebuildingIfBroken<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!isOwnFault(error, BROKEN)) throw error;
      await this.serial.run(() => this.discardBroken());
      return work();
    }
  }

  private async discardBroken(): Promise<void> {
    logEvent("error", "search_index_discarded", {});
    await this.store.discard();
  }
}
