import { describe, expect, it } from "vitest";
import { CATALOGUE } from "../../src/core/service/catalogue.ts";
import { sleep } from "../support/client.ts";
import { skip, stopClock } from "../support/clock.ts";
import { canonical, sha256 } from "../support/reference.ts";
import { admin, BASE, connectMcp, fetchWorker, query, tamper, useSettings, withToken } from "../support/workerd.ts";

const pathOf = ({ rest }) => rest.path.replace(/\{\w+\}/g, "x");

describe("tokens and roles", () => {
  it("gives no data without a good token", async () => {
    for (const token of [undefined, "wrong", `cairn_${"0".repeat(64)}`]) {
      for (const operation of CATALOGUE) {
        const { status, headers } = await withToken(token).send(operation.rest.method, pathOf(operation));
        expect([status, headers.get("WWW-Authenticate")], operation.name).toEqual([
          401,
          expect.stringMatching(/^Bearer /),
        ]);
      }
      await expect(connectMcp(token ?? "")).rejects.toMatchObject({ code: 401 });
    }
    expect(await (await fetchWorker(`${BASE}/health`)).json()).toEqual({ status: "ok", version: expect.any(String) });
  });

  it("lets each role do exactly its share", async () => {
    const adminOnly = [
      "backup_get",
      "backup_list",
      "deployment_check",
      "ledger_redact",
      "log_restart",
      "repair_step",
      "repair_stop",
      "restore_finish",
      "restore_load",
      "restore_start",
      "token_create",
      "token_revoke",
      "token_rotate",
    ];
    const leadOnly = ["project_set_policy", "task_approve", "task_delete", "task_reopen", "task_rework"];
    const agentOnly = [
      "audit_session_start",
      "merkle_finalize",
      "task_claim",
      "task_comment",
      "task_create",
      "task_release",
      "task_update",
      "thought_record",
      "thought_record_batch",
      "transcript_add",
    ];
    const expected = {
      admin: [],
      lead: adminOnly,
      agent: [...adminOnly, ...leadOnly],
      auditor: [...adminOnly, ...leadOnly, ...agentOnly],
    };
    for (const [role, forbidden] of Object.entries(expected)) {
      const client = await admin.as(role, `the-${role}`);
      const refused = [];
      for (const operation of CATALOGUE) {
        if ((await client.send(operation.rest.method, pathOf(operation))).status === 403) refused.push(operation.name);
      }
      expect(refused.sort(), role).toEqual(forbidden.toSorted());
    }
  });

  it("stores only a hash, names the actor, and never reuses a name", async () => {
    const agent = await admin.as("agent", "builder");
    await agent.task("t");
    expect(await agent.think("t", "c", { agent_id: "admin" })).toMatchObject({ actor: "builder", agent_id: "admin" });
    expect(JSON.stringify([await query("SELECT * FROM tokens"), await admin.get("/export")])).not.toContain(
      agent.token.slice(6),
    );
    await admin.remove("/tokens/builder");
    expect((await agent.refused("GET", "/ping")).message).toContain("revoked");
    for (const name of ["builder", "admin", "Admin", "ci:github"]) {
      expect(await admin.refused("POST", "/tokens", { name, role: "agent" })).toMatchObject({ code: "INVALID_PARAMS" });
    }
    expect((await admin.get("/tokens")).tokens).toEqual([
      {
        name: "builder",
        role: "agent",
        created_by: "admin",
        created_at: expect.any(String),
        expires_at: null,
        revoked_at: expect.any(String),
      },
    ]);
  });

  it("stops trusting a token that another isolate revoked, within 5 seconds", async () => {
    const agent = await admin.as("agent");
    await agent.get("/ping");
    // All that this isolate would see of such a revocation is its entry.
    await query(
      "INSERT INTO ledger (idx, entry, mac) VALUES (1, ?, '')",
      canonical({ v: 1, rules: 3, kind: "token.revoked", name: "agent" }),
    );
    await sleep(4500);
    expect(await agent.refused("GET", "/ping")).toMatchObject({ status: 401 });
  });

  it("ends a token at its expiry", async () => {
    stopClock();
    const expires_at = new Date(Date.now() + 2000).toISOString();
    const agent = withToken((await admin.post("/tokens", { name: "brief", role: "agent", expires_at })).token);
    await agent.get("/ping");
    skip(2020);
    expect((await agent.refused("GET", "/ping")).message).toContain("expired");
    expect((await admin.refused("POST", "/tokens", { name: "late", role: "agent", expires_at })).message).toContain(
      "past",
    );
  });

  it("gives someone who can write to D1 neither a token nor a higher role", async () => {
    const agent = await admin.as("agent");
    const token_hash = sha256("cairn_forged").toString("hex");
    const entry = canonical({ v: 1, kind: "token.created", name: "spy", role: "admin", token_hash, expires_at: null });
    await tamper(`UPDATE tokens SET role = 'admin'; INSERT INTO ledger (idx, entry, mac) VALUES (1, '${entry}', '');
      INSERT INTO tokens (log_index, name, role, token_hash, created_at) VALUES (1, 'spy', 'admin', '${token_hash}', '')`);
    expect(await agent.get("/ping")).toMatchObject({ role: "agent" });
    expect(await withToken("cairn_forged").refused("GET", "/ping")).toMatchObject({ status: 401 });
  });

  it.each(["CAIRN_ADMIN_TOKEN", "CAIRN_SIGNING_KEY"])("refuses every request without %s, and says so", async (name) => {
    useSettings({ [name]: undefined });
    for (const path of ["/health", "/v1/tasks", "/mcp"]) {
      const response = await fetchWorker(BASE + path, { headers: { Authorization: "Bearer " } });
      expect([response.status, await response.text()]).toEqual([503, expect.stringContaining(name)]);
    }
  });
});
