// Hands each claim without an id a different ready task, so that a crowd does not race for the best few.
// It is only for speed: each claim is judged again by its task's writer, and guarded in D1.

import { sql } from "drizzle-orm";
import { Failure, unavailable } from "../../model/failure.ts";
import { among, selectAll } from "../../platform/database.ts";
import { Serial } from "../../platform/serial.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { Candidate, Wanted } from "../backlog.ts";
import { selectCandidates } from "../backlog.ts";
import type { CommandResult } from "../commands.ts";
import type { TaskWrite } from "../context.ts";
import type { ClaimCommand } from "../lease.ts";
import { IS_READINESS_BUILT, refreshExpired, refreshWhere } from "../readiness.ts";
import { rebuildReadiness } from "../readiness-rebuild.ts";
import { changeTask } from "./client.ts";

const MAX_CLAIMERS = 2000;
const MAX_FILTERS_A_READ = 20;
const MAX_LOSSES = 50;
const LOST_THE_RACE = ["ERR_CLAIMED", "ERR_INVALID_TRANSITION", "ERR_NOT_FOUND"];

export interface OpenClaim extends Omit<TaskWrite, "taskId"> {
  input: ClaimCommand & { wanted: Wanted };
}

interface Claimer {
  claim: OpenClaim;
  losses: number;
  /** Undefined when no task is ready. */
  resolve(result: CommandResult | undefined): void;
  reject(error: unknown): void;
}

export class Dispatcher {
  private queued: Claimer[] = [];
  /** Claimers who found only tasks that are being claimed. One of those claims may yet fail. */
  private deferred: Claimer[] = [];
  private readonly offered = new Set<string>();
  /** Tasks that looked ready, and whose writer said otherwise. */
  private readonly doubted = new Set<string>();
  private count = 0;
  private readonly turns = new Serial();

  async claim(workspace: Workspace, claim: OpenClaim): Promise<CommandResult | undefined> {
    if (this.count >= MAX_CLAIMERS) throw unavailable("Too many claims are waiting.");
    this.count++;
    try {
      return await new Promise((resolve, reject) => this.enqueue(workspace, [{ claim, losses: 0, resolve, reject }]));
    } finally {
      this.count--;
    }
  }

  /** A turn serves only until its own claimers are served. One loop for all would use up the D1 calls of one invocation. */
  private enqueue(workspace: Workspace, claimers: Claimer[]): void {
    this.queued.push(...claimers);
    void this.turns.run(() => this.serveUntil(workspace, claimers));
  }

  private async serveUntil(workspace: Workspace, claimers: Claimer[]): Promise<void> {
    while (claimers.some((claimer) => this.queued.includes(claimer))) {
      const groups = [...Map.groupBy(this.queued, ({ claim }) => JSON.stringify(claim.input.wanted)).values()];
      const round = groups.splice(0, MAX_FILTERS_A_READ);
      this.queued = groups.flat();
      await this.serve(workspace, round).catch((error: unknown) => {
        for (const { reject } of round.flat()) reject(error);
      });
    }
  }

  private async serve(workspace: Workspace, groups: Claimer[][]): Promise<void> {
    // A claim that ends during the read may or may not show in it.
    const taken = new Set(this.offered);
    const limit = taken.size + groups.flat().length;
    const lists = await this.read(workspace, groups, limit);
    for (const [position, group] of groups.entries()) {
      const candidates = lists[position] ?? [];
      for (const claimer of group) {
        const { actor } = claimer.claim.principal;
        const open = candidates.filter(({ reserved_for }) => (reserved_for ?? actor) === actor);
        const free = open.find(({ id }) => !taken.has(id));
        if (free) {
          taken.add(free.id);
          void this.offer(workspace, claimer, free.id);
        } else if (open.length === 0 && candidates.length < limit) {
          claimer.resolve(undefined);
        } else if (this.offered.size > 0) {
          this.deferred.push(claimer);
        } else {
          // The claims that stood in its way ended during the read, so the next read shows how they went.
          this.enqueue(workspace, [claimer]);
        }
      }
    }
  }

  private async read(workspace: Workspace, groups: Claimer[][], limit: number): Promise<Candidate[][]> {
    const doubted = [...this.doubted];
    this.doubted.clear();
    const readOnce = (): Promise<[unknown[], { is_built: number }[], ...Candidate[][]]> => {
      const now = new Date().toISOString();
      const lists = groups.map((group) => {
        const actors = new Set(group.map(({ claim }) => claim.principal.actor));
        return selectCandidates((group[0] as Claimer).claim.input.wanted, [...actors], limit, now);
      });
      const refresh =
        doubted.length > 0
          ? refreshWhere(sql`recheck_at <= ${now} OR ${among(sql`id`, doubted)}`, now)
          : refreshExpired(now);
      return selectAll<[unknown, { is_built: number }, ...Candidate[]]>(workspace, [
        refresh,
        sql`SELECT ${IS_READINESS_BUILT} AS is_built`,
        ...lists,
      ]);
    };
    const [, [state], ...lists] = await readOnce();
    if (state?.is_built) return lists;
    if (!(await rebuildReadiness(workspace))) throw unavailable("Cairn is still working out which tasks are ready.");
    const [, , ...rebuilt] = await readOnce();
    return rebuilt;
  }

  private async offer(workspace: Workspace, claimer: Claimer, taskId: string): Promise<void> {
    const { input, ...write } = claimer.claim;
    const again: Claimer[] = [];
    this.offered.add(taskId);
    try {
      claimer.resolve(await changeTask({ workspace, ...write }, taskId, { type: "claim", input }));
    } catch (error) {
      if (!(error instanceof Failure && LOST_THE_RACE.includes(error.code))) claimer.reject(error);
      else if (++claimer.losses === MAX_LOSSES)
        claimer.reject(unavailable("Other agents kept claiming the ready tasks first."));
      else {
        this.doubted.add(taskId);
        again.push(claimer);
      }
    }
    this.offered.delete(taskId);
    this.enqueue(workspace, [...again, ...this.deferred.splice(0)]);
  }
}
