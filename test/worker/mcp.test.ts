import { env } from "cloudflare:workers";
import { Validator } from "@cfworker/json-schema";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, it } from "vitest";
import { CATALOGUE } from "../../src/core/service/catalogue.ts";
import worker from "../../src/worker.ts";
import { times } from "../support/client.ts";
import { nextUp } from "../support/fleet.ts";
import { partOf, ran, said, used } from "../support/transcripts.ts";
import { admin, BASE, connectMcp, fetchWorker } from "../support/workerd.ts";

const authorization = { Authorization: `Bearer ${admin.token}` };
const post = (body, headers) =>
  fetchWorker(`${BASE}/mcp`, {
    method: "POST",
    body: new TextEncoder().encode(body),
    headers: { ...authorization, ...headers },
  });
const toolCall = (name, input) =>
  JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params: { name, arguments: input } });
const size = (value) => Buffer.byteLength(JSON.stringify(value));

describe("protocol", () => {
  it.each([
    [{ pin: "2026-07-28" }, "2026-07-28"],
    ["auto", "2026-07-28"],
    ["legacy", "2025-11-25"],
  ])("serves the newer client in mode %j", async (mode, revision) => {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    await client.connect(
      new StreamableHTTPClientTransport(new URL(`${BASE}/mcp`), {
        fetch: fetchWorker,
        requestInit: { headers: authorization },
      }),
    );
    expect(client.getNegotiatedProtocolVersion()).toBe(revision);
    expect(client.getInstructions()).toContain("task_claim");
    expect((await client.listTools()).tools).toEqual((await (await connectMcp()).client.listTools()).tools);
    const created = await client.callTool({ name: "task_create", arguments: { id: "t", title: "T" } });
    expect(created.structuredContent).toEqual({ ok: true, data: await admin.get("/tasks/t") });
    const refused = await client.callTool({ name: "task_get", arguments: { idd: "t" } });
    expect(refused).toMatchObject({
      isError: true,
      structuredContent: { ok: false, error: { code: "INVALID_PARAMS" } },
    });
  });

  it("answers in JSON whatever the Accept header", async () => {
    for (const accept of [undefined, "*/*", "application/json", "text/event-stream", "text/html"]) {
      const response = await post(toolCall("server_ping"), accept && { Accept: accept });
      expect((await response.json()).result.structuredContent).toMatchObject({ ok: true, data: { actor: "admin" } });
    }
  });

  it("reads arguments that are null or a string", async () => {
    const result = async (...call) => (await (await post(toolCall(...call))).json()).result.structuredContent;
    expect(await result("task_list", null)).toMatchObject({ data: { total_count: 0 } });
    expect(await result("task_create", '{"title": "T"}')).toMatchObject({ data: { title: "T" } });
    expect(await result("task_create", [1])).toMatchObject({ error: { code: "INVALID_PARAMS" } });
    expect((await (await post(toolCall("token_create", {}))).json()).error.message).toContain("no tool");
  });

  it("refuses what is not a JSON-RPC post, and never with a 500", async () => {
    for (const body of ["", "{", "null", "5", "{}", '{"jsonrpc": "2.0", "id": 1}']) {
      const response = await post(body);
      expect([response.status, (await response.json()).error.code], body).toEqual([
        400,
        expect.toBeOneOf([-32700, -32600]),
      ]);
    }
    expect((await fetchWorker(`${BASE}/mcp`, { headers: authorization })).status).toBe(405);
  });

  it("gives the same envelope as text and as structure", async () => {
    const mcp = await connectMcp();
    const results = [
      await mcp.raw("server_health"),
      await mcp.raw("task_get", { id: "nope" }),
      await mcp.raw("task_get", {}),
    ];
    for (const { content, structuredContent } of results)
      expect(JSON.parse(content[0].text)).toEqual(structuredContent);
    expect(results).toMatchObject([
      { structuredContent: { ok: true, data: { status: "ok" } } },
      { isError: true, structuredContent: { ok: true, data: { ok: false, error: { code: "ERR_NOT_FOUND" } } } },
      {
        isError: true,
        structuredContent: { ok: false, error: { code: "INVALID_PARAMS", details: { issues: [{ path: ["id"] }] } } },
      },
    ]);
  });
});

describe("the catalogue", () => {
  it("offers these tools, in a list that strict clients accept", async () => {
    const list = await (await connectMcp()).client.listTools();
    expect(
      list.tools
        .map(({ name }) => name)
        .sort()
        .join(" "),
    ).toBe(
      "activity_list audit_session_start audit_verify_chain history_search merkle_finalize merkle_proof merkle_root server_health server_ping task_claim task_comment task_create task_get task_history task_list task_next_actions task_release task_update thought_record thought_record_list",
    );
    expect(size(list)).toBeLessThan(20_000);
    expect(JSON.stringify(list)).not.toMatch(/"(\$ref|anyOf|oneOf|allOf|outputSchema)"|"type":\[/);
    const expectTyped = (schema) => {
      expect(schema.type).toBeOneOf(["string", "integer", "boolean", "array", "object"]);
      for (const inner of schema.type === "array" ? [schema.items] : Object.values(schema.properties ?? {}))
        expectTyped(inner);
    };
    for (const { name, title, description, annotations, inputSchema } of list.tools) {
      expectTyped(inputSchema);
      expect(
        [title.length > 0, description.length > 40, Object.values(annotations).map((hint) => typeof hint)],
        name,
      ).toEqual([true, true, times(4, () => "boolean")]);
    }
  });

  it("gives every write an idempotency key, and marks every read", () => {
    for (const { name, rest, hints, input } of CATALOGUE) {
      const isRead = rest.method === "GET";
      expect([hints.readOnlyHint, "idempotency_key" in input.shape], name).toEqual([isRead, !isRead]);
    }
  });

  it("returns what /openapi.json promises", async () => {
    const { paths, components } = await (await fetchWorker(`${BASE}/openapi.json`)).json();
    const seen = new Set();
    async function call(method, template, body, id = "t") {
      const { operationId, responses, requestBody } = paths[`/v1${template.split("?")[0]}`][method.toLowerCase()];
      const reply = await admin.send(
        method,
        template.replace(/\{(commit|hash|transcript_id)\}/, "a".repeat(40)).replace(/\{\w+\}/, id),
        body,
      );
      const { schema } = responses[reply.status].content[reply.headers.get("Content-Type").split(";")[0]];
      expect(new Validator({ ...schema, components }, "2020-12").validate(reply.body).errors, operationId).toEqual([]);
      if (body)
        expect(
          new Validator(requestBody.content["application/json"].schema, "2020-12").validate(body).errors,
          operationId,
        ).toEqual([]);
      seen.add(operationId);
      return reply.body;
    }
    await call("POST", "/tokens", { name: "t", role: "agent" });
    await call("POST", "/tokens/{name}/rotate");
    await call("PUT", "/projects/{id}", { required_checks: ["build"] });
    await call("POST", "/tasks", { id: "t", title: "T", status: "VERIFY", project_id: "t" });
    await call("POST", "/tasks/{id}/rework", { comment: "c" });
    await admin.patch("/tasks/t", { status: "CANCELLED" });
    await call("POST", "/tasks/{id}/reopen", { reason: "r" });
    await call("POST", "/tasks/{id}/comments", { text: "c", url: "https://example.com" });
    await call("POST", "/tasks/{id}/approval", {});
    await call("PATCH", "/tasks/{id}", { commit: "a".repeat(40), assignee: null, force: true });
    await call("POST", "/sessions", { session_id: "t", intent: "i" });
    const record = await call("POST", "/tasks/{task_id}/thoughts", { type: "plan", content: "c", session_id: "t" });
    await call("POST", "/tasks/{task_id}/thoughts/batch", { records: [{ type: "plan", content: "c" }] });
    await call("POST", "/claims", {});
    await call(
      "POST",
      "/tasks/{id}/transcripts",
      partOf(0, [said("x"), ran("ls")], { transcript_id: "a".repeat(40), usage: [used()] }),
    );
    await call("POST", "/sessions/{session_id}/finalize");
    await call("POST", "/redactions", { index: record.log_index, reason: "r" });
    await worker.scheduled({}, env);
    for (const { rest } of CATALOGUE.filter(({ rest }) => rest.method === "GET")) {
      await call(
        "GET",
        rest.path
          .replace("consistency", "$&?from=1")
          .replace("search", "$&?query=c")
          .replace("backups/export", "$&?log=cairn.test/log"),
        undefined,
        rest.path.includes("record_id") ? record.id : "t",
      );
    }
    for (const template of ["/tasks/{id}/claim?force=true", "/tasks/{id}", "/tokens/{name}"])
      await call("DELETE", template);
    await fetchWorker(`${BASE}/ui/sign-in`, { method: "POST", body: new URLSearchParams({ token: admin.token }) });
    await call("DELETE", "/grants/{id}", undefined, (await call("GET", "/grants")).grants[0].id);
    let { cursor } = await call("POST", "/repair", {});
    while (cursor) ({ cursor } = await call("POST", "/repair", { cursor }));
    await call("DELETE", "/repair");
    const unseen = CATALOGUE.map(({ name }) => name).filter((name) => !seen.has(name));
    expect(unseen.sort()).toEqual(["log_restart", "restore_finish", "restore_load", "restore_start"]);
  });
});

describe("OpenAPI", () => {
  it("names the shapes that operations share", async () => {
    const { paths, components } = await (await fetchWorker(`${BASE}/openapi.json`)).json();
    const named = (name) => ({ $ref: `#/components/schemas/${name}` });
    expect(paths["/v1/tasks/{id}"].get.responses[200].content["application/json"].schema).toEqual(named("Task"));
    expect(components.schemas).toMatchObject({
      TaskPage: { properties: { tasks: { items: named("Task") } } },
      TaskClaimResult: { properties: { recent_thoughts: { items: named("Record") } } },
      Problem: { properties: { unmet: { items: { required: ["field", "cause", "remedy"] } } } },
    });
  });
});

describe("reply sizes", () => {
  it.each([
    ["thought_record_list", {}, "records", "cursor", 13],
    ["task_history", { id: "t0" }, "entries", "cursor", 14],
    ["task_list", {}, "tasks", "offset", 13],
  ])("cuts %s at about 40 KB, and says how to go on", async (tool, input, list, resume, total) => {
    const mcp = await connectMcp();
    const texts = ["x".repeat(65_536), ...times(12, () => "é".repeat(8000))];
    for (const [task, description] of texts.entries()) await admin.task(`t${task}`, { description });
    await admin.batch("t0", texts);
    const pages = [await mcp.call(tool, input)];
    while (pages.at(-1)[`next_${resume}`])
      pages.push(await mcp.call(tool, { ...input, [resume]: pages.at(-1)[`next_${resume}`] }));
    expect(new Set(pages.flatMap((page) => page[list].map((item) => item.log_index ?? item.id))).size).toBe(total);
    expect(pages.filter((page) => page[list].length === 0 || (page[list].length > 1 && size(page) > 40_000))).toEqual(
      [],
    );
    expect(pages.length).toBeLessThan(9);
  });

  it("keeps a write's reply the same size as history grows", async () => {
    const mcp = await connectMcp();
    await admin.task("t");
    // Its first claim gives it a started_at.
    await nextUp();
    const replySizes = async (assignee) => {
      await admin.batch(
        "t",
        times(100, () => "history"),
      );
      const calls = [
        ["thought_record", { task_id: "t", type: "plan", content: "c" }],
        ["task_update", { id: "t", patch: { assignee } }],
        ["task_claim", {}],
        ["task_release", { id: "t", force: true }],
      ];
      const sizes = [];
      for (const call of calls)
        sizes.push(JSON.stringify(await mcp.call(...call)).replace(/"log_index":\d+/g, "").length);
      return sizes;
    };
    expect(await replySizes("a")).toEqual(await replySizes("b"));
  });
});
