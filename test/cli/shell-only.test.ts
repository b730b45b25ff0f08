// A task's whole life, with nothing but the command.
import { expect, it } from "vitest";
import { cairn, exportAndVerify } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

const COMMIT = "c".repeat(40);

it("creates, claims, edits, thinks, finishes, sends back and approves", async () => {
  const server = await startRuntime();
  const env = { ...server.env, CAIRN_TOKEN: (await server.admin.as("agent")).token };
  const run = async (args, options) => {
    const { code, stdout, stderr } = await cairn(args, { env, ...options });
    expect([code, stderr], args.join(" ")).toEqual([0, ""]);
    return stdout;
  };
  const asLead = (...args) => run(args, { env: server.env });
  const claim = async () => {
    const printed = await run(["claim"]);
    [, env.CAIRN_TASK, env.CAIRN_CLAIM_ID] = /export CAIRN_TASK='(\S+)' CAIRN_CLAIM_ID=(\S+)/.exec(printed);
    return printed;
  };

  expect(await cairn(["claim"], { env })).toMatchObject({ code: 1, stderr: expect.stringContaining("No open task") });
  expect(await cairn(["think", "x"], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("CAIRN_TASK"),
  });
  await run(
    ["create", "Fix", "it", "--id", "T", "--gate", "approval", "--label", "a", "--label", "b", "--description", "-"],
    { input: "Soon" },
  );
  await claim();
  await run(["create", "Other", "--id", "U", "--depends-on", "T"]);
  // The claim in the environment is not offered for another task.
  await run(["edit", "U", "--priority", "low"]);
  expect(await run(["claim", "--renew"])).toContain("Renewed T");
  await run(["think", "-", "--type", "plan"], { input: "Like so" });
  await run(["edit", "--status", "verify", "--commit", COMMIT, "--add-label", "c", "--remove-label", "a"]);
  expect(await run(["release", "--finish"])).toContain("T becomes DONE once its gates are met.");
  await asLead("send-back", "T", "Add", "a", "test");
  expect(await claim()).toMatch(/Soon.*plan by agent\n {4}Like so.*comment by admin\n {4}Add a test/s);
  await run(["edit", "--status", "VERIFY"]);
  expect(await asLead("approve", "T", "--finish")).toContain("T is DONE.");
  expect(await server.admin.get("/tasks/T")).toMatchObject({ title: "Fix it", labels: ["b", "c"], status: "DONE" });
  expect(await cairn(["approve", "U", "--finish"], { env: server.env })).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("You approved U, but"),
  });
  expect(await exportAndVerify(server)).toMatchObject({ code: 0 });
});
