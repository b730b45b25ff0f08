// The rows that insights read, by the size of the period and of the store.
import { inPool, printHeader, printRow, verdict } from "./measure.ts";
import { type Service, startService, THOUGHT } from "./service.ts";

const PERIOD_TASKS = 100;
const PART = {
  ...{ transcript_id: "run", part: 0, program: "claude", events: [] },
  usage: [{ model: "a-model", input_tokens: 1000, output_tokens: 100, cost_micros: 5000 }],
};

async function finishTasks({ call }: Service, from: number, to: number): Promise<string> {
  await inPool(16, to - from, async (turn) => {
    const id = `t${from + turn}`;
    await call("POST", "/v1/tasks", { id, title: id, project_id: "p" });
    await call("POST", "/v1/claims", { id });
    await Promise.all([
      call("POST", `/v1/tasks/${id}/thoughts`, THOUGHT),
      call("POST", `/v1/tasks/${id}/transcripts`, PART),
    ]);
    await call("PATCH", `/v1/tasks/${id}`, { status: "DONE", force: true });
  });
  await call("GET", "/v1/status");
  return new Date().toISOString();
}

async function rowsRead({ call }: Service, until: string): Promise<number> {
  await call("GET", "/probe");
  await call("GET", `/v1/insights?project_id=p&until=${until}`);
  return (await call<{ rowsRead: number }>("GET", "/probe")).rowsRead;
}

export async function benchInsights(): Promise<void> {
  const service = await startService({ probe: true });
  try {
    const firstEnd = await finishTasks(service, 0, PERIOD_TASKS);
    const small = await rowsRead(service, firstEnd);
    const lastEnd = await finishTasks(service, PERIOD_TASKS, 10 * PERIOD_TASKS);
    const [same, all] = [await rowsRead(service, firstEnd), await rowsRead(service, lastEnd)];
    printHeader("Rows that insights read, for", "Rows", "Target");
    printRow("100 tasks, in a store of 100", String(small), "none");
    printRow("100 tasks, in a store of 1,000", String(same), verdict("within a tenth of that", same <= 1.1 * small));
    printRow("1,000 tasks", String(all), verdict("at most 11 times that", all <= 11 * small));
  } finally {
    await service.stop();
  }
}
