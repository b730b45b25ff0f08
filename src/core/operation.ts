import type { z } from "zod";
import type { Role } from "../schema/vocabulary.ts";
import { type Principal, requireRole } from "./access/principal.ts";
import type { Env } from "./env.ts";
import { parseInput } from "./input.ts";
import { type Receipt, receiptFor } from "./ledger/receipts.ts";

export interface Caller {
  env: Env;
  principal: Principal;
  requestId: string;
  /** The reply goes into a model's context, so long lists are cut shorter. */
  forModel: boolean;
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
  method: "GET" | "POST" | "PATCH" | "DELETE";
  /** Under /v1. A `{name}` is the input field of that name. */
  path: string;
  status?: 201;
  /** The input field whose own fields stand at the top level of the REST body. */
  flatten?: string;
  /** For a result that is text or a stream. */
  mediaType?: string;
}

export interface Operation<Input extends z.ZodObject = z.ZodObject, Output = unknown> {
  name: string;
  title: string;
  /** Written for the model or person who must decide whether to call it. */
  description: string;
  role: Role;
  /** Whether MCP offers it as a tool. */
  tool: boolean;
  hints: Hints;
  rest: RestRoute;
  input: Input;
  output: z.ZodType<Output>;
  handler(call: Call, input: z.output<Input>): Promise<NoInfer<Output>>;
}

export function defineOperation<Input extends z.ZodObject, Output>(
  operation: Operation<Input, Output>,
): Operation<Input, Output> {
  return operation;
}

/** The one way in, for every surface: role, then input, then handler. */
export async function invoke<Input extends z.ZodObject, Output>(
  operation: Operation<Input, Output>,
  caller: Caller,
  sent: unknown,
): Promise<Output> {
  requireRole(caller.principal, operation.role, operation.name);
  const input = parseInput(operation.input, sent);
  const receipt = await receiptFor(caller.env, caller.principal.actor, operation.name, input);
  return operation.handler({ ...caller, receipt }, input);
}
