import { DurableObject } from "cloudflare:workers";
import type { Env } from "../env.ts";
import { unavailable } from "../errors.ts";
import { type Outcome, outcomeOf } from "../rpc.ts";
import { type Append, type Appended, appendGroup, type PendingAppend } from "../trail/append.ts";
import { type Command, type CommandResult, runCommand, type TaskWrite } from "./commands.ts";
import type { Head } from "./head.ts";

// Sizes count UTF-16 units of text, plus a fixed amount for each record or command.
const OVERHEAD = 1000;
const MAX_GROUP_SIZE = 2_000_000;
const MAX_QUEUE_SIZE = 12_000_000;
const MAX_QUEUE_LENGTH = 1000;
// While writers compete, a moment's wait lets more of them share a commit. A lone writer never waits.
const GATHER_MS = 1;

type Job = { size: number } & ({ append: PendingAppend } | { run: () => Promise<void> });

/**
 * One per task. It lines up the task's writes and commits waiting thoughts together, which is for speed only:
 * a second instance can exist after a deploy, so D1's guards have the last word. It stores nothing itself.
 */
export class TaskChain extends DurableObject<Env> {
  private readonly queue: Job[] = [];
  private queuedSize = 0;
  private draining = false;
  private contended = false;
  private head: Head | undefined;

  append(append: Append): Promise<Outcome<Appended>> {
    const size = append.thoughts.reduce((sum, { content }) => sum + content.length + OVERHEAD, 0);
    const done = new Promise<Appended>((resolve, reject) =>
      this.enqueue({ size, append: { ...append, resolve, reject } }),
    );
    return outcomeOf(done, append.requestId);
  }

  change(write: TaskWrite, command: Command): Promise<Outcome<CommandResult>> {
    const done = new Promise<CommandResult>((resolve, reject) => {
      const run = async (): Promise<void> => {
        this.head = undefined;
        await runCommand(this.env, write, command).then(({ head, ...result }) => {
          this.head = head;
          resolve(result);
        }, reject);
      };
      this.enqueue({ size: JSON.stringify(command).length + OVERHEAD, run });
    });
    return outcomeOf(done, write.requestId);
  }

  private enqueue(job: Job): void {
    if (this.queue.length >= MAX_QUEUE_LENGTH || this.queuedSize + job.size > MAX_QUEUE_SIZE) {
      throw unavailable("Too many writes are waiting on this task.");
    }
    this.queue.push(job);
    this.queuedSize += job.size;
    if (!this.draining) this.ctx.waitUntil(this.drain());
  }

  /** Never rejects: each job reports to its own caller. */
  private async drain(): Promise<void> {
    this.draining = true;
    for (let job = this.queue[0]; job; job = this.queue[0]) {
      if ("run" in job) {
        this.dequeue(job);
        await job.run();
      } else {
        if (this.contended) await scheduler.wait(GATHER_MS);
        const group = this.takeAppends();
        this.head = await appendGroup(this.env, this.head, group);
        this.contended = group.length > 1 || this.queue.length > 0;
      }
    }
    this.draining = false;
  }

  private takeAppends(): PendingAppend[] {
    const group: PendingAppend[] = [];
    for (let size = 0, job = this.queue[0]; job && "append" in job; job = this.queue[0]) {
      size += job.size;
      if (size > MAX_GROUP_SIZE && group.length > 0) break;
      this.dequeue(job);
      group.push(job.append);
    }
    return group;
  }

  private dequeue(first: Job): void {
    this.queue.shift();
    this.queuedSize -= first.size;
  }
}
