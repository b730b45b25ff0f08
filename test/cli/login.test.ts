import { chmodSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { beforeAll, expect, it, vi } from "vitest";
import { sha256Hex } from "../../src/core/proof/hash.ts";
import { newFolder, run } from "../support/node.ts";
import { startRuntime } from "../support/runtime.ts";

let server;
beforeAll(async () => {
  server = await startRuntime();
});

const post = (url, fields, headers) =>
  fetch(url, { method: "POST", body: new URLSearchParams(fields), headers, redirect: "manual" });
const cookieOf = (response) => ({ Cookie: response.headers.get("Set-Cookie").split(";")[0] });
const signIn = async (token) => cookieOf(await post(`${server.url}/ui/sign-in`, { token }));

async function invite(name, fields) {
  const { body } = await server.admin.send("POST", "/tokens", { name, role: "lead", invite: true, ...fields });
  return cookieOf(await post(body.invite_url, {}));
}

async function visit(address, headers) {
  const page = await (await fetch(address, { headers })).text();
  const csrf = /name="csrf" value="([^"]+)"/.exec(page)[1];
  return { page, submit: (fields) => post(address, { csrf, ...fields }, headers) };
}

/** The browser is a script that notes the address. */
function startLogin(...flags) {
  const home = newFolder();
  const [browser, noted] = [join(home, "browser"), join(home, "address")];
  writeFileSync(browser, `#!/bin/sh\necho "$1" > "${noted}"\n`);
  chmodSync(browser, 0o755);
  const cairn = (args, BROWSER = browser) =>
    run(["env", "-i", `HOME=${home}`, `BROWSER=${BROWSER}`, process.execPath, resolve("dist/cli.js"), ...args]);
  return {
    cairn,
    file: join(home, ".config/cairn/login.json"),
    ended: cairn(["login", server.url, "--browser", "--timeout", "20", ...flags]),
    address: () => vi.waitFor(() => /http\S+/.exec(readFileSync(noted, "utf8"))[0], 10_000),
  };
}

const addressFor = async (port) =>
  `${server.url}/ui/login?${new URLSearchParams({ port, state: "0".repeat(32), challenge: await sha256Hex("right") })}`;

it("comes back from the browser with a token that the person owns", async () => {
  const login = startLogin();
  const address = await login.address();
  const signInPage = (await fetch(address, { redirect: "manual" })).headers.get("Location");
  expect(server.url + new URL(signInPage, server.url).searchParams.get("next")).toBe(address);

  const { page, submit } = await visit(address, await invite("lead", { projects: ["a"] }));
  expect(page).toMatch(/You, lead, will own it.*value="lead-[a-z0-9-]+"/s);
  expect(await (await submit({ name: "lead" })).text()).toContain("is taken");
  expect(await (await submit({ name: "a b" })).text()).toContain("must start with a letter");
  const back = (await submit({ name: " laptop " })).headers.get("Location");
  expect((await fetch(back.replace("state=", "state=0"))).status).toBe(400);
  expect(await (await fetch(back)).text()).toContain("close this page");

  expect(await login.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("as laptop (agent)") });
  expect((await server.admin.get("/tokens")).tokens.at(-1)).toMatchObject({ owner: "lead", projects: ["a"] });
  expect((await login.cairn(["tasks"])).code).toBe(0);
});

it("keeps nothing when it is cancelled, or no browser comes", async () => {
  const login = startLogin();
  const { submit } = await visit(await login.address(), await signIn(server.admin.token));
  await fetch((await submit({ cancel: "yes" })).headers.get("Location"));
  expect(await login.ended).toMatchObject({ code: 3, stderr: expect.stringContaining("cancelled") });
  const late = await login.cairn(["login", server.url, "--browser", "--timeout", "1"], "no-such-browser");
  expect(late).toMatchObject({ code: 3, stderr: expect.stringMatching(/\/ui\/login\?.*No browser came back/s) });
  expect(existsSync(login.file)).toBe(false);
});

it("gives a code's token once, for its verifier, and within the maker's role", async () => {
  const approve = async (cookie, name) => {
    const { page, submit } = await visit(await addressFor(server.url.split(":")[2]), cookie);
    const code = new URL((await submit({ name })).headers.get("Location")).searchParams.get("code");
    return {
      page,
      redeem: async (verifier) => (await post(`${server.url}/ui/login/token`, { code, verifier })).json(),
    };
  };
  const { page, redeem } = await approve(await signIn(server.admin.token), "unowned");
  expect(page).toContain("Nobody will own it");
  expect((await redeem("wrong")).message).toContain("not made for this login");
  const made = await redeem("right");
  expect([made.role, made.owner]).toEqual(["agent", undefined]);
  expect((await redeem("right")).message).toContain("is taken");

  const reader = await invite("reader", { role: "auditor" });
  expect(await (await approve(reader, "reads")).redeem("right")).toMatchObject({ role: "auditor", owner: "reader" });
  const pending = await approve(reader, "too-late");
  await server.admin.remove("/tokens/reader");
  expect((await pending.redeem("right")).message).toContain("revoked");

  expect((await visit(await addressFor(1), await signIn(made.token))).page).toContain("Ask an admin for an invitation");
  const { submit } = await visit(await addressFor("1@other.example"), await signIn(server.admin.token));
  expect((await submit({ name: "elsewhere" })).status).toBe(400);
});
