// A Worker that does whatever it is told with its bindings, to show that each limit bites.
import { DurableObject } from "cloudflare:workers";
import { strictObject, strictWorker } from "../../support/strict-platform/wrap.ts";

const outcome = (work) => work.then((result) => ({ result })).catch(({ message }) => ({ error: message }));

async function repeat(db, count) {
  for (let call = 0; call < count; call++) await db.prepare("SELECT 1").run();
  return count;
}

class Plain extends DurableObject {
  repeat(count) {
    return outcome(repeat(this.env.DB, count));
  }

  async viaOwnMethod(count) {
    await this.repeat(count);
    return this.repeat(count);
  }

  /** The first invocation leaves a loop behind, which does the work of the later ones. */
  handOver(count) {
    this.loop ??= (async () => {
      for (;;) {
        const job = await new Promise((resolve) => Object.assign(this, { take: resolve }));
        job.resolve(await this.repeat(job.count));
      }
    })();
    return new Promise((resolve) => this.take({ count, resolve }));
  }

  /** Waits for a second invocation, so that both work after the last one began. */
  async together(count) {
    if (this.release) this.release();
    else await new Promise((release) => Object.assign(this, { release }));
    return this.repeat(count);
  }

  async inAlarm(count) {
    await this.ctx.storage.setAlarm(Date.now());
    return new Promise((resolve) => Object.assign(this, { due: { count, resolve } }));
  }

  async alarm() {
    this.due.resolve(await this.repeat(this.due.count));
  }
}

export const Greedy = strictObject(Plain, "writer");

const ROUTES = {
  "/query": ({ DB }, { sql, values = [], method = "raw" }) => {
    const statement = DB.prepare(sql).bind(...values);
    return outcome(method === "batch" ? DB.batch([statement, statement]) : statement[method]());
  },
  "/repeat": ({ DB }, { count }) => outcome(repeat(DB, count)),
  "/crowd": async ({ DB }, { count }) => {
    const started = Date.now();
    const outcomes = await Promise.all(Array.from({ length: count }, () => outcome(repeat(DB, 1))));
    return { outcomes, ms: Date.now() - started };
  },
  "/object": ({ GREEDY }, { method, count }) => GREEDY.getByName(method)[method](count),
  "/kv": async ({ OAUTH_KV }, { steps }) => {
    const errors = [];
    for (const [method, key] of steps)
      errors.push((await outcome(method === "wait" ? scheduler.wait(key) : OAUTH_KV[method](key, "text"))).error);
    return errors;
  },
};

export default strictWorker({
  fetch: async (request, env) => Response.json(await ROUTES[new URL(request.url).pathname](env, await request.json())),
});
