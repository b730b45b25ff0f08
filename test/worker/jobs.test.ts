import { UnsecuredJWT } from "jose";
import { beforeEach, expect, it } from "vitest";
import { inParallel } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { expectValid } from "../support/fleet.ts";
import { ISSUER, startProvider } from "../support/provider.ts";
import { postForm } from "../support/sign-in.ts";
import { admin, BASE, connectMcp, tamper, useSettings, withToken } from "../support/workerd.ts";

const CLAIMS = { repository_id: "7", ref: "refs/heads/main" };
const job = (name, claims, issuer = ISSUER, role = "agent") => [
  "POST",
  "/tokens",
  { name, role, identity: { issuer, claims } },
];
let provider;
const ping = async (claims, ...signing) =>
  (await withToken(await provider.sign({ ...CLAIMS, ...claims }, ...signing)).send("GET", "/ping")).body;

beforeEach(async () => {
  provider = await startProvider();
  expect((await admin.send(...job("build", { ...CLAIMS, repository_id: 7 }, `${ISSUER}/`))).body).not.toHaveProperty(
    "token",
  );
});

it("lets a job's own JWT in over REST and MCP, until the job is revoked", async () => {
  const jwt = await provider.sign(CLAIMS);
  await withToken(jwt).task("t");
  expect(await (await connectMcp(jwt)).call("server_ping")).toMatchObject({ actor: "build", role: "agent" });
  expect((await postForm(`${BASE}/ui/sign-in`, { token: jwt })).status).toBe(401);
  expect((await admin.refused("POST", "/tokens/build/rotate")).message).toContain("is a job");
  await admin.remove("/tokens/build");
  expect((await withToken(jwt).send("GET", "/ping")).status).toBe(401);
  await expectValid();
});

it("refuses each wrong JWT with its cause", async () => {
  const publicKey = new TextEncoder().encode(JSON.stringify(provider.key.jwk));
  const { privateKey } = await crypto.subtle.generateKey({ name: "ECDSA", namedCurve: "P-256" }, false, ["sign"]);
  for (const [reply, cause] of [
    [await ping({ ref: "refs/heads/main2" }), /fit no job/],
    [await ping({ ref: [CLAIMS.ref] }), /fit no job/],
    [await ping({ aud: "https://other.example" }), /aud must be https:..cairn.test/],
    [await ping({ exp: 1 }), /has expired/],
    [await ping({ exp: undefined }), /lacks a proper exp/],
    [await ping({}, { alg: "HS256" }, publicKey), /not signed with a public key/],
    [await ping({}, {}, privateKey), /wrong signature/],
    [await withToken(new UnsecuredJWT({ iss: ISSUER, ...CLAIMS }).encode()).refused("GET", "/ping"), /not signed with/],
  ])
    expect(reply).toMatchObject({ status: 401, message: expect.stringMatching(cause) });

  await admin.send(...job("other", { repository_id: "7" }));
  expect((await ping()).message).toContain("fits both build and other");
  useSettings({});
  expect((await ping()).message).toContain("CAIRN_PUBLIC_URL");
});

it.each([
  [job("j", {}), /anyone's job/],
  [job("j", { aud: BASE }), /anyone's job/],
  [job("j", { repository: "acme/shop" }, "https://token.actions.githubusercontent.com"), /repository_id/],
  [job("j", { job_project_id: "1" }, "https://GitLab.com/"), /project_id or namespace_id/],
  [job("j", CLAIMS, "http://127.0.0.1:1"), /https/],
  [job("j", CLAIMS, ISSUER, "lead"), /agent or an auditor/],
])("refuses the identity %j", async (request, cause) => {
  expect(await admin.refused(...request)).toMatchObject({ status: 400, message: expect.stringMatching(cause) });
});

it("fetches nothing for an unknown issuer, even one that is edited into a row", async () => {
  await tamper("UPDATE tokens SET issuer = 'https://other.example'");
  expect((await ping({ iss: "https://other.example" })).message).toContain("is not that of any job");
  expect(provider.fetched).toEqual([]);
});

it.each([false, true])("fetches little for a flood of unknown keys (provider down: %s)", async (isDown) => {
  await ping();
  provider.isDown = isDown;
  skip(11_000);
  provider.fetched.length = 0;
  for (const _wave of [1, 2]) await inParallel(20, (kid) => ping({}, { kid: String(kid) }));
  expect(provider.fetched).toHaveLength(isDown ? 1 : 2);
  skip(3600_000);
  expect(await ping()).toMatchObject({ actor: "build" });
});

it("serves a crowd at its first fetch, and follows a rolled key", async () => {
  expect(await inParallel(5, async (jti) => (await ping({ jti: String(jti) })).actor)).toEqual(Array(5).fill("build"));
  await provider.rollKey();
  skip(11_000);
  expect([(await ping()).actor, provider.fetched.length]).toEqual(["build", 4]);
});

it("takes an admin token that looks like a JWT", async () => {
  const CAIRN_ADMIN_TOKEN = await provider.sign({});
  useSettings({ CAIRN_ADMIN_TOKEN });
  expect(await withToken(CAIRN_ADMIN_TOKEN).get("/ping")).toMatchObject({ actor: "admin" });
});
