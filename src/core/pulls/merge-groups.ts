// GitHub's merge queue makes a commit for each pull request in it, on top of those ahead. Such a group is no part
// of history, so the object that sends statuses keeps it, and the ledger does not.

import { githubMergeGroup, QUEUE_BRANCH } from "../../schema/webhooks.ts";
import { readLinesOfPull } from "../history/commits.ts";
import { statusObject } from "../ledger/followers.ts";
import { pullName } from "../model/pulls/event.ts";
import { decidingEvent } from "../model/pulls/state.ts";
import { parseInput } from "../operation/input.ts";
import { callObject, type RpcReply } from "../platform/rpc.ts";
import type { Workspace } from "../platform/workspace.ts";
import { type StoredPullEvent, toPullEvent } from "./events.ts";

export interface MergeGroup {
  repository: string;
  commit: string;
  /** Of the pull request that it adds. */
  number: number;
}

interface GroupKeeper {
  noteGroup(group: MergeGroup, isEnded: boolean): Promise<RpcReply<void>>;
  findGroup(commit: string): Promise<RpcReply<MergeGroup | undefined>>;
}

export async function storeMergeGroup(workspace: Workspace, payload: unknown): Promise<MergeGroup> {
  const { action, repository, merge_group } = parseInput(githubMergeGroup, payload);
  const number = Number(QUEUE_BRANCH.exec(merge_group.head_ref)?.[1]);
  const group = { repository: repository.full_name, commit: merge_group.head_sha, number };
  await callObject(() => statusObject<GroupKeeper>(workspace).noteGroup(group, action === "destroyed"));
  return group;
}

export function findMergeGroup(workspace: Workspace, commit: string): Promise<MergeGroup | undefined> {
  return callObject(() => statusObject<GroupKeeper>(workspace).findGroup(commit));
}

/** The state of the group's pull request, if any event of it has come. */
export async function findQueuedPull(workspace: Workspace, group: MergeGroup): Promise<StoredPullEvent | undefined> {
  const lines = await readLinesOfPull(workspace, pullName({ source: "github", ...group }));
  return lines.length === 0 ? undefined : decidingEvent(lines.map(toPullEvent));
}
