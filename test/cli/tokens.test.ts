import { join } from "node:path";
import { expect, it } from "vitest";
import { restClient } from "../support/client.ts";
import { cairn, newFolder } from "../support/node.ts";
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

it("invites a person, says whose agent did the work, and ends them together", async () => {
  const server = await startRuntime();
  const run = (...args) => cairn(args, { env: server.env });
  const link = (await run("token", "create", "ada", "--role", "lead", "--invite")).stdout.trim();
  expect((await fetch(link, { method: "POST" })).status).toBe(200);
  await run("token", "create", "bot", "--owner", "ada");
  const bot = restClient(fetch, server.url, (await run("token", "rotate", "bot")).stdout.trim());
  await bot.task("t");
  await bot.post("/claims", {});
  const job = await run("token", "create", "job", "--issuer", "https://ci.example", "--claim", "sub=a=b");
  expect([job.stdout, (await server.admin.get("/tokens")).tokens.at(-1).identity.claims]).toEqual(["", { sub: "a=b" }]);
  expect((await run("token", "list")).stdout).toMatch(
    /ada .* a person, made by admin.*\nbot .* owned by ada.*\njob .* a job, of https/,
  );

  expect((await run("show", "t")).stdout).toContain("bot (for ada) claimed it");
  const proof = join(newFolder(), "proof.json");
  await run("export", "--task", "t", "-o", proof);
  const key = (await server.admin.get("/log/key")).trim();
  expect((await run("verify", proof, "--key", key)).stdout).toContain("bot (agent of ada) claimed it");
  expect((await run("token", "revoke", "ada")).stdout).toMatch(/it owned: bot\.\nbot still holds t\./);
  expect((await run("release", "t", "--force")).code).toBe(0);
  await server.stop();
});
