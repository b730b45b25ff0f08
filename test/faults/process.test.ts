import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { expectOneChain, inParallel, sleep, times } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder, startServer } from "../support/node.ts";

const WRITERS = 32;
const TASKS = 4;

describe("kill -9", () => {
  it("loses no acknowledged write in five kills under 32 writers, and retries add no duplicate", {
    timeout: 240_000,
  }, async () => {
    let server = await startServer();
    await inParallel(TASKS, (task) => server.admin.task(`t${task}`));
    const acknowledged = new Map();
    const write = (key) => server.admin.think(`t${key.split("/")[1] % TASKS}`, key, { idempotency_key: key });

    for (let kill = 0; kill < 5; kill++) {
      const unanswered = inParallel(WRITERS, async (writer) => {
        for (let turn = 0; turn < 2000; turn++) {
          const key = `${kill}/${writer}/${turn}`;
          const record = await write(key).catch(() => undefined);
          if (!record) return key;
          acknowledged.set(key, record);
        }
      });
      await expect
        .poll(() => acknowledged.size, { timeout: 60_000 })
        .toBeGreaterThan(acknowledged.size + 150 + 37 * kill);
      await server.stop("SIGKILL");
      const retries = await unanswered;
      server = await startServer({ data: server.data });

      const survived = new Map((await server.admin.records()).map((record) => [record.content, record]));
      expect([...acknowledged.keys()].map((key) => survived.get(key))).toEqual([...acknowledged.values()]);
      for (const key of retries) acknowledged.set(key, await write(key));
    }

    const stored = await server.admin.records();
    expect(stored).toEqual([...acknowledged.values()].sort((left, right) => left.log_index - right.log_index));
    for (const task of times(TASKS, (task) => `t${task}`))
      expectOneChain(stored.filter(({ task_id }) => task_id === task));
    expect(await server.admin.verify()).toMatchObject({ valid: true });
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, record_count: stored.length });
  });

  it("of the command alone leaves no workerd holding the port", async () => {
    const first = await startServer();
    await first.admin.task("t");
    await first.stop("SIGKILL", first.pid);
    const second = await startServer({ data: first.data, port: new URL(first.url).port });
    expect(await second.admin.get("/tasks/t")).toMatchObject({ id: "t" });
  });
});

it.each(["SIGINT", "SIGTERM"])("ends with 0 when %s reaches all its processes, as Ctrl-C does", async (signal) => {
  // The processes race, so one round could pass by luck.
  for (let round = 0; round < 4; round++) expect(await (await startServer()).stop(signal)).toBe(0);
});

const serveOn = (data) => cairn(["serve", "--port", "0", "--data", data]);

describe("a second server on one folder", () => {
  const REFUSED = { code: 2, stderr: expect.stringContaining("Another server is using") };

  it.concurrent.each([
    ["with its locks", []],
    ["with no lock but SQLite's, like a 1.0 server", ["lock", "server.lock"]],
  ])("is refused while the first is suspended %s", async (_name, removed) => {
    const first = await startServer();
    await first.admin.task("t");
    process.kill(-first.pid, "SIGSTOP");
    try {
      // A 1.0 server takes the folder once this date is two seconds past.
      expect(statSync(join(first.data, "lock")).mtimeMs).toBeGreaterThan(Date.now() + 1e10);
      for (const name of removed) rmSync(join(first.data, name), { recursive: true });
      expect(await serveOn(first.data)).toMatchObject(REFUSED);
    } finally {
      process.kill(-first.pid, "SIGCONT");
    }
    await first.admin.think("t");
    expect(await exportAndVerify(first)).toMatchObject({ code: 0, record_count: 1 });
    await first.stop();
    expect(existsSync(join(first.data, "lock"))).toBe(false);
  });

  it("is refused while a 1.0 server keeps its marker fresh, and starts once that is dead", async () => {
    const data = newFolder();
    mkdirSync(join(data, "lock"));
    const touching = setInterval(() => utimesSync(join(data, "lock"), new Date(), new Date()), 200);
    expect(await serveOn(data).finally(() => clearInterval(touching))).toMatchObject(REFUSED);
    expect(await (await startServer({ data })).admin.task("t")).toMatchObject({ id: "t" });
  });

  it("loses the race, of several that start at once", async () => {
    const data = newFolder();
    const starts = await Promise.allSettled(times(3, () => startServer({ data })));
    expect(starts.map(({ reason }) => reason?.message ?? "started").sort()).toEqual([
      "cairn serve exited with 2",
      "cairn serve exited with 2",
      "started",
    ]);
  });
});

describe("a missing signing key", () => {
  it("stops the start, until it is put back or a new log is started", async () => {
    let server = await startServer();
    const { data } = server;
    const path = join(data, "signing-key");
    const key = readFileSync(path);
    await server.admin.task("t");
    await server.stop();
    rmSync(path);
    const { code, stderr } = await serveOn(data);
    expect([code, existsSync(path)]).toEqual([2, false]);
    for (const remedy of [path, "cairn keygen", "/v1/log/restart"]) expect(stderr).toContain(remedy);

    writeFileSync(path, key);
    server = await startServer({ data });
    await server.admin.think("t");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, record_count: 1 });
    await server.stop();

    writeFileSync(path, (await cairn(["keygen"])).stdout);
    server = await startServer({ data });
    await server.admin.post("/log/restart");
    await server.admin.think("t");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, record_count: 2 });
  });

  it("is made after a first start that died before it had a database", async () => {
    const [other, data] = [await startServer(), newFolder()];
    const env = { CAIRN_SIGNING_KEY: (await cairn(["keygen"])).stdout };
    const died = await cairn(["serve", "--port", new URL(other.url).port, "--data", data], { env });
    expect([died.code, existsSync(join(data, "signing-key"))]).toEqual([2, false]);
    const server = await startServer({ data });
    await server.admin.task("t");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
  });
});

describe("clients", () => {
  function open(server, path, headers = {}) {
    const outgoing = request(`${server.url}/v1${path}`, {
      method: "POST",
      agent: false,
      headers: { Authorization: `Bearer ${server.admin.token}`, ...headers },
    });
    return outgoing.on("error", () => undefined);
  }

  it("that hang up leave no task or session stuck, and can retry", async () => {
    const server = await startServer();
    const { admin } = server;
    await admin.task("t");
    const hangUp = async (path, body, afterMs) => {
      const outgoing = open(server, path).end(JSON.stringify(body));
      await once(outgoing, "finish");
      await sleep(afterMs);
      outgoing.destroy();
    };
    for (let turn = 0; turn < 20; turn++) {
      const session_id = `s${turn}`;
      await admin.post("/sessions", { session_id, intent: "i" });
      for (const [path, body] of [
        ["/tasks/t/thoughts", { type: "plan", content: "c", session_id, idempotency_key: `thought ${turn}` }],
        [`/sessions/${session_id}/finalize`, { idempotency_key: `seal ${turn}` }],
      ]) {
        await hangUp(path, body, turn % 5);
        await admin.post(path, body);
      }
    }
    const halfSent = open(server, "/tasks/t/thoughts", { "Content-Length": 500 });
    halfSent.write('{"type": "plan", "content": "half"}');
    await sleep(50);
    halfSent.destroy();
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, record_count: 20, seal_count: 20 });
  });

  it("get a 413 before they finish sending too much", async () => {
    const server = await startServer();
    for (const [headers, start] of [
      [{ "Content-Length": 1e9 }, "{"],
      [{ "Content-Length": 8e6 }, "{"],
      [{}, " ".repeat(4 * 1024 * 1024 + 1)],
      [{}, "[".repeat(100)],
    ]) {
      const outgoing = open(server, "/tasks", headers);
      outgoing.write(start);
      const [response] = await once(outgoing, "response");
      expect(response.statusCode).toBe(413);
      outgoing.destroy();
    }
    // Many times, because a reset that hides the refusal is a race.
    for (let turn = 0; turn < 20; turn++) {
      expect(await server.admin.refused("POST", "/tasks", " ".repeat(8_000_000))).toMatchObject({
        code: "ERR_TOO_LARGE",
      });
    }
    expect(await server.admin.task("t")).toMatchObject({ id: "t" });
  });
});
