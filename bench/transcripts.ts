import { asRate, inPool, interleaved, printComparison, printHeader, printRow, verdict } from "./measure.ts";
import { CONTENT, fill, type Service, startService } from "./service.ts";

const CLIENTS = 16;
const EVENTS = 1000;
const BURST = 96;

const events = Array.from({ length: EVENTS }, (_, step) => ({
  at: new Date(step * 1000).toISOString(),
  type: "tool",
  name: "Bash",
  input: { command: `npm test -- part-${step}` },
  output: CONTENT,
}));
const usage = [
  { model: "a-model", input_tokens: 18_000, output_tokens: 2000, cached_tokens: 90_000, cost_micros: 120_000 },
];

let nextPart = 0;
const partBody = (): object => ({
  transcript_id: "run",
  part: nextPart++,
  program: "claude",
  events,
  usage,
  commits: ["a".repeat(40)],
});
const addPart = ({ call }: Service, task: number): Promise<unknown> =>
  call("POST", `/v1/tasks/t${task}/transcripts`, partBody());

async function measureRate(service: Service): Promise<void> {
  const times = await interleaved(5, {
    baseline: () => inPool(CLIENTS, BURST, () => service.call("POST", "/baseline/file", partBody())),
    cairn: () =>
      inPool(CLIENTS, BURST, (_turn, client) => addPart(service, client)).then(() => service.call("GET", "/v1/status")),
  });
  const rate = (ms: number): number => (BURST * EVENTS * 1000) / ms;
  printHeader("Case", "Baseline", "Cairn", "Ratio", "Target");
  printComparison("Events stored, 16 clients", asRate, rate(times.baseline), rate(times.cairn), { atLeast: 0.4 });
}

async function measureCost(service: Service): Promise<void> {
  const before = await service.databaseBytes();
  await service.call("GET", "/probe");
  await inPool(1, BURST, () => addPart(service, 0));
  const { writer, put } = await service.call<{ writer: number; put: number }>("GET", "/probe");
  const [writes, calls, bytes] = [put, writer, (await service.databaseBytes()) - before].map((sum) => sum / BURST) as [
    number,
    number,
    number,
  ];
  printHeader("A part of", "R2 writes", "D1 calls", "D1 grows by", "Target");
  const isMet = writes === 1 && calls <= 2 && bytes < 2000;
  printRow(
    "1,000 events",
    String(writes),
    calls.toFixed(2),
    `${Math.round(bytes)} bytes`,
    verdict("1, ≤ 2 and < 2 KB", isMet),
  );
}

export async function benchTranscripts(): Promise<void> {
  for (const [measure, probe] of [
    [measureRate, false],
    [measureCost, true],
  ] as const) {
    const service = await startService({ probe });
    try {
      await fill(service, 0, CLIENTS, 0);
      await measure(service);
    } finally {
      await service.stop();
    }
  }
}
