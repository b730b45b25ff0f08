// Calls between the Worker and its Durable Objects. Classes don't survive RPC, so failures travel as values.
import type { ErrorCode } from "../model/failure.ts";
import { Failure } from "../model/failure.ts";
import { backOff, isTransient, midUpgrade, toFailure } from "./faults.ts";
import { logEvent } from "./logging.ts";

const MAX_ATTEMPTS = 4;
/** Raise this in each release that changes what an object is asked. Releases 1.0 and 1.1 send none. */
const PROTOCOL = 1;

interface SentFailure {
  code: ErrorCode;
  message: string;
  fields: object;
  status: number;
  protocol?: number;
}

export type RpcReply<T> = { value: T } | { failure: SentFailure };

/** The object's side. */
export async function toReply<T>(work: Promise<T>, requestId?: string): Promise<RpcReply<T>> {
  try {
    return { value: await work };
  } catch (error) {
    const { code, message, fields, status } = toFailure(error, requestId);
    return { failure: { code, message, fields, status, protocol: PROTOCOL } };
  }
}

function otherRelease(cause: string): Failure {
  logEvent("error", "other_release", { cause });
  return midUpgrade();
}

function received({ code, message, fields, status, protocol }: SentFailure): Failure {
  // An object of another release takes a command or an argument that it does not know for a bug of its own.
  if (code === "HANDLER_ERROR" && protocol !== PROTOCOL) return otherRelease("An object did not understand a call");
  return new Failure(code, message, { ...fields }, status);
}

/**
 * The Worker's side. `call` must be safe to repeat, and must get a new stub each time: a failed one stays broken.
 * Where a reply has changed since a release, `isCurrent` tells the new shape from the old.
 */
export async function callObject<T>(call: () => Promise<RpcReply<T>>, isCurrent?: (value: T) => boolean): Promise<T> {
  for (let attempt = 1; ; attempt++) {
    try {
      const reply = await call();
      if ("failure" in reply) throw received(reply.failure);
      if (isCurrent?.(reply.value) === false) throw otherRelease("An object's reply has an older shape");
      return reply.value;
    } catch (error) {
      if (attempt === MAX_ATTEMPTS || !isTransient(error)) throw error;
      await backOff(attempt + 2);
    }
  }
}
