// Asks the server which tasks are behind a commit, and believes only what their proofs bear out.

import type { Trust } from "../../core/proof/checkpoint.ts";
import { DamageFound } from "../../core/proof/damage.ts";
import type { CommitTasks, PullRequest } from "../../schema/pulls.ts";
import { summariseProof, type TaskSummary } from "../audit/task-summary.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf, read, taskPath } from "../common/client.ts";
import { CliError, EXIT } from "../common/output.ts";
import { LINK_WORDS, type Via } from "../common/pulls.ts";

export function pullMergedAs({ pull_requests }: TaskSummary, commit: string): PullRequest | undefined {
  return pull_requests.find(({ merge_commit }) => merge_commit === commit);
}

function bearsOut(task: TaskSummary, via: Via, commit: string): boolean {
  if (via === "task") return task.named_commits.includes(commit);
  if (via === "transcript") return task.made_commits.includes(commit);
  return via === "merge" && pullMergedAs(task, commit) !== undefined;
}

function once<Value>(known: Map<string, Value>, key: string, make: () => Value): Value {
  if (!known.has(key)) known.set(key, make());
  return known.get(key) as Value;
}

export class ProvenTasks {
  private readonly claims = new Map<string, Promise<CommitTasks>>();
  private readonly summaries = new Map<string, Promise<TaskSummary>>();

  constructor(
    private readonly server: ServerOptions,
    private readonly trust: Trust,
  ) {}

  /** The server's word, which nothing has checked. */
  claimed(hash: string): Promise<CommitTasks> {
    return once(this.claims, hash, async () => {
      const found = await read<CommitTasks>(this.server, `/commits/${encodeURIComponent(hash)}`).catch(
        (error: Error) => {
          throw codeOf(error) === "INVALID_PARAMS" ? new CliError(EXIT.usage, error.message) : error;
        },
      );
      if (found.commit && !found.commit.startsWith(hash))
        throw new DamageFound(`the server was asked about commit ${hash}, and answered about ${found.commit}`);
      return found;
    });
  }

  /** `commit` is a whole hash. */
  async behind(commit: string): Promise<{ task: TaskSummary; via: Via }[]> {
    const proven = [];
    for (const { id, via } of (await this.claimed(commit)).tasks) {
      const task = await this.summary(id);
      if (!bearsOut(task, via, commit))
        throw new DamageFound(
          `the server says of ${commit} that task ${id} ${LINK_WORDS[via]}, and its proof does not show that`,
        );
      proven.push({ task, via });
    }
    return proven;
  }

  /** The other tasks that name its commit now, as far as the token may see them. */
  async sharingWith({ id, commit }: TaskSummary): Promise<string[]> {
    const linked = commit === null ? [] : await this.behind(commit);
    return linked.flatMap(({ task }) => (task.id !== id && task.commit === commit && !task.deleted ? task.id : []));
  }

  private summary(id: string): Promise<TaskSummary> {
    const { server, trust } = this;
    const witnessed = "quorum" in trust && trust.quorum !== null ? true : undefined;
    return once(this.summaries, id, async () =>
      summariseProof(id, await read(server, `${taskPath(id)}/proof`, { witnessed }), trust),
    );
  }
}
