// What only a real socket shows: kept-alive connections, and the moments around a start.
import { once } from "node:events";
import { cpSync } from "node:fs";
import { Agent, request } from "node:http";
import { createServer } from "node:net";
import { text } from "node:stream/consumers";
import { beforeAll, describe, expect, it } from "vitest";
import { sleep } from "../support/client.ts";
import { cairn, newFolder, SECRETS, startServer } from "../support/node.ts";
import { webhookClient } from "../support/webhooks.ts";

async function takePort() {
  const holder = createServer().listen(0, "127.0.0.1");
  await once(holder, "listening");
  return { port: holder.address().port, free: () => once(holder.close(), "close") };
}

describe("a running server", () => {
  let server;
  beforeAll(async () => {
    server = await startServer();
  });

  async function send(agent, method, path, headers, body) {
    const outgoing = request(server.url + path, { agent, method, headers }).end(body);
    const [response] = await once(outgoing, "response");
    await text(response);
    return { status: response.statusCode, isReused: outgoing.reusedSocket };
  }

  it("keeps the connection after any answer that leaves a body unread", async () => {
    const token = { Authorization: `Bearer ${server.admin.token}` };
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    const expectKept = async (status, ...sent) => {
      const replies = [(await send(agent, ...sent)).status, await send(agent, "GET", "/v1/ping", token)];
      expect(replies, JSON.stringify(sent.slice(0, 3))).toEqual([status, { status: 200, isReused: true }]);
    };
    for (const [status, method, path, headers] of [
      [401, "POST", "/v1/tasks", {}],
      [401, "POST", "/mcp", {}],
      [401, "POST", "/webhooks/github", {}],
      [404, "POST", "/nowhere", {}],
      [403, "POST", "/v1/tasks", { ...token, Origin: "https://example.com" }],
      [405, "PUT", "/v1/tasks", token],
      [303, "POST", "/ui/tokens", {}],
      [200, "GET", "/v1/ping", token],
    ]) {
      await expectKept(status, method, path, { ...headers, "Content-Length": 2 }, "{}");
      await expectKept(status, method, path, { ...headers, "Transfer-Encoding": "chunked" }, " ".repeat(200_000));
    }
    await expectKept(413, "POST", "/v1/tasks", token, "[".repeat(200_000));
    await expectKept(413, "POST", "/ui/sign-in", {}, " ".repeat(200_000));
    agent.destroy();
  });

  it.each(["Bearer TOKEN ", "Bearer TOKEN\t ", "bearer   TOKEN"])("takes %j", async (form) => {
    const headers = { Authorization: form.replace("TOKEN", server.admin.token) };
    const ping = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "ping" });
    const replies = [await send(false, "GET", "/v1/ping", headers), await send(false, "POST", "/mcp", headers, ping)];
    expect(replies).toMatchObject([{ status: 200 }, { status: 200 }]);
  });
});

describe("starting", () => {
  it.each([
    ["a first start", undefined],
    ["an upgrade", "test/fixtures/v1/data"],
  ])("stores the first delivery that reaches the port during %s", async (_name, earlier) => {
    const data = newFolder();
    if (earlier) cpSync(earlier, data, { recursive: true });
    const { port, free } = await takePort();
    await free();
    const starting = startServer({ data, port });
    const ci = webhookClient(fetch, `http://127.0.0.1:${port}`, SECRETS);
    let reply;
    while (!reply) {
      reply = await ci
        .github("status", { id: 1, sha: "b".repeat(40), context: "c", state: "success" })
        .catch((error) => {
          expect(error.cause?.code).toBe("ECONNREFUSED");
          return sleep(5);
        });
    }
    expect(reply).toMatchObject({ http: 200, status: "stored" });
    await (await starting).stop();
  });

  it("says only that the port is in use", async () => {
    const { port, free } = await takePort();
    const { code, stdout, stderr } = await cairn(["serve", "--port", String(port), "--data", newFolder()]);
    await free();
    expect([code, stdout, stderr.trimEnd().split("\n")]).toEqual([2, "", [expect.stringContaining("is in use")]]);
  });
});
