import { asRate, asTime, inPool, interleaved, printComparison, printHeader } from "./measure.ts";
import { fill, startService, THOUGHT } from "./service.ts";

const CLIENTS = 64;
const BURST = 1500;
const BATCHES = 128;
const MODERN = "2026-07-28";

export async function benchAppends(): Promise<void> {
  const service = await startService();
  const { call } = service;
  const insert = (): Promise<unknown> => call("POST", "/baseline", THOUGHT);
  const append = (task: number): Promise<unknown> => call("POST", `/v1/tasks/t${task}/thoughts`, THOUGHT);
  const toolCall = (headers: object, _meta?: object): Promise<unknown> => {
    const params = { name: "thought_record", arguments: { task_id: "t0", ...THOUGHT }, _meta };
    return call("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params }, headers);
  };
  try {
    await fill(service, 0, CLIENTS, 0);
    printHeader("Case", "Baseline", "Cairn", "Ratio", "Target");
    const latency = await interleaved(2000, {
      baseline: insert,
      rest: () => append(0),
      legacy: () => toolCall({ "MCP-Protocol-Version": "2025-11-25" }),
      modern: () =>
        toolCall(
          { "MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "thought_record" },
          { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} },
        ),
    });
    printComparison("One client, REST append, p50", asTime, latency.baseline, latency.rest, { atMost: 1.6 });
    printComparison("One client, MCP 2025-11-25 append, p50", asTime, latency.baseline, latency.legacy, {
      atMost: 2.5,
    });
    printComparison(`One client, MCP ${MODERN} append, p50`, asTime, latency.baseline, latency.modern, { atMost: 2.5 });

    // Each of Cairn's bursts ends by waiting for the log, or the next case would pay for its catching up.
    const signed = (burst: Promise<void>): Promise<unknown> => burst.then(() => call("GET", "/v1/status"));
    const batch = { records: Array(100).fill(THOUGHT) };
    const bursts = await interleaved(7, {
      baseline: () => inPool(CLIENTS, BURST, insert),
      oneTask: () => signed(inPool(CLIENTS, BURST, () => append(0))),
      manyTasks: () => signed(inPool(CLIENTS, BURST, (_turn, client) => append(client))),
      batches: () =>
        signed(inPool(CLIENTS, BATCHES, (_turn, client) => call("POST", `/v1/tasks/t${client}/thoughts/batch`, batch))),
    });
    const rate = (ms: number, count = BURST): number => (count * 1000) / ms;
    const baseline = rate(bursts.baseline);
    printComparison("64 clients on one task", asRate, baseline, rate(bursts.oneTask), { atLeast: 1.2 });
    printComparison("64 clients on 64 tasks", asRate, baseline, rate(bursts.manyTasks), { atLeast: 1 });
    printComparison("64 clients, batches of 100, records", asRate, baseline, rate(bursts.batches, BATCHES * 100), {
      atLeast: 10,
    });

    const before = await service.databaseBytes();
    await inPool(CLIENTS, 5000, (_turn, client) => append(client));
    const bytesEach = Math.round(((await service.databaseBytes()) - before) / 5000);
    console.log(`\nAn append of ${THOUGHT.content.length} bytes grows D1 by ${bytesEach} bytes.`);
  } finally {
    await service.stop();
  }
}
