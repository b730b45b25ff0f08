// What earlier releases stored. Never change these fixtures or weaken this test: fix the code.
import { cpSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { parseLines, restClient } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder, startServer } from "../support/node.ts";

const path = (name) => resolve("test/fixtures/v1", name);
const read = (name) => readFileSync(path(name), "utf8");

describe("format version 1", () => {
  it("has these fields in each kind of entry", () => {
    const fields = {};
    for (const { entry } of parseLines(read("export.jsonl")).slice(1, -1)) {
      const { v, kind, at, actor, ...rest } = entry;
      fields[kind] = [...new Set([...(fields[kind]?.split(" ") ?? []), ...Object.keys(rest)])].sort().join(" ");
    }
    expect(fields).toEqual({
      "task.created": "assignee commit depends_on detail_hash gates priority project_id prose status task_id task_seq",
      "task.updated": "commit description detail_hash evidence forced from_status prose status task_id task_seq",
      "task.deleted": "task_id task_seq",
      "task.claimed": "agent_id claim_id expires_at task_id task_seq",
      "task.released": "claim_id forced task_id task_seq",
      "task.approved": "commit task_id task_seq",
      thought: "agent_id hash id prev_hash session_id task_id task_seq timestamp type",
      redaction: "detail_hash index target_seq task_id task_seq",
      ci: "attempt commit conclusion detail_hash event name provider_time repository result_id run_id source status workflow",
      "session.started": "detail_hash for_task session_id",
      "session.sealed": "algorithm record_count root session_id",
      "token.created": "expires_at name role token_hash",
      "token.revoked": "name",
      "log.restarted": "origin previous_checkpoint previous_key",
    });
  });

  it("still verifies as an export and as a proof", async () => {
    const verify = async (file) =>
      JSON.parse(
        (await cairn(["verify", path(file), "--json", "--key", read("verifier-key"), "--since", path("checkpoint")]))
          .stdout,
      );
    expect(await verify("export.jsonl")).toMatchObject({
      valid: true,
      size: 22,
      record_count: 3,
      redacted_count: 1,
      seal_count: 1,
    });
    expect(await verify("proof.json")).toMatchObject({ valid: true, sealed: true });
  });

  it("still opens as a data folder, and takes more writes", async () => {
    const data = newFolder();
    cpSync(path("data"), data, { recursive: true });
    const server = await startServer({ data });
    const agent = restClient(fetch, server.url, read("agent-token"));
    expect(parseLines(await agent.get("/export"))).toMatchObject(parseLines(read("export.jsonl")));
    expect(await agent.verify()).toMatchObject({ valid: true, log_size: 22 });
    expect(await agent.get("/tasks/done")).toMatchObject({
      title: "Café ☕",
      status: "DONE",
      ci: { status: "success" },
    });

    expect(await agent.think("open", "Once", { idempotency_key: "kept" })).toMatchObject({ log_index: 21 });
    expect(await agent.post("/claims")).toMatchObject({ task: { id: "open" } });
    await agent.think("open", "More", { session_id: "unsealed" });
    await agent.post("/sessions/unsealed/finalize");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, size: 25, seal_count: 2 });
  });
});
