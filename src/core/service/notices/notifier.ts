import { DurableObject } from "cloudflare:workers";
import type { NoticeStatus, StatusBacklog } from "../../../schema/notices.ts";
import { LOOK_AFTER_MS } from "../../ledger/followers.ts";
import { isPaused } from "../../ledger/pause.ts";
import { pinLog } from "../../log/client.ts";
import type { Env } from "../../platform/env.ts";
import { runChore } from "../../platform/faults.ts";
import { type RpcReply, toReply } from "../../platform/rpc.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { workspaceOf } from "../../platform/workspace.ts";
import type { MergeGroup } from "../../pulls/merge-groups.ts";
import { StatusOutbox } from "../statuses/outbox.ts";
import { StatusSender } from "../statuses/sender.ts";
import { deliver } from "./delivery.ts";
import { findTaskNeeds, findTroubles, TROUBLES } from "./needs.ts";
import { Outbox } from "./outbox.ts";
import { Pace } from "./pace.ts";
import type { Target } from "./target.ts";
import { readTarget } from "./target.ts";

const ENTRIES_A_LOOK = 20_000;

/**
 * Follows the ledger and posts what it finds. One instance sends notices, and another GitHub's commit statuses.
 * All their work is in the alarm, of which only one runs at a time.
 */
export class Notifier extends DurableObject<Env> {
  private readonly outbox = new Outbox(this.ctx.storage);
  private readonly pace = new Pace(this.ctx.storage);
  private readonly statuses = new StatusOutbox(this.ctx.storage);
  private readonly statusSender = new StatusSender(this.statuses, this.pace);
  private lookAt = 0;

  /** Shows that the object starts and answers. */
  async ping(): Promise<void> {}

  /** `firstIndex` is where news begins if notices were off until now. What is older is never announced. */
  async wake(firstIndex: number): Promise<void> {
    const position = this.outbox.position();
    // The first wake-ups of several writers can arrive in any order.
    if (!position || (position.log === undefined && firstIndex < position.next))
      this.outbox.moveTo({ next: firstIndex });
    await this.lookSoon();
  }

  async wakeStatuses(): Promise<void> {
    if (!this.ctx.storage.kv.get("sends statuses")) this.ctx.storage.kv.put("sends statuses", true);
    await this.lookSoon();
  }

  noteGroup(group: MergeGroup, isEnded: boolean): Promise<RpcReply<void>> {
    this.statuses.noteGroup(group, isEnded);
    return toReply(this.wakeStatuses());
  }

  async findGroup(commit: string): Promise<RpcReply<MergeGroup | undefined>> {
    return { value: this.statuses.findGroup(commit) };
  }

  statusBacklog(): Promise<RpcReply<StatusBacklog>> {
    return toReply(this.statusSender.backlog(workspaceOf(this.env)));
  }

  async learnOrigin(origin: string): Promise<void> {
    if (this.ctx.storage.kv.get("origin") !== origin) this.ctx.storage.kv.put("origin", origin);
  }

  /** Forgets its position and its queue, so that turning notices on again replays nothing. */
  async turnOff(): Promise<void> {
    if (this.outbox.position()) await this.ctx.storage.deleteAll();
  }

  status(): Promise<RpcReply<NoticeStatus>> {
    return toReply(this.readStatus());
  }

  /** If this fails or pauses, the cron wakes it again within a minute. */
  override async alarm(): Promise<void> {
    const started = Date.now();
    const workspace = workspaceOf(this.env);
    if (this.ctx.storage.kv.get("sends statuses")) await runChore("statuses", () => this.runStatuses(workspace));
    else await runChore("notices", () => this.runNotices(workspace));
    if (this.lookAt > started) await this.setAlarmBy(this.lookAt);
  }

  private async runStatuses(workspace: Workspace): Promise<void> {
    const nextAt = await this.statusSender.step(workspace, this.origin(workspace));
    if (nextAt < Infinity) await this.setAlarmBy(nextAt);
  }

  private async runNotices(workspace: Workspace): Promise<void> {
    const target = readTarget(workspace.settings);
    if (!target || (await isPaused(workspace))) return;
    await runChore("find_notices", () => this.collect(workspace));
    await this.send(workspace, target);
    const dueAt = this.outbox.nextDueAt();
    const pause = await this.pace.pauseOf(target);
    if (dueAt !== null && pause?.cause !== "gone") await this.setAlarmBy(Math.max(dueAt, pause?.until ?? 0));
  }

  private async readStatus(): Promise<NoticeStatus> {
    const target = readTarget(workspaceOf(this.env).settings);
    const pause = target && (await this.pace.pauseOf(target));
    const { count, oldest } = this.outbox.backlog();
    const paused_until = pause?.cause === "retry_after" ? new Date(pause.until).toISOString() : null;
    return {
      state: pause?.cause === "gone" ? "gone" : paused_until ? "paused" : "on",
      backlog: count,
      oldest_at: oldest === null ? null : new Date(oldest).toISOString(),
      paused_until,
    };
  }

  private async collect(workspace: Workspace): Promise<void> {
    const log = await pinLog(workspace);
    const troubles = await findTroubles(workspace, log);
    this.outbox.keepOnly(TROUBLES, troubles);
    this.outbox.announce(troubles);

    const position = this.outbox.position();
    if (!position || log.divergence) return;
    // What a log adopted, at a restore or a restart, is old. A restart can also follow a rollback to a shorter ledger.
    const isSameLog = (position.log ?? log.origin) === log.origin;
    const from = Math.max(isSameLog ? position.next : 0, log.adoptedBelow);
    const to = Math.max(Math.min(from + ENTRIES_A_LOOK, log.size), from);
    if (to > from) this.outbox.announce(await findTaskNeeds(workspace, from, to));
    if (to !== position.next || position.log !== log.origin) this.outbox.moveTo({ next: to, log: log.origin });
    if (to < log.size) await this.setAlarmBy(Date.now());
  }

  private async send(workspace: Workspace, target: Target): Promise<void> {
    const notice = this.outbox.firstDue();
    if (!notice || (await this.pace.pauseOf(target))) return;
    const reply = await deliver(workspace, target, notice, this.origin(workspace));
    if (reply.isTaken) this.outbox.remove(notice);
    else this.outbox.postpone(notice);
    await this.pace.follow(target, reply);
  }

  private origin({ settings }: Workspace): string {
    return settings.publicOrigin() ?? this.ctx.storage.kv.get<string>("origin") ?? "";
  }

  private lookSoon(): Promise<void> {
    this.lookAt = Date.now() + LOOK_AFTER_MS;
    return this.setAlarmBy(this.lookAt);
  }

  private async setAlarmBy(time: number): Promise<void> {
    if (((await this.ctx.storage.getAlarm()) ?? Infinity) > time) await this.ctx.storage.setAlarm(time);
  }
}
