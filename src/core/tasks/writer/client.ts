// The Worker's side of a write to a task.

import type { Task } from "../../../schema/tasks.ts";
import type { Call } from "../../operation/operation.ts";
import type { RpcReply } from "../../platform/rpc.ts";
import { callObject } from "../../platform/rpc.ts";
import type { Workspace } from "../../platform/workspace.ts";
import type { ClaimCommand } from "../plans/claim.ts";
import type { Command, CommandResult, CommandWrite } from "../plans/commands.ts";
import type { TaskWrite } from "../plans/context.ts";
import type { Appended, ThoughtWrite } from "../plans/thoughts.ts";
import type { PartWrite } from "../plans/transcript.ts";
import type { Wanted } from "../reading/backlog.ts";
import { fitToCaller } from "../reading/view.ts";

/** A claim that names no task. */
export interface OpenClaim extends Omit<TaskWrite, "taskId"> {
  input: ClaimCommand & { wanted: Wanted };
}

/** What a TaskChain object is asked. */
export interface Writer {
  claimNext(claim: OpenClaim): Promise<RpcReply<CommandResult | undefined>>;
  append(write: ThoughtWrite): Promise<RpcReply<Appended>>;
  change(write: CommandWrite): Promise<RpcReply<CommandResult>>;
  addPart(write: PartWrite): Promise<RpcReply<number>>;
}

/** FNV-1a. Any spread will do: D1's guards keep writes correct, so a task may move to another writer at any time. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let position = 0; position < text.length; position++)
    hash = Math.imul(hash ^ text.charCodeAt(position), 0x01000193);
  return hash >>> 0;
}

export function writerName({ settings }: Workspace, taskId: string): string {
  // No task id has a space, so this is never the name of an object that once served a single task.
  return `writer ${hashOf(taskId) % settings.writerCount()}`;
}

function writerOf(workspace: Workspace, taskId: string): Writer {
  return workspace.object<Writer>("TASK_CHAIN", writerName(workspace, taskId));
}

type Sender = Pick<Call, "workspace" | "principal" | "receipt" | "requestId">;

function sentBy({ principal: { actor, role, projects }, receipt, requestId }: Sender): Omit<TaskWrite, "taskId"> {
  return { principal: { actor, role, projects }, receipt, requestId };
}

/** Undefined when no task is ready. */
export function claimNext(call: Sender, input: OpenClaim["input"]): Promise<CommandResult | undefined> {
  const claim = {
    ...sentBy(call),
    input: { ...input, wanted: { ...input.wanted, projects: call.principal.projects } },
  };
  return callObject(() => dispatcherObject<Writer>(call.workspace).claimNext(claim));
}

export function changeTask(call: Sender, taskId: string, command: Command): Promise<CommandResult> {
  return callObject(() => writerOf(call.workspace, taskId).change({ ...sentBy(call), taskId, command }));
}

export function appendToTask(call: Call, taskId: string, thoughts: ThoughtWrite["thoughts"]): Promise<Appended> {
  const append = { ...sentBy(call), taskId, recordId: thoughts[0]?.id, thoughts };
  return callObject(() => writerOf(call.workspace, taskId).append(append));
}

export function addPartToTask(call: Call, taskId: string, part: Pick<PartWrite, "fields" | "text">): Promise<number> {
  return callObject(() => writerOf(call.workspace, taskId).addPart({ ...sentBy(call), taskId, ...part }));
}

/** For an operation that answers with the task. */
export async function runCommand(call: Call, taskId: string, command: Command): Promise<Task> {
  return fitToCaller(call, (await changeTask(call, taskId, command)).task);
}

export function dispatcherObject<Stub>(workspace: Workspace): Stub {
  return workspace.object<Stub>("TASK_CHAIN", "the dispatcher");
}
