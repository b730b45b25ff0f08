import { once } from "node:events";
import { existsSync, statSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { Validator } from "@seriousme/openapi-schema-validator";
import { beforeAll, describe, expect, it } from "vitest";
import { cairn, newFolder, run, startServer } from "../support/node.ts";

let server;

beforeAll(async () => {
  server = await startServer({ env: { CAIRN_QUERY_BUDGET: "1" } });
});

describe("cairn serve", () => {
  it("prints a ready `cairn connect` line, and keeps its secrets private", async () => {
    const line = server.lines.find((printed) => printed.includes("cairn connect"));
    const { stdout } = await run(["sh", "-c", `npx() { printf '%s\\n' "$@"; }; ${line}`]);
    const words = ["cairn", "connect", "claude", "--url", server.url, "--data", server.data];
    expect(stdout.trim().split("\n")).toEqual(words);
    expect(server.lines.join()).not.toContain(server.admin.token);
    for (const file of ["admin-token", "signing-key"]) expect(statSync(join(server.data, file)).mode & 0o077).toBe(0);
  });

  it("refuses a foreign Host", async () => {
    const status = async (Host) =>
      (await once(get(`${server.url}/health`, { headers: { Host }, agent: false }), "response"))[0].resume().statusCode;
    expect([await status("evil.example"), await status("localhost:1234")]).toEqual([403, 200]);
  });

  it("serves a valid OpenAPI 3.1 document", async () => {
    const validator = new Validator();
    expect(await validator.validate(await (await fetch(`${server.url}/openapi.json`)).json())).toEqual({ valid: true });
    expect(validator.version).toBe("3.1");
  });

  it("names a port or a folder that is taken", async () => {
    const [port, folder] = await Promise.all([
      cairn(["serve", "--port", new URL(server.url).port, "--data", newFolder()]),
      cairn(["serve", "--port", "0", "--data", server.data]),
    ]);
    expect(port).toMatchObject({ code: 2, stderr: expect.stringContaining("is in use") });
    expect(folder).toMatchObject({ code: 2, stderr: expect.stringContaining("Another server") });
  });

  it("takes its secrets from the environment, and a key from keygen", async () => {
    const { stdout, stderr } = await cairn(["keygen", "example.com/log"]);
    const own = await startServer({ env: { CAIRN_ADMIN_TOKEN: "chosen", CAIRN_SIGNING_KEY: stdout } });
    expect(stderr).toContain(await own.admin.get("/log/key"));
    expect(existsSync(join(own.data, "admin-token"))).toBe(false);
    expect((await cairn(["keygen", "two words"])).code).toBe(2);
  });
});
