// Counts calls to D1 and R2 against an invocation: a request, a cron run, a call to an object, or an alarm.
//
// An object's invocations overlap, and Cloudflare's docs don't say which of them pays for a call. So both readings
// are enforced. A call counts against the invocation whose code led to it, also after that has answered. And all of
// an object's work shares one allowance, which each new invocation fills up again, as workerd's source describes.

/// <reference path="./async-hooks.d.ts" />
import { AsyncLocalStorage } from "node:async_hooks";
import { ERRORS } from "./limits.ts";
import { type Caller, platform } from "./platform.ts";

interface Invocation {
  calls: number;
  /** The object that was invoked, with its calls since its latest invocation began. */
  host: { calls: number };
}

const current = new AsyncLocalStorage<Invocation>();

export function asInvocation<Result>(work: () => Result, host: Invocation["host"] = { calls: 0 }): Result {
  // An object that calls its own method is not invoked anew.
  if (current.getStore()?.host === host) return work();
  host.calls = 0;
  return current.run({ calls: 0, host }, work);
}

export function chargeCall(caller: Caller): void {
  const invocation = current.getStore();
  if (!invocation) platform.refuse(caller, "Storage was called outside any invocation");
  else if (Math.max(++invocation.calls, ++invocation.host.calls) > platform.limits.callsAnInvocation)
    platform.refuse(caller, ERRORS.tooManyCalls);
}
