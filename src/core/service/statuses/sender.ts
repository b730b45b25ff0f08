// Keeps the `cairn` status on GitHub in step with the ledger.

import type { StatusBacklog } from "../../../schema/notices.ts";
import type { ProjectRow } from "../../../schema/tables.ts";
import { isPaused } from "../../ledger/pause.ts";
import { pinLog } from "../../log/client.ts";
import { toFailure } from "../../platform/faults.ts";
import { logEvent } from "../../platform/logging.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readRepositoryPolicies } from "../../projects/policies.ts";
import { retryTime } from "../notices/outbox.ts";
import type { Pace } from "../notices/pace.ts";
import { noteChanges } from "./changes.ts";
import { type Github, postStatus, readGithub } from "./github.ts";
import { IN_DOUBT, type StatusOutbox, type StatusRow } from "./outbox.ts";
import { judgeRow } from "./verdict.ts";

/** Keeps one alarm within D1's limit on queries. */
const JUDGED_A_STEP = 5;
/** About a day's tries. The repository may be gone, and no pull request waits for this status. */
const WITHDRAWAL_TRIES = 30;
const NOT_QUEUED = { wanted: null, found_at: null, due_at: null, failures: 0, cause: null };

export class StatusSender {
  constructor(
    private readonly outbox: StatusOutbox,
    private readonly pace: Pace,
  ) {}

  /** Catches up with the ledger and posts at most one status. Returns when there is more to do, or Infinity. */
  async step(workspace: Workspace, origin: string): Promise<number> {
    const github = readGithub(workspace.settings);
    if (!github || (await isPaused(workspace))) return Infinity;
    const log = await pinLog(workspace);
    if (log.divergence) return Infinity;
    const policies = await readRepositoryPolicies(workspace);
    await noteChanges(workspace, this.outbox, policies, log);
    for (const row of this.outbox.stale(JUDGED_A_STEP))
      await this.judge(workspace, policies, row).catch((error: unknown) =>
        this.postpone(row, toFailure(error).message),
      );
    const due = this.outbox.firstDue();
    if (due && !(await this.pace.pauseOf(github))) await this.send(github, due, origin);
    const { judgeAt, dueAt } = this.outbox.nextTimes();
    return Math.min(judgeAt, Math.max(dueAt, (await this.pace.pauseOf(github))?.until ?? 0));
  }

  async backlog({ settings }: Workspace): Promise<StatusBacklog> {
    const pause = await this.pace.pauseOf({ url: settings.githubApiUrl() });
    const paused_until = pause?.cause === "retry_after" ? new Date(pause.until).toISOString() : null;
    const { count, oldest, failing } = this.outbox.backlog();
    return {
      state: paused_until ? "paused" : "on",
      backlog: count,
      oldest_at: oldest === null ? null : new Date(oldest).toISOString(),
      paused_until,
      failures: failing.map(({ repository, sha, cause }) => ({ repository, commit: sha, cause: String(cause) })),
    };
  }

  private async judge(workspace: Workspace, policies: ProjectRow[], row: StatusRow): Promise<void> {
    const { status, isFollowed, isWithdrawal } = await judgeRow(workspace, policies, row);
    const wanted = status ? JSON.stringify(status) : row.shown;
    const judged = { judge_at: null, is_followed: Number(isFollowed) };
    const now = Date.now();
    if (wanted === row.shown) this.outbox.update(row, { ...judged, ...NOT_QUEUED });
    else if (wanted !== row.wanted)
      this.outbox.update(row, { ...judged, wanted, found_at: row.found_at ?? now, due_at: now, failures: 0 });
    else if (isWithdrawal && row.failures >= WITHDRAWAL_TRIES)
      this.outbox.update(row, { ...judged, ...NOT_QUEUED, is_followed: 0 });
    else this.outbox.update(row, judged);
  }

  private async send(github: Github, row: StatusRow, origin: string): Promise<void> {
    // Noted first, in case the object is reset while the post is under way.
    this.outbox.update(row, { shown: IN_DOUBT, posts: row.posts + 1 });
    const reply = await postStatus(github, row, JSON.parse(String(row.wanted)), origin);
    if (reply.isTaken) this.outbox.update(row, { ...NOT_QUEUED, shown: row.wanted });
    else {
      if (reply.isRefused) this.outbox.update(row, { shown: row.shown, posts: row.posts });
      this.postpone(row, String(reply.cause));
    }
    await this.pace.follow(github, {
      ...reply,
      retryAfterMs: Math.max(reply.retryAfterMs ?? 0, this.outbox.countPost()),
    });
  }

  /** The commit is judged again before the next try. */
  private postpone(row: StatusRow, cause: string): void {
    const { repository, sha, failures, found_at } = row;
    logEvent("error", "status_failed", { repository, commit: sha, failures, cause });
    const at = retryTime(failures);
    this.outbox.update(row, {
      judge_at: at,
      due_at: at,
      found_at: found_at ?? Date.now(),
      failures: failures + 1,
      cause,
    });
  }
}
