import { expect, it } from "vitest";
import { cairn } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

it("quotes a new token's projects, and warns of those that nothing names", async () => {
  const server = await startRuntime();
  await server.admin.task("t", { project_id: "a" });
  await server.admin.put("/projects/b", { gates: ["ci"] });
  const create = (name, ...projects) =>
    cairn(["token", "create", name, ...projects.flatMap((id) => ["--project", id])], { env: server.env });
  const right = await create("right", "a", "b");
  expect(right.stderr).toMatch(/^Created right \(agent, only in "a", "b"\)/);
  const exported = await cairn(["export"], { env: { ...server.env, CAIRN_TOKEN: right.stdout.trim() } });
  expect(exported.stderr).toMatch(/^ERR_FORBIDDEN: A whole export is beyond the scope of right.*--task/);
  const { code, stderr } = await create("slip", "a,b", " a ");
  expect([code, stderr.match(/(?<=names the project )".*"/g)]).toEqual([0, ['"a,b"', '" a "']]);
  await server.stop();
});
