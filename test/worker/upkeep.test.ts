import { env } from "cloudflare:workers";
import { expect, it, vi } from "vitest";
import worker from "../../src/worker.ts";
import { admin, interceptD1, interceptObjects, loggedEvents } from "../support/workerd.ts";

const never = () => new Promise(() => {});
const cronCheck = async () => (await admin.get("/deployment")).checks.find(({ name }) => name === "cron");
const isPruning = (sql) => sql.startsWith('delete from "idempotency_keys"');

/** Starts a run in which `prune` stands for the pruning of receipts, a chore in the middle. Search is the last chore. */
function startRun(prune) {
  const seen = [];
  const DB = interceptD1((run, sql) => {
    if (!isPruning(sql)) return run();
    seen.push("prune");
    return prune(run);
  });
  const SEARCH_INDEX = interceptObjects(env.SEARCH_INDEX, (run) => run().finally(() => seen.push("search")));
  const ended = worker.scheduled({}, { ...env, DB, SEARCH_INDEX });
  const reach = async (step) => {
    while (!seen.includes(step)) await scheduler.wait(1);
  };
  return { seen, ended, reach };
}

async function orderOfSoundRun() {
  const { seen, ended } = startRun((run) => run());
  await ended;
  return seen;
}

it("goes on past a chore that hangs", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const { seen, reach } = startRun(never);
  await reach("prune");
  expect(seen).toEqual(["prune"]);
  vi.advanceTimersByTime(5000);
  await reach("search");
  expect(loggedEvents("chore_slow")).toMatchObject([{ chore: "prune_receipts" }]);
});

it("reaches the later chores though every run is killed in the same one, and then returns to the usual order", async () => {
  // With no timer firing, a run goes no further than the chore that hangs, just as if it were killed there.
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] });
  const orders = [];
  while (orders.length < 15 && orders.at(-1) !== "search,prune") {
    const { seen, reach } = startRun(never);
    await reach("prune");
    orders.push(seen.join());
  }
  expect([orders[0], orders.at(-1)]).toEqual(["prune", "search,prune"]);
  expect(await cronCheck()).toMatchObject({ outcome: "failed", message: expect.stringContaining("CPU limit") });

  await orderOfSoundRun();
  expect([await orderOfSoundRun(), (await cronCheck()).outcome]).toEqual([["prune", "search"], "ok"]);
});

it("takes turns too when chores fail, as they do once a run's queries are spent", async () => {
  const orders = new Set();
  for (let minute = 0; minute < 10; minute++) {
    const { seen, ended } = startRun(() =>
      Promise.reject(new Error("Too many API requests by single worker invocation.")),
    );
    await ended;
    orders.add(seen.join());
  }
  expect([...orders]).toEqual(["prune,search", "search,prune"]);
});
