import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { beadsFile, blocks, closed, fieldOf, imported, issue, logSize } from "../support/backlogs.ts";
import { cairn, exportAndVerify } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
let admin;

beforeAll(async () => {
  server = await startRuntime();
  admin = server.admin;
});

afterAll(async () => {
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
});

describe("gates", () => {
  const gated = (prefix) =>
    beadsFile(
      issue(`${prefix}-open`, { status: "hooked", dependencies: [blocks(`${prefix}-shut`)] }),
      issue(`${prefix}-shut`, closed),
    );

  async function expectRefusal(target, project, gate) {
    const before = await logSize(target);
    const { code, stderr } = await cairn(["import", "beads", gated(project), "--project", project], target);
    expect([code, stderr]).toEqual([2, expect.stringMatching(`gates: ${gate}.*--open-only`)]);
    expect(await logSize(target)).toBe(before);
  }

  it.each(["stepwise", "reflection", "ci", "approval"])("stops before writing if the project has %s", async (gate) => {
    await admin.put(`/projects/${gate}`, { gates: [gate] });
    await expectRefusal(server, gate, gate);
    const { stored, said } = await imported(server, "beads", gated(gate), gate, "--open-only");
    expect(fieldOf(stored, "status")).toEqual({ [`${gate}-open`]: gate === "stepwise" ? "INIT" : "APPLY" });
    expect(said(`${gate}-shut`)).toContain("skipped");
  });

  it("stops for a default gate too", async () => {
    const strict = await startRuntime({ env: { CAIRN_DEFAULT_GATES: "reflection" } });
    await expectRefusal(strict, "plain", "reflection");
    await strict.stop();
  });
});
