import { cpSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { cairn, newFolder } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

describe("cairn watch", () => {
  it("follows a growing log, and fails on a rollback or a fork", async () => {
    const [state, backup] = [join(newFolder(), "checkpoint"), newFolder()];
    let current = await startRuntime();
    const key = await current.admin.get("/log/key");
    const watch = () => cairn(["watch", "--key", key, "--state", state], { env: current.env });
    await current.admin.task("t");
    expect(await watch()).toMatchObject({ code: 0, stdout: expect.stringContaining("First run") });
    await current.stop();
    const { data } = current;
    cpSync(data, backup, { recursive: true });

    current = await startRuntime({ data });
    await current.admin.batch("t", ["a", "b"]);
    expect(await watch()).toMatchObject({ code: 0, stdout: expect.stringContaining("has 3 entries") });
    const saved = readFileSync(state, "utf8");
    await current.stop();

    // Only D1 goes back: the log notices.
    rmSync(join(data, "d1"), { recursive: true });
    cpSync(join(backup, "d1"), join(data, "d1"), { recursive: true });
    current = await startRuntime({ data });
    expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringMatching(/ERR_LOG_DIVERGED.*cairn repair/) });
    await current.stop();

    // The log goes back too: only the saved checkpoint can tell.
    current = await startRuntime({ data: backup });
    expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringMatching(/ROLLBACK.*\nNo repair can/) });
    for (const contents of [["x", "y"], ["z"]]) {
      await current.admin.batch("t", contents);
      expect(await watch()).toMatchObject({ code: 1, stderr: expect.stringMatching(/FORK.*\nNo repair can/) });
    }
    expect(readFileSync(state, "utf8")).toBe(saved);
  });
});
