import type { Env } from "../env.ts";
import type { Call } from "../operation.ts";
import { callObject } from "../rpc.ts";
import type { Command, CommandResult, TaskWrite } from "./commands.ts";
import type { TaskChain } from "./task-chain.ts";

export function taskChain(env: Env, taskId: string): TaskChain {
  return env.TASK_CHAIN.getByName(taskId) as unknown as TaskChain;
}

export function taskWrite({ principal: { actor, role }, receipt, requestId }: Call, taskId: string): TaskWrite {
  return { taskId, principal: { actor, role }, receipt, requestId };
}

export function changeTask(call: Call, taskId: string, command: Command): Promise<CommandResult> {
  return callObject(() => taskChain(call.env, taskId).change(taskWrite(call, taskId), command));
}
