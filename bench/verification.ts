import assert from "node:assert/strict";
import { asRate, interleaved, printComparison, printHeader } from "./measure.ts";
import { fill, startService } from "./service.ts";

const RECORDS = 100_000;
const TASKS = 1000;

export async function benchVerification(): Promise<void> {
  const service = await startService();
  try {
    await fill(service, 0, TASKS, RECORDS / TASKS);
    const times = await interleaved(9, {
      read: async () => assert.deepEqual(await service.call("GET", "/baseline"), { record_count: RECORDS }),
      async verify() {
        const { valid, record_count } = await service.call<{ valid: boolean; record_count: number }>(
          "GET",
          "/v1/verify",
        );
        assert.deepEqual([valid, record_count], [true, RECORDS]);
      },
    });
    printHeader("Case", "Only reading", "Verifying", "Ratio", "Target");
    const rate = (ms: number): number => (RECORDS * 1000) / ms;
    printComparison("100,000 records in 1,000 tasks", asRate, rate(times.read), rate(times.verify), { atLeast: 0.25 });
  } finally {
    await service.stop();
  }
}
