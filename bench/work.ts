// What `cairn work` adds to a task, how soon a finished one is DONE, and what an idle runner asks of the server.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { Task } from "../src/schema/tasks.ts";
import { asTime, median, milliseconds, printHeader, printRow, verdict } from "./measure.ts";
import { type Service, startService } from "./service.ts";

const TASKS = 15;
const IDLE_MS = 25_000;

/** Notes when it starts and ends, so that the gaps between its runs are the runner's own time. */
const FINISH = `
const { CAIRN_URL, CAIRN_TOKEN, CAIRN_TASK, CAIRN_CLAIM_ID: claim_id, HOME } = process.env;
const headers = { Authorization: "Bearer " + CAIRN_TOKEN, "Content-Type": "application/json" };
const call = (method, path, body) =>
  fetch(CAIRN_URL + "/v1/tasks/" + CAIRN_TASK + path, { method, headers, body: JSON.stringify(body) });
call("POST", "/thoughts", { type: "reflection", content: "It works." })
  .then(() => call("PATCH", "", { claim_id, status: "VERIFY" }))
  .then(() => call("DELETE", "/claim", { claim_id, finish: true }))
  .then(() => {
    console.log("Finished.");
    require("node:fs").appendFileSync(HOME + "/times", performance.timeOrigin + " " + Date.now() + "\\n");
    process.exit();
  });
`;

/** Stands before the service, which adds an agent's token, and counts the claims that are open at once. */
async function startCounter(service: Service): Promise<{ url: string; claims: { most: number }; close(): void }> {
  const claims = { open: 0, most: 0 };
  const server = createServer(async (request, response) => {
    const { method = "GET", url = "" } = request;
    if (url === "/v1/log/key") return response.end("unused");
    const weight = url === "/v1/claims" ? 1 : 0;
    claims.open += weight;
    claims.most = Math.max(claims.most, claims.open);
    const reply = await service.call(method, url, method === "GET" ? undefined : ((await json(request)) as object));
    claims.open -= weight;
    return response.end(JSON.stringify(reply));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, claims, close: () => server.close() };
}

async function timeToDone(service: Service, id: string): Promise<number> {
  return milliseconds(async () => {
    await service.call("POST", `/v1/tasks/${id}/approval`, {}, service.asAdmin);
    while ((await service.call<Task>("GET", `/v1/tasks/${id}`)).status !== "DONE") await sleep(10);
  });
}

/** The repository is a clone of this one, so the runner's time includes a fetch from a local remote. */
export async function benchWork(): Promise<void> {
  const home = mkdtempSync(join(tmpdir(), "cairn-bench-"));
  const service = await startService();
  const counter = await startCounter(service);
  const env = { HOME: home, PATH: process.env.PATH, CAIRN_URL: counter.url, CAIRN_TOKEN: "added-by-the-counter" };
  const cwd = join(home, "repository");
  const git = async (...args: string[]): Promise<unknown> => execFileSync("git", args, { cwd, env });
  const work = (...flags: string[]): ReturnType<typeof spawn> =>
    spawn(process.execPath, [resolve("dist/cli.js"), "work", ...flags, "--", process.execPath, "-e", FINISH], {
      ...{ cwd, env },
      stdio: ["ignore", "ignore", "inherit"],
    });
  try {
    execFileSync("git", ["clone", "--quiet", ".", cwd], { env });
    const ids = Array.from({ length: TASKS }, (_, position) => `t${position}`);
    const adding: number[] = [];
    for (const id of ids) {
      await service.call("POST", "/v1/tasks", { id, title: id, gates: ["approval"] });
      adding.push(await milliseconds(() => git("worktree", "add", "--quiet", join(home, id))));
    }
    await once(work("--until-idle"), "exit");
    const stamps = readFileSync(join(home, "times"), "utf8").trim().split(/\s/).map(Number);
    const gaps = ids.slice(1).map((_, run) => Number(stamps[2 * run + 2]) - Number(stamps[2 * run + 1]));
    const finishing: number[] = [];
    for (const id of ids) finishing.push(await timeToDone(service, id));

    counter.claims.most = 0;
    const idle = work("--parallel", "8");
    await sleep(IDLE_MS);
    idle.kill("SIGINT");
    await once(idle, "exit");

    const [own, add, slowest, { most }] = [median(gaps), median(adding), Math.max(...finishing), counter.claims];
    printHeader("`cairn work`", "Measured", "Target");
    printRow(
      "The runner's own time for a task",
      asTime(own),
      verdict(`≤ ${asTime(add)} for \`git worktree add\`, plus 500 ms`, own <= add + 500),
    );
    printRow(`From the last gate to DONE, slowest of ${TASKS}`, asTime(slowest), verdict("< 2 s", slowest < 2000));
    printRow("Calls that an idle runner with 8 slots has waiting", String(most), verdict("1", most === 1));
  } finally {
    counter.close();
    await service.stop();
    rmSync(home, { recursive: true, force: true });
  }
}
