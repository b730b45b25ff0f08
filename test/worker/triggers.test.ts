import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { admin, query } from "../support/workerd.ts";

describe("the database", () => {
  const entry = (fields) =>
    `INSERT INTO ledger (idx, entry, mac) SELECT max(idx) + 1, '${JSON.stringify({ rules: 3, ...fields })}', '' FROM ledger`;

  it.each([
    ["UPDATE thought_records SET content = 'x'", "only a redaction"],
    ["UPDATE thought_records SET content = NULL", "only a redaction"],
    ["UPDATE thought_records SET agent_id = 'x'", "only a redaction"],
    ["DELETE FROM thought_records", "permanent"],
    ["INSERT OR REPLACE INTO thought_records SELECT * FROM thought_records", "SQLITE_CONSTRAINT"],
    ["UPDATE ledger SET entry = '{}'", "only a redaction"],
    ["UPDATE ledger SET detail = NULL WHERE idx = 0", "only a redaction"],
    ["DELETE FROM ledger", "permanent"],
    ["INSERT OR REPLACE INTO ledger (idx, entry, mac) VALUES (0, '{}', '')", "only grows"],
    ["INSERT INTO ledger (idx, entry, mac) VALUES (99, '{}', '')", "only grows"],
    [entry({ task_id: "t", task_seq: 1 }), "last plus one"],
    [entry({ task_id: "t", task_seq: 2, kind: "thought", prev_hash: "0".repeat(64) }), "must link"],
    [
      `${entry({ id: "late" })}; INSERT INTO thought_records SELECT 4, 'late', type, task_id, agent_id, actor, session_id, timestamp, hash, hash, 'x' FROM thought_records`,
      "session to be open",
    ],
    [entry({ rules: undefined }), "older rules"],
    ["UPDATE sessions SET closed_at = NULL", "only closed, then sealed"],
  ])("refuses %s", async (sql, cause) => {
    await admin.task("t");
    await admin.post("/sessions", { session_id: "s", intent: "i" });
    await admin.think("t", "c", { session_id: "s" });
    await admin.post("/sessions/s/finalize");
    await expect(env.DB.batch(sql.split(";").map((text) => env.DB.prepare(text)))).rejects.toThrow(cause);
    expect(await query("SELECT content FROM thought_records")).toEqual([{ content: "c" }]);
  });
});
