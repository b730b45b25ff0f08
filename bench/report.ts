// Times `cairn report` on a project's finished tasks, from a server and from an export, and then the folder's check.
import assert from "node:assert/strict";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { inPool, printHeader, printRow, verdict } from "./measure.ts";
import { measureCommand } from "./offline.ts";
import { startService, THOUGHT } from "./service.ts";

const THOUGHTS_EACH = 20;

export async function benchReport(size = 1000): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const { call, asAdmin, commandEnv, stop } = await startService();
  try {
    await inPool(32, size, async (number) => {
      const id = `t${number}`;
      await call("POST", "/v1/tasks", { id, title: `Task ${number}`, project_id: "shop" });
      await call("POST", `/v1/tasks/${id}/thoughts/batch`, { records: Array(THOUGHTS_EACH).fill(THOUGHT) });
      await call("PATCH", `/v1/tasks/${id}`, { status: "DONE", commit: String(number).padStart(40, "a") });
    });
    const auditor = { name: "bench-auditor", role: "auditor", projects: ["shop"] };
    const { token } = await call<{ token: string }>("POST", "/v1/tokens", auditor, asAdmin);
    const headers = { Authorization: `Bearer ${token}` };
    const key = await (await fetch(`${commandEnv.CAIRN_URL}/v1/log/key`, { headers })).text();
    const env = { HOME: folder, ...commandEnv, CAIRN_VERIFIER_KEY: key };
    const file = join(folder, "export.jsonl");
    await measureCommand(["export", "-o", file], env);

    const covering = ["--project", "shop", "--since", "2000-01-01", "--until", "3000-01-01"];
    printHeader(`${size.toLocaleString("en")} tasks of ${THOUGHTS_EACH} thoughts`, "Time", "Peak memory", "Target");
    for (const [name, args] of Object.entries({
      "A report from a server": ["report", ...covering, "-o", join(folder, "served")],
      "A report from an export": ["report", file, ...covering, "-o", join(folder, "exported")],
      "Verifying the folder": ["verify", join(folder, "served")],
    })) {
      const { seconds, megabytes, stdout } = await measureCommand([...args, "--json"], { ...env, CAIRN_TOKEN: token });
      assert.equal(JSON.parse(stdout).task_count, size);
      const target = verdict("< 60 s and < 300 MB", seconds < 60 && megabytes < 300);
      printRow(name, `${seconds.toFixed(1)} s`, `${Math.round(megabytes)} MB`, target);
    }
  } finally {
    await stop();
    await rm(folder, { recursive: true });
  }
}
