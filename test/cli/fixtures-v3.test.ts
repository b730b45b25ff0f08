// What release 1.2 stored. Never change these fixtures or weaken this test: fix the code.
import { cpSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { parseLines, restClient } from "../support/client.ts";
import { cairn, exportAndVerify, newFolder, startServer } from "../support/node.ts";

const path = (name) => resolve("test/fixtures/v3", name);
const read = (name) => readFileSync(path(name), "utf8");
const lines = parseLines(read("export.jsonl")).slice(1, -1);

describe("format version 3", () => {
  it("has these fields in each kind of entry", () => {
    const fields = {};
    for (const { entry } of lines) {
      const { v, kind, at, actor, rules, ...rest } = entry;
      expect([v, rules]).toEqual([1, 3]);
      fields[kind] = [...new Set([...(fields[kind]?.split(" ") ?? []), ...Object.keys(rest)])].sort().join(" ");
    }
    expect(fields).toEqual({
      ci: "attempt commit conclusion detail_hash event name provider_time ref repository result_id run_id source status suite_id trigger workflow",
      "log.repaired": "entries nonce removed repeated rows texts",
      "log.restarted": "origin previous_checkpoint previous_key",
      "project.policy": "gates leads_only max_attempts name nonce repositories required_checks",
      pull_request: "base detail_hash event_id head merge name number provider_time repository review source state",
      redaction: "detail_hash index target_seq task_id task_seq",
      "session.closed": "nonce session_id",
      "session.sealed": "algorithm record_count root session_id",
      "session.started": "detail_hash for_task session_id",
      "task.approved": "commit detail_hash task_id task_seq",
      "task.claimed": "agent_id claim_id expires_at renewed resumed task_id task_seq",
      "task.commented": "answers detail_hash question reviews_change sha256 task_id task_seq",
      "task.created":
        "assignee commit default_gates depends_on detail_hash gates labels parent_id priority project_id prose status task_id task_seq",
      "task.deleted": "task_id task_seq",
      "task.released": "claim_id detail_hash forced task_id task_seq wait_for wait_until",
      "task.reopened": "default_gates detail_hash from_status gates status task_id task_seq",
      "task.reworked": "detail_hash from_status status task_id task_seq",
      "task.updated":
        "commit description detail_hash evidence from_status of_another prose shared_commit status task_id task_seq",
      "task.woken": "commit task_id task_seq verdict",
      thought: "agent_id hash id prev_hash session_id supersedes supersedes_actor task_id task_seq timestamp type",
      "token.accepted": "name token_hash",
      "token.created": "expires_at identity invite name owner projects role token_hash",
      "token.revoked": "name",
      "token.rotated": "name token_hash",
      transcript: "commits events events_hash part program task_id task_seq transcript_id usage",
    });
  });

  it("still verifies as an export, a record's proof and a task's proof", async () => {
    const verify = async (file) =>
      JSON.parse((await cairn(["verify", path(file), "--json", "--key", read("verifier-key")])).stdout);
    const [exported, record, task] = await Promise.all(["export.jsonl", "proof.json", "task-proof.json"].map(verify));
    expect(exported).toMatchObject({ valid: true, size: lines.length, redacted_count: 1, seal_count: 2 });
    expect(record).toMatchObject({ valid: true, sealed: true });
    expect(task).toMatchObject({ valid: true });
  });

  it("still has a backup of each log, which reads as an export", async () => {
    const data = newFolder();
    cpSync(path("data"), data, { recursive: true });
    const { admin } = await startServer({ data });
    const { backups } = await admin.get("/backups");
    const restart = lines.find(({ entry }) => entry.kind === "log.restarted");
    expect(backups.map(({ size }) => size).sort()).toEqual([restart.index, lines.length]);
    for (const { log, size } of backups) {
      const copied = parseLines(await admin.get(`/backups/export?log=${encodeURIComponent(log)}`));
      expect(copied.slice(1, -1)).toEqual(lines.slice(0, size));
    }
  });

  it("still opens as a data folder, and takes more writes", async () => {
    const data = newFolder();
    cpSync(path("data"), data, { recursive: true });
    const server = await startServer({ data });
    const { admin } = server;
    const agent = restClient(fetch, server.url, read("agent-token"));
    expect(parseLines(await admin.get("/export"))).toMatchObject(parseLines(read("export.jsonl")));
    expect(await admin.verify()).toMatchObject({ valid: true, log_size: lines.length });
    expect(await agent.get("/tasks/done")).toMatchObject({
      ...{ title: "Café ☕", status: "DONE", parent_id: "epic", labels: ["x"] },
      ci: { status: "success", checks: [{ name: "CI", run_id: 2 }, { name: "tests" }] },
    });
    expect((await agent.get("/search?query=porcelain")).results).toMatchObject([{ task_id: "done" }]);
    expect((await agent.refused("GET", "/export")).code).toBe("ERR_FORBIDDEN");
    const part = lines.find(({ entry }) => entry.kind === "transcript");
    const { events } = await agent.get(`/tasks/done/transcripts/${part.entry.transcript_id}`);
    expect(events).toMatchObject(part.transcript_events);

    expect(await agent.think("open", "Once", { idempotency_key: "kept" })).toMatchObject({
      log_index: lines.length - 1,
    });
    expect(await agent.post("/claims", { label: "y" })).toMatchObject({ task: { id: "open" } });
    await agent.think("open", "More", { session_id: "unsealed" });
    await agent.post("/sessions/unsealed/finalize");
    expect(await exportAndVerify(server)).toMatchObject({ code: 0, size: lines.length + 3, seal_count: 3 });
  });
});
