import { once } from "node:events";
import { request } from "node:http";
import { beforeAll, expect, it } from "vitest";
import { startRuntime } from "../support/runtime.ts";

let server;
beforeAll(async () => {
  server = await startRuntime();
  await server.admin.task("t");
});

it.each([{ Host: "control.invalid" }, { "MF-Route-Override": "control" }])(
  "runs no SQL for a caller who sends %j, even with the admin token",
  async (route) => {
    for (const token of [{}, { Authorization: server.admin.token }]) {
      const outgoing = request(`${server.url}/sql`, { method: "POST", headers: { ...route, ...token }, agent: false });
      const [response] = await once(outgoing.end('[{"sql":"UPDATE tasks SET title = 1"}]'), "response");
      expect(response.resume().statusCode).toBe(403);
    }
    expect(await server.admin.get("/tasks/t")).toMatchObject({ title: "Task t" });
  },
);

it("runs the cron of a local server", async () => {
  const lastPass = async () => (await server.admin.get("/status")).verification.last_pass_ended_at;
  expect(await lastPass()).toBeNull();
  await server.cron();
  expect(await lastPass()).toEqual(expect.any(String));
});
