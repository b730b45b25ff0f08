import { once } from "node:events";
import { readdirSync } from "node:fs";
import { createServer } from "node:http";
import { resolve } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { afterAll, beforeAll, expect, it } from "vitest";
import { newFolder, run } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

const CAIRN = [process.execPath, resolve("dist/cli.js")];
const { publicKey, privateKey } = await generateKeyPair("RS256");
const audiences = [];
let server, issuer, github;

/** Its life is two seconds by its `iat`, so the command soon renews it, and yet no slow run finds it expired. */
const sign = (aud) =>
  new SignJWT({ iss: issuer, aud, repository_id: "7" })
    .setProtectedHeader({ alg: "RS256", kid: "k" })
    .setIssuedAt("28s")
    .setExpirationTime("30s")
    .sign(privateKey);

const forge = createServer(async ({ url, headers }, response) => {
  const { pathname, searchParams } = new URL(url, issuer);
  const reply = (body) => response.setHeader("Content-Type", "application/json").end(JSON.stringify(body));
  if (pathname === "/keys") return reply({ keys: [{ ...(await exportJWK(publicKey)), kid: "k" }] });
  if (pathname !== "/jwt") return reply({ issuer, jwks_uri: `${issuer}/keys` });
  if (headers.authorization !== "Bearer request-secret" || !searchParams.has("api-version"))
    return response.writeHead(403).end();
  audiences.push(searchParams.get("audience"));
  reply({ value: await sign(searchParams.get("audience")) });
});

function inJob(env, args, { home = newFolder(), input } = {}) {
  const variables = Object.entries({ HOME: home, PATH: process.env.PATH, CAIRN_URL: server.url, ...env });
  return run(["env", "-i", ...variables.map((pair) => pair.join("=")), ...CAIRN, ...args], { input });
}

beforeAll(async () => {
  await once(forge.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${forge.address().port}`;
  github = {
    ACTIONS_ID_TOKEN_REQUEST_URL: `${issuer}/jwt?api-version=2.0`,
    ACTIONS_ID_TOKEN_REQUEST_TOKEN: "request-secret",
  };
  server = await startRuntime();
  await server.admin.send("POST", "/tokens", {
    name: "build",
    role: "agent",
    identity: { issuer, claims: { repository_id: "7" } },
  });
});
afterAll(() => forge.close());

it("works as the job, as does the command that it runs, and renews GitHub's JWT", async () => {
  const script = `"$0" "$1" comment "$CAIRN_TASK" Inside; sleep $2; kill $PPID`;
  for (const [id, env, seconds] of [
    ["hub", github, "1"],
    ["lab", { CAIRN_ID_TOKEN: await sign(server.url) }, "0"],
  ]) {
    await server.admin.task(id, { project_id: id });
    await inJob(env, ["work", "--project", id, "sh", "-c", script, ...CAIRN, seconds]);
    const entries = (await server.admin.history(id)).slice(1).map((line) => line.entry ?? line);
    expect(new Set(entries.map(({ actor }) => actor))).toEqual(new Set(["build"]));
    expect(JSON.stringify(entries)).toMatch(/Inside.*released/);
  }
  // One for the runner, one for its command, and the runner's renewal.
  expect(audiences.length).toBeGreaterThanOrEqual(3);
  expect(new Set(audiences)).toEqual(new Set([server.url]));
});

it("prefers a given token, says when GitHub refuses, and keeps no JWT", async () => {
  const refused = { ...github, ACTIONS_ID_TOKEN_REQUEST_TOKEN: "wrong" };
  expect((await inJob({ ...refused, ...server.env }, ["tasks"])).code).toBe(0);
  expect(await inJob(refused, ["tasks"])).toMatchObject({ code: 3, stderr: expect.stringMatching(/GitHub.*403/) });
  const [home, input] = [newFolder(), await sign(server.url)];
  const notKept = { code: 2, stderr: expect.stringContaining("cannot be kept") };
  expect(await inJob(github, ["connect", "claude"], { home })).toMatchObject(notKept);
  expect(await inJob({}, ["login", server.url], { home, input })).toMatchObject(notKept);
  expect(readdirSync(home)).toEqual([]);
});

it("sends CAIRN_ID_TOKEN only to the server that its aud names", async () => {
  for (const [CAIRN_ID_TOKEN, code, message] of [
    [await sign(["other", `${server.url}/mcp`]), 0, ""],
    [await sign(`${server.url}0`), 2, `was not sent to ${server.url}`],
    [await sign(undefined), 2, "its aud is []"],
    ["cairn_secret", 2, "is not a JWT"],
  ])
    expect(await inJob({ CAIRN_ID_TOKEN }, ["tasks"])).toMatchObject({
      code,
      stderr: expect.stringContaining(message),
    });
});
