// Search, activity and waiting in a store of 200,000 records, and what indexing costs.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  asRate,
  asTime,
  inPool,
  interleaved,
  median,
  milliseconds,
  printComparison,
  printHeader,
  printRow,
  verdict,
} from "./measure.ts";
import { Prose, wordAt } from "./prose.ts";
import { type Service, startService } from "./service.ts";

/** Under 100,000, the smaller store is shorter than one page's scan, and a filter that finds nothing looks uneven. */
const RECORDS = Number(process.env.BENCH_RECORDS ?? 200_000);
const RECORDS_EACH = 100;
const TASKS = RECORDS / RECORDS_EACH;
const CLIENTS = 64;
/** For a million rows that a Durable Object writes, at the Workers Paid list price. */
const DOLLARS = 1;
const WAKE_TARGET_MS = 1500;

const prose = new Prose(20_240_229);
const thought = (): object => ({ type: "decision", content: prose.thought() });
const batch = (): object => ({ records: Array.from({ length: RECORDS_EACH }, thought) });
const indexAll = ({ call }: Service): Promise<{ rows: number; bytes: number }> => call("GET", "/index-all");

async function fillWithProse({ call }: Service, tasks: number): Promise<void> {
  await inPool(16, tasks, async (task) => {
    await call("POST", "/v1/tasks", { id: `t${task}`, title: prose.words(6), project_id: `p${task % 10}` });
    await call("POST", `/v1/tasks/t${task}/thoughts/batch`, batch());
  });
  await call("GET", "/v1/status");
}

async function benchSearch({ call }: Service): Promise<void> {
  const common = (round: number): string => wordAt(20 + (round % 30));
  const uncommon = (round: number): string => wordAt(200 + ((round * 37) % 2000));
  const cases: Record<string, (round: number) => Record<string, string>> = {
    "Three words drawn as the text's are": () => ({ query: prose.words(3) }),
    "One uncommon word": (round) => ({ query: uncommon(round) }),
    "One of the 30 commonest words": (round) => ({ query: common(round) }),
    "A question": (round) => ({
      query: `Why did we ${common(round)} the ${uncommon(round)} in ${uncommon(round + 1)}?`,
    }),
    "A common word in one project": (round) => ({ query: common(round), project_id: "p3" }),
    "A common word in one task": (round) => ({ query: common(round), task_id: `t${round % TASKS}` }),
  };
  printHeader("Search, p50", "task_get", "Search", "Ratio", "Target");
  for (const [name, input] of Object.entries(cases)) {
    let found = 0;
    const times = await interleaved(120, {
      get: (round) => call("GET", `/v1/tasks/t${(round * 7919) % TASKS}`),
      async search(round) {
        found += (await call<{ results: [] }>("GET", `/v1/search?${new URLSearchParams(input(round))}`)).results.length;
      },
    });
    assert.ok(found > 0, `${name} found nothing`);
    printComparison(name, asTime, times.get, times.search, { atMost: 5 });
  }
}

async function benchActivity(small: Service, large: Service): Promise<void> {
  const cases: Record<string, (round: number) => string> = {
    Newest: () => "order=newest",
    "From a cursor": (round) => `cursor=c${(round * 97) % (RECORDS / 20)}`,
    "One task": (round) => `task_id=t${round % (TASKS / 10)}`,
    "One project": () => "project_id=p3&order=newest",
    "An actor who did nothing": () => "actor=nobody",
  };
  printHeader("Page of activity, p50", `${RECORDS / 10} records`, `${RECORDS} records`, "Ratio", "Target");
  for (const [name, query] of Object.entries(cases)) {
    const times = await interleaved(100, {
      small: (round) => small.call("GET", `/v1/activity?${query(round)}`),
      large: (round) => large.call("GET", `/v1/activity?${query(round)}`),
    });
    printComparison(name, asTime, times.small, times.large, { atMost: 1.3 });
  }
}

/** Each commit comes at another point of the second in which its writer wakes nobody. */
async function benchWaking({ call }: Service): Promise<void> {
  const delays = { activity_list: [] as number[], task_claim: [] as number[] };
  for (let round = 0; round < 8; round++) {
    const id = `woken${round}`;
    const waits = {
      activity_list: call("GET", `/v1/activity?task_id=${id}&wait_seconds=25`),
      task_claim: call("POST", "/v1/claims", { project_id: id, wait_seconds: 25 }),
    };
    await sleep(1100);
    await call("POST", "/v1/tasks/t0/thoughts", thought());
    await sleep(20 + round * 130);
    const started = performance.now();
    await call("POST", "/v1/tasks", { id, title: id, project_id: id });
    await Promise.all(
      (["activity_list", "task_claim"] as const).map(async (name) => {
        assert.ok(JSON.stringify(await waits[name]).includes(id), `${name} came back empty`);
        delays[name].push(performance.now() - started);
      }),
    );
  }
  printHeader("From the write to the waiter's answer", "p50", "Slowest", "Target");
  for (const [name, times] of Object.entries(delays)) {
    const slowest = Math.max(...times);
    printRow(name, asTime(median(times)), asTime(slowest), verdict("≤ 1.5 s", slowest <= WAKE_TARGET_MS));
  }
}

/** No append waits for the index. This charges each with its share of the catching up that follows. */
async function benchIndexing(service: Service): Promise<void> {
  const { call } = service;
  const append = (task: number): Promise<unknown> => call("POST", `/v1/tasks/t${task % TASKS}/thoughts`, thought());
  const cases: [name: string, records: number, run: () => Promise<void>][] = [
    ["One client", 300, () => inPool(1, 300, () => append(0))],
    ["64 clients on one task", 1500, () => inPool(CLIENTS, 1500, () => append(0))],
    ["64 clients on 64 tasks", 1500, () => inPool(CLIENTS, 1500, (_turn, client) => append(client))],
    [
      "64 clients, batches of 100, records",
      CLIENTS * RECORDS_EACH,
      () => inPool(CLIENTS, CLIENTS, (turn) => call("POST", `/v1/tasks/t${turn % TASKS}/thoughts/batch`, batch())),
    ],
  ];
  await indexAll(service);
  printHeader("Appends", "Alone", "With their indexing", "Time added", "Index rows written a record");
  for (const [name, records, run] of cases) {
    const [appending, indexing, rows]: [number[], number[], number[]] = [[], [], []];
    for (let round = 0; round < 3; round++) {
      appending.push(await milliseconds(() => run().then(() => call("GET", "/v1/status"))));
      indexing.push(await milliseconds(async () => rows.push((await indexAll(service)).rows)));
    }
    const [alone, added] = [median(appending), median(indexing)];
    const rates = [alone, alone + added].map((ms) => asRate((records * 1000) / ms));
    printRow(name, ...rates, `${((100 * added) / alone).toFixed(1)}%`, (median(rows) / records).toFixed(2));
  }
}

export async function benchHistory(): Promise<void> {
  const services = [await startService({ meter: true }), await startService({ meter: true })] as const;
  const [small, large] = services;
  try {
    await Promise.all([fillWithProse(small, TASKS / 10), fillWithProse(large, TASKS)]);
    const started = performance.now();
    const { rows, bytes } = await indexAll(large);
    const rate = asRate((RECORDS * 1000) / (performance.now() - started));
    console.log(
      `\nIndexing ${RECORDS} records ran at ${rate}. A record takes ${Math.round(bytes / RECORDS)} bytes of index and writes ` +
        `${(rows / RECORDS).toFixed(2)} rows, which adds $${((DOLLARS * rows) / RECORDS).toFixed(2)} to a million appends.`,
    );
    await benchSearch(large);
    await benchActivity(small, large);
    await benchWaking(large);
    await benchIndexing(large);
  } finally {
    await Promise.all(services.map((service) => service.stop()));
  }
}
