import assert from "node:assert/strict";
import { asRate, asTime, interleaved, milliseconds, printComparison, printHeader } from "./measure.ts";
import { fill, startService } from "./service.ts";

const RECORDS = Number(process.env.BENCH_RECORDS ?? 100_000);
const TASKS = RECORDS / 100;

export async function benchVerification(): Promise<void> {
  const service = await startService();
  try {
    await fill(service, 0, TASKS, RECORDS / TASKS);
    const times = await interleaved(9, {
      read: async () => assert.deepEqual(await service.call("GET", "/baseline"), { record_count: RECORDS }),
      floor: async () => assert.deepEqual(await service.call("GET", "/baseline/floor"), { record_count: RECORDS }),
      async verify() {
        const { valid, record_count } = await service.call<{ valid: boolean; record_count: number }>(
          "GET",
          "/v1/verify",
        );
        assert.deepEqual([valid, record_count], [true, RECORDS]);
      },
    });
    const store = `${RECORDS.toLocaleString("en")} records in ${TASKS.toLocaleString("en")} tasks`;
    const rate = (ms: number): number => (RECORDS * 1000) / ms;
    printHeader(store, "Baseline", "Verifying", "Ratio", "Target");
    printComparison("Time, against the floor", asTime, times.floor, times.verify, { atMost: 3 });
    printComparison("Rate, against only reading", asRate, rate(times.read), rate(times.verify));

    const exporting = await milliseconds(async () => {
      const text = await service.call<string>("GET", "/v1/export", undefined, service.asAdmin);
      assert.match(text.slice(text.lastIndexOf("\n", text.length - 2)), /^\n\{"checkpoint"/);
    });
    console.log(`\nExporting them in one request takes ${(exporting / 1000).toFixed(1)} s.`);
  } finally {
    await service.stop();
  }
}
