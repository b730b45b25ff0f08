// The Workers pool reaches each Durable Object through a stand-in class, which has two costs that this file removes.
// It asks Vite for the Worker again on every call, and it adds one more proxy to its prototype for every object made.
// The pool has no option against either. This is only for speed: no test or helper may depend on it.
import { createRequire } from "node:module";
import * as main from "../../src/worker.ts";

const standIns = createRequire("/")("__VITEST_POOL_WORKERS_USER_OBJECT");

for (const [name, StandIn] of Object.entries(standIns)) {
  const { prototype } = StandIn;
  const RealClass = Reflect.get(main, name);
  const ensureInstance = Object.getOwnPropertySymbols(prototype).find((key) => key.description === "kEnsureInstance");
  if (!ensureInstance)
    throw new Error("The Workers pool has changed. See whether it still needs test/support/pool.ts.");
  const instances = new WeakMap();

  prototype[ensureInstance] = async function () {
    if (!instances.has(this)) {
      StandIn.prototype = prototype;
      instances.set(this, new RealClass(this.ctx, this.env));
      // Lets the constructor's own blockConcurrencyWhile end first.
      await this.ctx.blockConcurrencyWhile(async () => {});
    }
    return { mainPath: "src/worker.ts", instanceCtor: RealClass, instance: instances.get(this) };
  };
}
