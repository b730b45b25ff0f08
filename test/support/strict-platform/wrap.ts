// Puts a Worker and its objects on the strict platform.
import { strictD1 } from "./d1.ts";
import { asInvocation } from "./invocations.ts";
import { strictKv } from "./kv.ts";
import { type Caller, platform } from "./platform.ts";
import { strictR2 } from "./r2.ts";

function countedWriters(real: DurableObjectNamespace): object {
  return {
    getByName(...name: Parameters<DurableObjectNamespace["getByName"]>) {
      platform.report.writerCalls++;
      return real.getByName(...name);
    },
  };
}

function strictEnv<Env extends object>(env: Env, caller: Caller): Env {
  const bindings = Object.entries(env).map(([name, binding]) => {
    if (name === "DB" || name === "BASELINE") return [name, strictD1(binding, caller)];
    if (name === "OAUTH_KV") return [name, strictKv(binding, caller)];
    if (name === "FILES") return [name, strictR2(binding, caller)];
    return [name, name === "TASK_CHAIN" ? countedWriters(binding) : binding];
  });
  return Object.fromEntries(bindings);
}

type ObjectClass<Env> = new (state: DurableObjectState, env: Env) => object;

/** Each of its methods, the alarm included, becomes an invocation. */
export function strictObject<Env extends object>(Plain: ObjectClass<Env>, caller: Caller): ObjectClass<Env> {
  class Strict extends Plain {
    readonly allowance = { calls: 0 };

    constructor(state: DurableObjectState, env: Env) {
      super(state, strictEnv(env, caller));
    }
  }
  for (const name of Object.getOwnPropertyNames(Plain.prototype).filter((each) => each !== "constructor")) {
    Reflect.set(Strict.prototype, name, function (this: Strict, ...input: unknown[]) {
      return asInvocation(() => Plain.prototype[name].apply(this, input), this.allowance);
    });
  }
  return Strict;
}

/** Adds two routes. POST /strict sets the `Conditions` and answers with the `Report`. POST /strict/cron runs the cron. */
export function strictWorker<Env extends object>(worker: ExportedHandler<Env>): ExportedHandler<Env> {
  let strict: Env | undefined;
  return {
    fetch: (request, env, context) =>
      asInvocation(async () => {
        strict ??= strictEnv(env, "worker");
        if (request.url.endsWith("/strict")) return Response.json(platform.reset(await request.json()));
        if (!request.url.endsWith("/strict/cron")) return worker.fetch?.(request, strict, context) as Promise<Response>;
        await worker.scheduled?.({ cron: "* * * * *", scheduledTime: Date.now(), noRetry() {} }, strict, context);
        return Response.json({});
      }),
  };
}
