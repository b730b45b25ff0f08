import type * as z from "zod";
import type { Role } from "../../schema/vocabulary.ts";
import type { Receipt } from "../ledger/receipts.ts";
import { receiptFor } from "../ledger/receipts.ts";
import { refusalFor } from "../model/breach.ts";
import type { Principal } from "../model/roles.ts";
import { requireRole } from "../model/roles.ts";
import { beyondScope } from "../model/scope.ts";
import { type PageReader, withPageMemory } from "../platform/paging.ts";
import type { Workspace } from "../platform/workspace.ts";
import { parseInput } from "./input.ts";
import { withNearMiss } from "./near-miss.ts";
import { withoutSlips } from "./slips.ts";

export interface Caller extends PageReader {
  workspace: Workspace;
  principal: Principal;
  /** The browser sign-in that the call came through. */
  grantId?: string;
  /** Checks the request's credential again, and throws if it has ended. */
  identify(): Promise<unknown>;
  requestId: string;
  /** Where people reach this deployment. */
  origin: string;
  /** Aborts once the client is known to have hung up. */
  hangUp: AbortSignal;
  /** Writes to the client, so that `hangUp` is up to date. Only a reply that can begin before its result has this. */
  probeClient?(): Promise<void>;
  /** The caller asked for `?view=brief`. */
  isBrief: boolean;
  /** How many findings of each kind a verification lists. A page has room for more than a reply. */
  maxFindings?: number;
  /** Replaces the random bytes of a new secret, so that a form which is sent twice shows the same one. */
  secretSeed?: string;
}

export interface Call extends Caller {
  receipt: Receipt;
}

export interface Hints {
  readOnlyHint: boolean;
  destructiveHint: boolean;
  idempotentHint: boolean;
  openWorldHint: boolean;
}

export const READS: Hints = { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false };
export const ADDS: Hints = { ...READS, readOnlyHint: false, idempotentHint: false };
export const CHANGES: Hints = { ...ADDS, destructiveHint: true, idempotentHint: true };

export interface RestRoute {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Under /v1. A `{name}` is the input field of that name. */
  path: string;
  status?: 201;
  /** The input field whose own fields stand at the top level of the REST body. */
  flatten?: string;
  /** For a result that is text or a stream. */
  mediaType?: string;
  /** The largest body, where it is below the general limit. */
  bodyBytes?: number;
}

/** All that `invoke` needs. An operation with no more than this is only for pages or webhooks, and is not in the API. */
export interface InternalOperation<Input extends z.ZodObject = z.ZodObject, Output = unknown> {
  name: string;
  role: Role;
  /** It is about the whole workspace, so a token that is limited to projects is refused. */
  isUnscoped?: true;
  /** A person may call it whatever their role and projects. The handler holds them to what is their own. */
  isOpenToPeople?: true;
  hints?: Hints;
  input: Input;
  handler(call: Call, input: z.output<Input>): Promise<Output>;
}

/** An operation of the public API. */
export interface Operation<Input extends z.ZodObject = z.ZodObject, Output = unknown>
  extends Omit<InternalOperation<Input, Output>, "handler"> {
  title: string;
  /** Written for the model or person who must decide whether to call it. */
  description: string;
  /** Whether MCP offers it as a tool. */
  tool: boolean;
  hints: Hints;
  rest: RestRoute;
  output: z.ZodType<Output>;
  handler(call: Call, input: z.output<Input>): Promise<NoInfer<Output>>;
  /** What is left of the result in the brief view. Without this, all of it. */
  brief?(output: NoInfer<Output>): object;
}

export function defineOperation<Input extends z.ZodObject, Output>(
  operation: Operation<Input, Output>,
): Operation<Input, Output> {
  return operation;
}

export function defineInternal<Input extends z.ZodObject, Output>(
  operation: InternalOperation<Input, Output>,
): InternalOperation<Input, Output> {
  return operation;
}

/** The one way in, for every surface: role, then input, then the handler, which reads only what the caller may see. */
export async function invoke<Input extends z.ZodObject, Output>(
  operation: InternalOperation<Input, Output>,
  caller: Caller,
  sent: unknown,
): Promise<Output> {
  const { principal } = caller;
  if (!(operation.isOpenToPeople && principal.isPerson)) {
    requireRole(principal, operation.role, operation.name);
    if (operation.isUnscoped && principal.projects) throw refusalFor(beyondScope(principal, operation.name));
  }
  const input = parseInput(operation.input, sent);
  const workspace = caller.workspace.seenBy(principal);
  const receipt = await receiptFor(workspace, principal.actor, operation.name, input);
  const run = (expectsSmallPage: boolean): Promise<Output> =>
    operation.handler({ ...caller, workspace, receipt, expectsSmallPage }, input);
  return (operation.hints?.readOnlyHint ? withPageMemory(run) : run(false)).catch(async (error: unknown) => {
    throw await withNearMiss(workspace, error);
  });
}

/** Invokes a public operation, and gives its result in the view that the caller asked for. */
export async function answer(operation: Operation, caller: Caller, sent: unknown): Promise<unknown> {
  const output = await invoke(
    operation,
    caller,
    operation.tool ? withoutSlips(operation.name, operation.input, sent) : sent,
  );
  return caller.isBrief && operation.brief ? operation.brief(output) : output;
}
