// What a commit's status should say. Anyone who sees the repository reads it, so it holds ids and no prose.

import type { ProjectRow } from "../../../schema/tables.ts";
import { asksForApproval } from "../../model/independence.ts";
import { findCommitObstacle } from "../../model/pulls/commit-verdict.ts";
import { namesRepository } from "../../model/pulls/gate.ts";
import { decidingEvent } from "../../model/pulls/state.ts";
import type { Workspace } from "../../platform/workspace.ts";
import { readPulls } from "../../pulls/events.ts";
import { findQueuedPull, type MergeGroup } from "../../pulls/merge-groups.ts";
import { countNamingTasks, findNamingTasks, judgeTasks } from "../../tasks/operations/commit-gates.ts";
import type { CommitStatus } from "./github.ts";
import { IN_DOUBT, type StatusRow } from "./outbox.ts";

/** Each task costs a call to D1. */
const MAX_TASKS = 20;
/** Keeps a description within GitHub's 140 characters. */
const ID_CHARACTERS = 40;
/** GitHub takes 1,000 statuses for a commit, and the last of them must not be a green one. */
const MAX_POSTS = 990;

export interface Verdict {
  /** Absent if there is nothing to send. */
  status?: CommitStatus;
  isFollowed: boolean;
  /** It only takes back a green status from a commit that no open pull request has as its head. */
  isWithdrawal?: boolean;
}

const searchPath = (commit: string): string => `/ui/search?query=${commit}`;

/** `policies` are those that name the repository. */
async function judgeCommit(workspace: Workspace, policies: ProjectRow[], commit: string): Promise<CommitStatus> {
  const found = await findNamingTasks(
    workspace,
    commit,
    policies.map(({ id }) => id),
    MAX_TASKS + 1,
  );
  const path = searchPath(commit);
  if (found.length > MAX_TASKS)
    return {
      state: "pending",
      description: `Over ${MAX_TASKS} tasks name this commit, which is too many to judge.`,
      path,
    };
  const gates = policies.flatMap((policy) => policy.gates);
  const obstacle = findCommitObstacle(await judgeTasks(workspace, found, gates));
  if (obstacle?.is === "unnamed")
    return { state: "pending", description: "No task of this repository's projects names this commit.", path };

  const namedBy = await countNamingTasks(workspace, commit);
  const about = (id: string, state: CommitStatus["state"], words: string): CommitStatus => ({
    state,
    description: `Task ${id.slice(0, ID_CHARACTERS)} ${words}.${namedBy > 1 ? ` Shared by ${namedBy} tasks.` : ""}`,
    path: `/ui/tasks/${encodeURIComponent(id)}`,
  });
  if (obstacle) {
    const { id, unmet } = obstacle.task;
    const fields = unmet.map(({ field }) => field).join(", ");
    return about(id, "pending", obstacle.is === "cancelled" ? "is cancelled" : `has not met: ${fields}`);
  }
  const live = found.filter(({ status }) => status !== "CANCELLED");
  const approved = live.find((task) => asksForApproval([...gates, ...task.gates]));
  if (approved) return about(approved.id, "success", "is approved");
  return about(live[0]?.id ?? "", "success", "names this commit. Green means only that: no approval is required");
}

/** A group that waited for a gate would hold up the whole queue, so it fails instead. */
async function judgeGroup(workspace: Workspace, policies: ProjectRow[], group: MergeGroup): Promise<Verdict> {
  const pull = await findQueuedPull(workspace, group);
  if (!pull) {
    const description = `Cairn has had no event of pull request #${group.number}.`;
    return { status: { state: "pending", description, path: searchPath(group.commit) }, isFollowed: true };
  }
  if (pull.state !== "open") return { isFollowed: !pull.merge };
  const status = await judgeCommit(workspace, policies, pull.head);
  return { status: status.state === "success" ? status : { ...status, state: "failure" }, isFollowed: true };
}

async function judgeHead(workspace: Workspace, policies: ProjectRow[], row: StatusRow): Promise<Verdict> {
  const { sha, repository, shown } = row;
  const pulls = (await readPulls(workspace, sha))
    .map(decidingEvent)
    .filter((pull) => pull.source === "github" && pull.head === sha)
    .filter((pull) => pull.repository.toLowerCase() === repository.toLowerCase());
  if (policies.length > 0 && pulls.some(({ state }) => state === "open"))
    return { status: await judgeCommit(workspace, policies, sha), isFollowed: true };
  // A merge group that has ended may have landed, and no task names it.
  if (row.is_ended) return { isFollowed: false };
  // A push or a reopening can make it a head again, so it must not stay green once it no longer passes.
  const mayBeGreen = shown === IN_DOUBT || (shown !== null && (JSON.parse(shown) as CommitStatus).state === "success");
  if (!mayBeGreen || pulls.some(({ merge }) => merge?.into_default)) return { isFollowed: false };
  const status = await judgeCommit(workspace, policies, sha);
  return status.state === "success" ? { isFollowed: true } : { status, isFollowed: true, isWithdrawal: true };
}

export async function judgeRow(workspace: Workspace, all: ProjectRow[], row: StatusRow): Promise<Verdict> {
  const { sha: commit, repository, queued_pull: number } = row;
  if (row.posts >= MAX_POSTS) {
    const description = "This status has changed as often as GitHub allows. Push a new commit.";
    return { status: { state: "error", description, path: searchPath(commit) }, isFollowed: false, isWithdrawal: true };
  }
  const policies = all.filter((policy) => namesRepository(policy, repository));
  if (number === null || row.is_ended) return judgeHead(workspace, policies, row);
  if (policies.length === 0 && row.shown === null) return { isFollowed: true };
  return judgeGroup(workspace, policies, { repository, commit, number });
}
