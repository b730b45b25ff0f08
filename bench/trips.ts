import { asRate, inPool, interleaved, printComparison, printHeader, printRow, verdict } from "./measure.ts";
import { fill, startService, THOUGHT } from "./service.ts";

const CLIENTS = 64;
const BURST = 1500;
const MODELLED_BURST = 640;
const CALL_MS = 5;

type Counts = Record<"worker" | "writer" | "log" | "object", number>;

export async function benchTrips(): Promise<void> {
  const service = await startService({ probe: true });
  const { call } = service;
  const append = (task: number): Promise<unknown> => call("POST", `/v1/tasks/t${task}/thoughts`, THOUGHT);
  const burst = (total: number): Promise<unknown> =>
    inPool(CLIENTS, total, (_turn, client) => append(client)).then(() => call("GET", "/v1/status"));
  const counted = async (work: () => Promise<unknown>): Promise<Counts> => {
    await call("GET", "/probe");
    await work();
    return call<Counts>("GET", "/probe");
  };
  try {
    await fill(service, 0, CLIENTS, 0);
    await Promise.all(["/probe", "/baseline/probe"].map((path) => call("GET", `${path}?ms=${CALL_MS}`)));
    const times = await interleaved(3, {
      baseline: () => inPool(CLIENTS, MODELLED_BURST, () => call("POST", "/baseline", THOUGHT)),
      cairn: () => burst(MODELLED_BURST),
    });
    const rate = (ms: number): number => (MODELLED_BURST * 1000) / ms;
    printHeader("Case", "Baseline", "Cairn", "Ratio", "Target");
    printComparison("64 clients on 64 tasks, modelled D1", asRate, rate(times.baseline), rate(times.cairn), {
      atLeast: 3.5,
    });

    printHeader("An append, with", "Object calls", "D1 calls", "Target");
    const busy = await counted(() => burst(BURST));
    const callsEach = (busy.worker + busy.writer + busy.log) / BURST;
    printRow(
      "64 clients on 64 tasks",
      (busy.object / BURST).toFixed(2),
      callsEach.toFixed(2),
      verdict("≤ 0.25 D1 calls", callsEach <= 0.25),
    );

    const lone = await counted(() => append(0));
    printRow(
      "One client",
      String(lone.object),
      String(lone.writer),
      verdict("1 and 1", lone.object === 1 && lone.writer === 1),
    );
  } finally {
    await service.stop();
  }
}
