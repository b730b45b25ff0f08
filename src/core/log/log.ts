import { DurableObject } from "cloudflare:workers";
import { base64 } from "@scure/base";
import type { WitnessStatus } from "../../schema/witnesses.ts";
import { LOOK_AFTER_MS } from "../ledger/followers.ts";
import type { Permit } from "../ledger/permit.ts";
import { unavailable } from "../model/failure.ts";
import type { Env } from "../platform/env.ts";
import { runChore } from "../platform/faults.ts";
import type { RpcReply } from "../platform/rpc.ts";
import { toReply } from "../platform/rpc.ts";
import { Serial } from "../platform/serial.ts";
import { workspaceOf } from "../platform/workspace.ts";
import { HASH_BYTES } from "../proof/hash.ts";
import { proveConsistency, proveInclusion } from "../proof/merkle.ts";
import type { Adopted, OldCheckpoint } from "./adoption.ts";
import type { AuditChange, AuditNotes, KeptVerification } from "./audit-notes.ts";
import { describeDivergence } from "./divergence.ts";
import { Follower } from "./follower.ts";
import { spentOrigins } from "./origins.ts";
import { type Bookmark, hashSessionPage, type SessionPage } from "./session-pages.ts";
import { type Divergence, type LogState, LogStore, type SignedHead, type TaskSpan, type Upkeep } from "./store.ts";
import { Witnessing } from "./witnessing.ts";

export interface LogView extends LogState {
  /** Entries that were waiting when the question came. */
  lag: number;
  task?: TaskSpan;
  audit: AuditNotes;
}

/** The workspace's one Merkle tree over the ledger, which signs checkpoints and has them cosigned. No write waits for it. */
export class Log extends DurableObject<Env> {
  private readonly store = new LogStore(this.ctx.storage);
  private readonly witnessing = new Witnessing(() => workspaceOf(this.env).settings, this.store);
  private readonly serial = new Serial();
  private nextCatchUp: Promise<LogState> | undefined;
  private lookAt = 0;

  /** Shows that the object starts and answers. */
  async ping(): Promise<void> {}

  async wake(): Promise<void> {
    this.lookAt = Date.now() + LOOK_AFTER_MS;
    await this.setAlarmBy(this.lookAt);
  }

  override async alarm(): Promise<void> {
    const started = Date.now();
    const outcome = await toReply(this.catchUp());
    if ("failure" in outcome) return this.ctx.storage.setAlarm(Date.now() + 5 * LOOK_AFTER_MS);
    if (this.lookAt > started) await this.ctx.storage.setAlarm(this.lookAt);
    await runChore("offer_checkpoint", async () => {
      const nextOfferAt = await this.witnessing.offerIfDue(outcome.value);
      if (nextOfferAt !== undefined) await this.setAlarmBy(nextOfferAt);
    });
  }

  /** Catches up, so the view covers every write acknowledged before the call. */
  async pin(taskId?: string): Promise<RpcReply<LogView>> {
    // The cron pins every minute, so a witness that was added to an idle log gets its offer too.
    if (workspaceOf(this.env).settings.witnessPolicy()) await this.wake();
    const sizeBefore = this.store.state()?.size ?? 0;
    const view = (state: LogState): LogView => ({
      ...state,
      lag: Math.max(state.size - sizeBefore, 0),
      audit: this.store.auditNotes(),
    });
    if (taskId === undefined) return toReply(this.catchUp().then(view));
    // Read with no other work in between, so that the task's span and the size belong together.
    return toReply(
      this.serially(async (follower) => ({ ...view(await follower.catchUp()), task: this.store.task(taskId) })),
    );
  }

  permit(): Promise<RpcReply<Permit>> {
    const renewed = this.serially((follower) => follower.renewPermit());
    return toReply(
      renewed.then(({ key, divergence }) => ({
        key,
        objection: divergence ? describeDivergence(divergence) : undefined,
        isWrongKey: divergence?.isWrongKey,
      })),
    );
  }

  /** Keeps what verification has found. It is here because whoever damaged D1 could erase it there. */
  async noteAudit(change: AuditChange): Promise<RpcReply<AuditNotes>> {
    return { value: this.store.noteAudit(change) };
  }

  async keptVerification(): Promise<RpcReply<KeptVerification | undefined>> {
    return { value: this.store.keptVerification() };
  }

  async keepVerification(kept: KeptVerification): Promise<RpcReply<null>> {
    this.store.keepVerification(kept);
    return { value: null };
  }

  async lastUpkeep(): Promise<RpcReply<Upkeep | undefined>> {
    return { value: this.store.upkeep() };
  }

  /** Gives the number of runs before this one that did not finish. A run is counted first, since a killed one can note nothing. */
  async beginUpkeep(): Promise<RpcReply<number>> {
    const unfinished = this.store.upkeep()?.unfinished ?? 0;
    this.store.keepUpkeep({ at: new Date().toISOString(), unfinished: unfinished + 1 });
    return { value: unfinished };
  }

  async endUpkeep(): Promise<RpcReply<null>> {
    this.store.keepUpkeep({ at: new Date().toISOString(), unfinished: 0 });
    return { value: null };
  }

  /** The leaf hashes at `indexes`, end to end. */
  async leaves(indexes: number[]): Promise<RpcReply<Uint8Array>> {
    const read = this.store.subtreeReader();
    const value = new Uint8Array(indexes.length * HASH_BYTES);
    for (const [slot, position] of indexes.entries()) value.set(read({ level: 0, position }), slot * HASH_BYTES);
    return { value };
  }

  /** Whether each entry is the signed one at its index. */
  holds(lines: { index: number; entry: string }[]): Promise<RpcReply<boolean[]>> {
    return toReply(
      this.serially(async (follower) => {
        const size = this.store.state()?.size ?? 0;
        if (lines.some(({ index }) => index >= size)) await follower.catchUp();
        return Promise.all(lines.map(({ index, entry }) => this.store.isSigned(index, entry)));
      }),
    );
  }

  /** Proves each entry that is the signed one. Null stands for one that is not. `size` picks an earlier tree. */
  prove(
    lines: { index: number; entry: string }[],
    size?: number,
  ): Promise<RpcReply<{ state: LogState; paths: (string[] | null)[] }>> {
    return toReply(
      this.serially(async (follower) => {
        const state = await follower.catchUp();
        const read = this.store.subtreeReader();
        const treeSize = Math.min(size ?? state.size, state.size);
        const paths = lines.map(async ({ index, entry }) =>
          index < treeSize && (await this.store.isSigned(index, entry))
            ? (await proveInclusion(index, treeSize, read)).map(base64.encode)
            : null,
        );
        return { state, paths: await Promise.all(paths) };
      }),
    );
  }

  /** A checkpoint of at least `size` entries that a quorum cosigned. Waiting for witnesses does not hold up other calls. */
  witnessed(size: number): Promise<RpcReply<SignedHead>> {
    return toReply(this.catchUp().then((state) => this.witnessing.cover(state.key, Math.min(size, state.size))));
  }

  /** Each witness's last cosignature and last outcome, from storage alone. */
  witnesses(): Promise<RpcReply<WitnessStatus[]>> {
    return toReply(this.witnessing.statuses());
  }

  /** Needs 0 < from <= to <= the log's size. */
  consistency(from: number, to: number): Promise<RpcReply<string[]>> {
    return toReply(proveConsistency(from, to, this.store.subtreeReader()).then((path) => path.map(base64.encode)));
  }

  /** It reads only D1, so it need not wait for other work on the tree. */
  hashSessions(ids: string[], after: Bookmark): Promise<RpcReply<SessionPage>> {
    return toReply(hashSessionPage(workspaceOf(this.env), ids, after));
  }

  async tasksAround(firstIndex: number, lastIndex: number, limit: number): Promise<RpcReply<TaskSpan[]>> {
    return { value: this.store.tasksAround(firstIndex, lastIndex, limit) };
  }

  suspect(index: number): Promise<RpcReply<Divergence | null>> {
    return toReply(this.serially((follower) => follower.suspect(index)));
  }

  /** One step in taking over a restored ledger. Safe to repeat. */
  adopt(old: OldCheckpoint, key: string): Promise<RpcReply<Adopted>> {
    return toReply(this.serially((follower) => follower.adoption.step(old, key)));
  }

  /** Starts the log named `origin`, which adopts the ledger below its `log.restarted` entry. Safe to repeat. */
  restart(origin: string, restartIndex: number): Promise<RpcReply<LogState>> {
    return toReply(
      this.serially(async (follower) => {
        const old = await follower.catchUp();
        const isDone = old.origin === origin && (old.size > 0 || old.adoptedBelow >= restartIndex);
        if (isDone || old.retiredOrigins.includes(origin)) return old;
        // Just after a deploy this object can still hold the old key, which must never sign another tree.
        if ((await workspaceOf(this.env).keys()).signer.name !== origin)
          throw unavailable("The log does not have the new key yet.");
        await follower.startOver(restartIndex, spentOrigins(old));
        await this.wake();
        return follower.catchUp();
      }),
    );
  }

  /** Catching up and offering share the object's one alarm, so the earlier time wins. */
  private async setAlarmBy(time: number): Promise<void> {
    if (((await this.ctx.storage.getAlarm()) ?? Infinity) > time) await this.ctx.storage.setAlarm(time);
  }

  /** All that changes the tree goes through here. */
  private serially<T>(work: (follower: Follower) => Promise<T>): Promise<T> {
    return this.serial.run(() => work(new Follower(workspaceOf(this.env), this.store)));
  }

  /** Callers share a catch-up that has not begun. One that has might miss their write. */
  private catchUp(): Promise<LogState> {
    this.nextCatchUp ??= this.serially((follower) => {
      this.nextCatchUp = undefined;
      return follower.catchUp();
    });
    return this.nextCatchUp;
  }
}
