import { DurableObject } from "cloudflare:workers";
import { Committer } from "../../ledger/committer.ts";
import { internalReceipt } from "../../ledger/receipts.ts";
import type { Attempt, PlanOrRefusal, Written } from "../../ledger/write.ts";
import { refusalOf, writeAll } from "../../ledger/write.ts";
import { Failure } from "../../model/failure.ts";
import { systemPrincipal, WAITS_ACTOR } from "../../model/roles.ts";
import type { Env } from "../../platform/env.ts";
import { runChore } from "../../platform/faults.ts";
import type { RpcReply } from "../../platform/rpc.ts";
import { toReply } from "../../platform/rpc.ts";
import { type Workspace, workspaceOf } from "../../platform/workspace.ts";
import type { Changed, CommandResult, CommandWrite } from "../plans/commands.ts";
import { commandResult, planCommand } from "../plans/commands.ts";
import type { TaskWrite } from "../plans/context.ts";
import type { Head } from "../plans/heads.ts";
import { Heads } from "../plans/heads.ts";
import type { Appended, Chained, ThoughtWrite } from "../plans/thoughts.ts";
import { planAppends } from "../plans/thoughts.ts";
import type { PartWrite } from "../plans/transcript.ts";
import { PartPlanner } from "../plans/transcript.ts";
import type { OpenClaim, Writer } from "./client.ts";
import { Dispatcher } from "./dispatcher.ts";
import { OVERHEAD, TaskQueues } from "./queues.ts";

/**
 * A writer. It holds many tasks, lines up the writes of each, and lets those that are waiting share a commit.
 * That is for speed only: a second instance can exist after a deploy, so it is D1's guards that keep writes correct.
 */
export class TaskChain extends DurableObject<Env> implements Writer {
  private readonly queues = new TaskQueues();
  private readonly committer = new Committer();
  private readonly heads = new Heads();
  private readonly dispatcher = new Dispatcher();

  /** Shows that the object starts and answers. */
  async ping(): Promise<void> {}

  /** Called only on the object named "the dispatcher", which hands each claim on to its task's writer. */
  claimNext(claim: OpenClaim): Promise<RpcReply<CommandResult | undefined>> {
    return toReply(this.dispatcher.claim(workspaceOf(this.env), claim), claim.requestId);
  }

  append(append: ThoughtWrite): Promise<RpcReply<Appended>> {
    const size = append.thoughts.reduce((sum, { content }) => sum + content.length + OVERHEAD, 0);
    const written = this.queues.add(append, size, this.runAppends);
    const appended = written.then(({ index, result }) => ({ firstIndex: index as number, links: result?.links }));
    return toReply(appended, append.requestId);
  }

  change(write: CommandWrite): Promise<RpcReply<CommandResult>> {
    return toReply(this.changeAndFollowUp(write), write.requestId);
  }

  private async changeAndFollowUp(write: CommandWrite): Promise<CommandResult> {
    const workspace = workspaceOf(this.env).seenBy(write.principal);
    const written = await this.carryOut(write).catch(async (error: unknown) => {
      if (error instanceof Failure && "max_attempts" in error.fields) await this.followUp(write, "askAboutAttempts");
      throw error;
    });
    const result = await commandResult(workspace, write, written);
    if (result.task.waiting?.for !== "gates" || write.command.type === "wake") return result;
    // Any change may have met the last gate, and its caller should see the task as that leaves it.
    await this.followUp(write, "wake");
    return commandResult(workspace, write, { index: written.index });
  }

  /** What Cairn writes of its own accord. If that fails, the next claim or the cron tries again. */
  private followUp({ taskId, requestId }: TaskWrite, type: "wake" | "askAboutAttempts"): Promise<void> {
    const sender = { principal: systemPrincipal(WAITS_ACTOR), receipt: internalReceipt(), requestId };
    return runChore("follow_up", () => this.carryOut({ ...sender, taskId, command: { type, input: {} } }));
  }

  /** Each command is a group of its own, since it must be judged on the row that the last one left. */
  private carryOut(write: CommandWrite): Promise<Written<Changed>> {
    return this.queues.add(write, JSON.stringify(write.command).length + OVERHEAD, (group) =>
      this.run(group, (workspace, _only, attempt) => planCommand(workspace, this.heads, write, attempt)),
    );
  }

  /** Answers with the index of the part's entry. */
  addPart(write: PartWrite): Promise<RpcReply<number>> {
    const planner = new PartPlanner(workspaceOf(this.env), write);
    const written = this.queues.add(write, write.text.length + OVERHEAD, async (group) => {
      const results = await this.run(group, async (_workspace, _only, attempt) => [
        await planner.plan(attempt).catch(refusalOf),
      ]);
      // Still in the task's turn, so that no repeat of the part can come to rely on the object meanwhile.
      const [result] = results;
      if (result?.status === "rejected") await runChore("discard_events", () => planner.discardObject(result.reason));
      return results;
    });
    return toReply(
      written.then(({ index }) => index ?? (planner.earlierIndex as number)),
      write.requestId,
    );
  }

  private readonly runAppends = (group: ThoughtWrite[]): Promise<PromiseSettledResult<Written<Chained>>[]> =>
    this.run(group, (workspace, pending, attempt) => planAppends(workspace, this.heads, pending, attempt));

  private async run<Each extends TaskWrite, Result extends { head: Head | undefined }>(
    group: Each[],
    planAll: (workspace: Workspace, pending: Each[], attempt: Attempt) => Promise<PlanOrRefusal<Result>[]>,
  ): Promise<PromiseSettledResult<Written<Result>>[]> {
    const workspace = workspaceOf(this.env);
    const results = await writeAll(workspace, group, (...input) => planAll(workspace, ...input), this.committer.commit);
    const last = results
      .flatMap((settled) => (settled.status === "fulfilled" ? (settled.value.result ?? []) : []))
      .at(-1);
    if (last) this.heads.set((group[0] as Each).taskId, last.head);
    return results;
  }
}
