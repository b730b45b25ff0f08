import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { startProxy } from "../support/backlogs.ts";
import { cairn } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;
let replacement;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
  await admin.task("R-1", { project_id: "read" });
  await admin.task("R-2");
  const { id } = await admin.think("R-1", "Use Redis for the cache \x1b[2J", { type: "decision" });
  replacement = await admin.think("R-1", "Drop the cache", { type: "decision", supersedes: id });
});

const json = async (...args) => JSON.parse((await cairn([...args, "--json"], server)).stdout);

describe("cairn search", () => {
  it("finds a decision, and says that it no longer stands", async () => {
    const { stdout } = await cairn(["search", "why", "redis?"], server);
    expect(stdout).toContain(`R-1  decision by admin (superseded by ${replacement.id})\n    Use`);
    expect(stdout).not.toContain("\x1b");
    expect(await json("search", "cache", "--limit", "1")).toMatchObject({ results: [{ task_id: "R-1" }], more: true });
    expect((await cairn(["search", "cache", "--task", "R-2"], server)).stdout).toBe("Nothing matches.\n");
  });
});

describe("cairn activity", () => {
  it("shows the latest entries, oldest first", async () => {
    const { stdout } = await cairn(["activity", "--limit", "2"], server);
    expect(stdout).toMatch(/^#\d+ {2}\S+ {2}R-1 {2}admin recorded a decision.*Use Redis.*Drop the cache\n$/s);
    const { entries } = await json("activity", "--project", "read", "--kind", "task.created");
    expect(entries).toMatchObject([{ task_id: "R-1" }]);
    const between = (since, until) => json("activity", "--limit", "1", "--since", since, "--until", until);
    expect((await between("2000-01-01", "2999-01-01")).entries).toHaveLength(1);
    expect((await between("2000-01-01", "2000-01-02")).entries).toEqual([]);
  });

  it("follows without a gap or a repeat, also over a lost connection, and ends with its reader", async () => {
    let lost = 0;
    const proxy = await startProxy(server, async ({ url }, forward) => {
      const reply = await forward();
      return url.includes("wait_seconds") && lost++ === 0 ? undefined : reply;
    });
    const args = ["dist/cli.js", "activity", "--follow", "--json", "--task", "R-1", "--limit", "1"];
    const child = spawn(process.execPath, args, { env: proxy.env, stdio: ["ignore", "pipe", "ignore"] });
    onTestFinished(() => void child.kill());
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    const next = async () => JSON.parse((await lines.next()).value).content;
    expect(await next()).toBe("Drop the cache");
    await admin.think("R-2", "Another task's");
    await admin.batch("R-1", ["One", "Two"]);
    expect([await next(), await next()]).toEqual(["One", "Two"]);
    const exited = once(child, "exit");
    child.stdout.destroy();
    await admin.think("R-1", "Unread");
    expect((await exited)[0]).toBe(0);
  });
});

it("prints a period's numbers, and calls an unknown cost unknown", async () => {
  await admin.task("I-1", { project_id: "numbers" });
  await admin.think("I-1");
  const usage = [{ model: "local\x1b[2J", input_tokens: 1200, output_tokens: 5 }];
  await admin.post("/tasks/I-1/transcripts", { transcript_id: "t", part: 0, program: "p", events: [], usage });
  await admin.patch("/tasks/I-1", { status: "DONE" });
  const { stdout } = await cairn(["insights", "--project", "numbers", "--since", "2020-01-01"], server);
  expect(stdout).toMatch(/^From 2020-01-01T00:00:00Z.*1 done, 0 cancelled/);
  expect(stdout).toMatch(/By model\n {2}local[ -~]+: 1,200 tokens in, 5 out, cost unknown/);
});
