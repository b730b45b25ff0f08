import { setTimeout as sleep } from "node:timers/promises";
import { asTime, interleaved, printComparison, printHeader } from "./measure.ts";
import { fill, type Service, startService, THOUGHT } from "./service.ts";

const RECORDS_EACH = 10;
const FLAT = { atMost: 1.3 };

interface Store extends Service {
  /** Spread over the whole store, so that no page of it is always in cache. */
  task(round: number): string;
  record(round: number): string;
}

type Case = [name: string, run: (store: Store, round: number) => Promise<unknown>];

const get =
  (path: (store: Store, round: number) => string): Case[1] =>
  (store, round) =>
    store.call("GET", `/v1${path(store, round)}`);

const FLAT_CASES: Case[] = [
  ["Get", get((store, round) => `/tasks/${store.task(round)}`)],
  ["Page of a task's thoughts", get((store, round) => `/thoughts?task_id=${store.task(round)}`)],
  ["Page of all thoughts", get((_store, round) => `/thoughts?cursor=c${round * 40}`)],
  ["Page of history", get((store, round) => `/tasks/${store.task(round)}/history`)],
  ["Proof", get((store, round) => `/thoughts/${store.record(round)}/proof`)],
  ["One-task verify", get((store, round) => `/verify?task_id=${store.task(round)}`)],
  ["Append", (store, round) => store.call("POST", `/v1/tasks/${store.task(round % 20)}/thoughts`, THOUGHT)],
  ["Claim", (store) => store.call("POST", "/v1/claims", {})],
];

const LIST_CASES: Case[] = [
  ["Task list", get(() => "/tasks")],
  ["Task list of one project", get(() => "/tasks?project_id=p3")],
  ["Task search", get(() => "/tasks?query=t1999")],
  ["Next actions", get(() => "/next-actions")],
  ["Ready next actions", get(() => "/next-actions?ready=true")],
];

async function toStore(service: Service, tasks: number): Promise<Store> {
  const records = await fill(service, 0, tasks, RECORDS_EACH);
  const spread = (round: number): number => (round * 7919) % tasks;
  return { ...service, task: (round) => `t${spread(round)}`, record: (round) => records[spread(round)] as string };
}

export async function benchGrowth(): Promise<void> {
  const services = [await startService(), await startService()] as const;
  try {
    const [small, large] = [await toStore(services[0], 2000), await toStore(services[1], 20_000)];
    // Lets workerd evict the objects that filling woke, in both stores alike.
    await sleep(15_000);
    printHeader("Case, p50", "20,000 records, 2,000 tasks", "200,000 records, 20,000 tasks", "Ratio", "Target");
    for (const [cases, rounds, target] of [
      [FLAT_CASES, 400, FLAT],
      [LIST_CASES, 60, undefined],
    ] as const) {
      for (const [name, run] of cases) {
        const times = await interleaved(rounds, {
          small: (round) => run(small, round),
          large: (round) => run(large, round),
        });
        printComparison(name, asTime, times.small, times.large, target);
      }
    }
  } finally {
    await Promise.all(services.map((service) => service.stop()));
  }
}
