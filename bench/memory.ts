// Tells a leak from garbage that is not yet collected: the same work again and again, with the live heap after each round.
import { execFileSync } from "node:child_process";
import { inPool, printHeader, printRow, verdict } from "./measure.ts";
import { type Service, startService, THOUGHT } from "./service.ts";

const CLIENTS = 16;
const ROUNDS = 7;
const TASKS_A_ROUND = 500;
const REQUESTS_A_TASK = 10;
const MODERN = "2026-07-28";
/** Rounds in which code is still being compiled. */
const WARM_UP = 2;
/** Less than the smallest object that a request could leave behind with its id. */
const MAX_BYTES_A_REQUEST = 64;

const asMegabytes = (bytes: number): string => `${(bytes / 1e6).toFixed(1)} MB`;

/** The resident memory of the one workerd that this process has started. */
function residentBytes(): number {
  const processes = execFileSync("ps", ["-A", "-o", "ppid=,rss=,comm="], { encoding: "utf8" });
  return Number(new RegExp(`^ *${process.pid} +(\\d+) .*workerd`, "m").exec(processes)?.[1]) * 1024;
}

async function workOnTask({ call }: Service, id: string): Promise<void> {
  const record = (headers: object, _meta?: object): Promise<unknown> => {
    const params = { name: "thought_record", arguments: { task_id: id, ...THOUGHT }, _meta };
    return call("POST", "/mcp", { jsonrpc: "2.0", id: 1, method: "tools/call", params }, headers);
  };
  await call("POST", "/v1/tasks", { id, title: `Task ${id}`, labels: [id] });
  const { claim } = await call<{ claim: { claim_id: string } }>("POST", "/v1/claims", { label: id });
  await call("POST", `/v1/tasks/${id}/thoughts`, THOUGHT, { "Idempotency-Key": id });
  await record({ "MCP-Protocol-Version": "2025-11-25" });
  await record(
    { "MCP-Protocol-Version": MODERN, "Mcp-Method": "tools/call", "Mcp-Name": "thought_record" },
    { "io.modelcontextprotocol/protocolVersion": MODERN, "io.modelcontextprotocol/clientCapabilities": {} },
  );
  await call("GET", `/v1/tasks/${id}`);
  await call("GET", `/v1/tasks/${id}/history`);
  await call("GET", `/v1/activity?task_id=${id}`);
  await call("GET", `/v1/search?query=gateway&task_id=${id}`);
  await call("PATCH", `/v1/tasks/${id}`, { status: "DONE", claim_id: claim.claim_id });
}

export async function benchMemory(): Promise<void> {
  const service = await startService({ inspect: true });
  try {
    printHeader("Requests", "workerd, resident", "The isolate's heap, after collection");
    const heaps: number[] = [];
    for (let round = 1; round <= ROUNDS; round++) {
      await inPool(CLIENTS, TASKS_A_ROUND, (turn) => workOnTask(service, `t${round}-${turn}`));
      const resident = residentBytes();
      const heap = await service.liveHeapBytes();
      heaps.push(heap);
      const requests = round * TASKS_A_ROUND * REQUESTS_A_TASK;
      printRow(requests.toLocaleString("en"), asMegabytes(resident), asMegabytes(heap));
    }
    const grown = (heaps[ROUNDS - 1] as number) - (heaps[WARM_UP - 1] as number);
    const each = grown / ((ROUNDS - WARM_UP) * TASKS_A_ROUND * REQUESTS_A_TASK);
    const target = verdict(`≤ ${MAX_BYTES_A_REQUEST}`, each <= MAX_BYTES_A_REQUEST);
    console.log(`\nAfter the warm-up the heap grew by ${each.toFixed(0)} bytes a request (${target}).`);
  } finally {
    await service.stop();
  }
}
