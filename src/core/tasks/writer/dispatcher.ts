// Hands each claim without an id a different ready task, so that a crowd does not race for the best few.
// It is only for speed: each claim is judged again by its task's writer, and guarded in D1.

import { sql } from "drizzle-orm";
import { Failure, unavailable } from "../../model/failure.ts";
import { Batcher } from "../../platform/batcher.ts";
import { among, selectAll } from "../../platform/database.ts";
import { fulfilled } from "../../platform/settled.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { CommandResult } from "../plans/commands.ts";
import { IS_READINESS_BUILT, refreshExpired, refreshWhere } from "../readiness/readiness.ts";
import { rebuildReadiness } from "../readiness/rebuild.ts";
import type { Candidate } from "../reading/backlog.ts";
import { selectCandidates } from "../reading/backlog.ts";
import type { OpenClaim } from "./client.ts";
import { changeTask } from "./client.ts";

const MAX_CLAIMERS = 2000;
const MAX_FILTERS_A_READ = 20;
const MAX_LOSSES = 50;
const LOST_THE_RACE = ["ERR_CLAIMED", "ERR_INVALID_TRANSITION", "ERR_NOT_FOUND"];

interface Claimer {
  workspace: Workspace;
  claim: OpenClaim;
}

/** A task to try, that none is ready, or when to ask again: all that are ready are being claimed, which may yet fail. */
type Offer = { taskId: string } | { askAgain: Promise<void> } | undefined;

/** Claimers with the same filters share one list of candidates. */
function groupByFilters(claimers: Claimer[]): Claimer[][] {
  return [...Map.groupBy(claimers, ({ claim }) => JSON.stringify(claim.input.wanted)).values()];
}

export class Dispatcher {
  /** The tasks that are being claimed. */
  private readonly offered = new Set<string>();
  private nextOfferEnd = Promise.withResolvers<void>();
  /** Tasks that looked ready, and whose writer said otherwise. */
  private readonly refusedTasks = new Set<string>();
  private count = 0;
  private readonly claimers = new Batcher<Claimer, Offer>({
    pick: (waiting) => groupByFilters(waiting).slice(0, MAX_FILTERS_A_READ).flat(),
    run: async (batch) => (await this.assignTasks(batch)).map(fulfilled),
  });

  async claim(workspace: Workspace, claim: OpenClaim): Promise<CommandResult | undefined> {
    if (this.count >= MAX_CLAIMERS) throw unavailable("Too many claims are waiting.");
    this.count++;
    try {
      for (let losses = 0; losses < MAX_LOSSES; ) {
        const offer = await this.claimers.add({ workspace, claim });
        if (!offer) return undefined;
        const result = "taskId" in offer ? await this.tryTask(workspace, claim, offer.taskId) : await offer.askAgain;
        if (result) return result;
        if ("taskId" in offer) losses++;
      }
      throw unavailable("The tasks that looked ready were claimed by other agents, or had used up their attempts.");
    } finally {
      this.count--;
    }
  }

  private async assignTasks(batch: Claimer[]): Promise<Offer[]> {
    const [groups, { workspace }] = [groupByFilters(batch), batch[0] as Claimer];
    // A claim that ends during the read may or may not show in it.
    const taken = new Set(this.offered);
    const askAgain = this.nextOfferEnd.promise;
    const limit = taken.size + batch.length;
    const lists = await this.read(workspace, groups, limit);
    return groups.flatMap((group, position) =>
      group.map(({ claim: { principal } }): Offer => {
        const candidates = lists[position] ?? [];
        const open = candidates.filter(({ reserved_for }) => (reserved_for ?? principal.actor) === principal.actor);
        const free = open.find(({ id }) => !taken.has(id));
        if (!free)
          return open.length === 0 && candidates.length < limit
            ? undefined
            : { askAgain: this.offered.size > 0 ? askAgain : Promise.resolve() };
        taken.add(free.id);
        this.offered.add(free.id);
        return { taskId: free.id };
      }),
    );
  }

  private async read(workspace: Workspace, groups: Claimer[][], limit: number): Promise<Candidate[][]> {
    const refusedTasks = [...this.refusedTasks];
    this.refusedTasks.clear();
    const readOnce = (): Promise<[unknown[], { is_built: number }[], ...Candidate[][]]> => {
      const now = new Date().toISOString();
      const lists = groups.map((group) => {
        const actors = new Set(group.map(({ claim }) => claim.principal.actor));
        return selectCandidates((group[0] as Claimer).claim.input.wanted, [...actors], limit, now);
      });
      const refresh =
        refusedTasks.length > 0
          ? refreshWhere(sql`recheck_at <= ${now} OR ${among(sql`id`, refusedTasks)}`, now)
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

  /** Undefined if the task was not to be had after all. */
  private async tryTask(
    workspace: Workspace,
    { input, ...write }: OpenClaim,
    taskId: string,
  ): Promise<CommandResult | undefined> {
    try {
      return await changeTask({ workspace, ...write }, taskId, { type: "claim", input });
    } catch (error) {
      if (!(error instanceof Failure && LOST_THE_RACE.includes(error.code))) throw error;
      this.refusedTasks.add(taskId);
      return undefined;
    } finally {
      this.offered.delete(taskId);
      this.nextOfferEnd.resolve();
      this.nextOfferEnd = Promise.withResolvers();
    }
  }
}
