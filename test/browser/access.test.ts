// Signing in and out, tokens, consent and connections.
import { beforeAll, describe, expect, it } from "vitest";
import {
  cardIds,
  confirmNames,
  field,
  follow,
  newPage,
  press,
  pressTwice,
  signIn,
  startWorker,
  text,
  texts,
} from "../support/browser.ts";
import { restClient } from "../support/client.ts";
import { sha256 } from "../support/reference.ts";
import { listen } from "../support/witness.ts";

let server, admin;

beforeAll(async () => {
  server = await startWorker();
  ({ admin } = server);
  await admin.task("t", { project_id: "ours" });
  await admin.task("other", { project_id: "theirs" });
});

async function enterToken(page, token, button = "Sign in") {
  await page.getByLabel("Cairn token").fill(token);
  await press(page, button);
}

describe("signing in", () => {
  it("refuses a bad token, keeps the good one out of the cookie, and signs out", async () => {
    const stranger = await newPage(server);
    await stranger.goto("/ui/sign-in?next=//evil.example");
    await enterToken(stranger, "wrong");
    expect(await text(stranger, "[role=alert]")).toContain("unknown");
    await enterToken(stranger, admin.token);
    expect(stranger.url()).toBe(`${server.url}/ui`);

    const [cookie] = await stranger.context().cookies();
    expect(cookie).toMatchObject({ httpOnly: true, sameSite: "Lax", value: expect.not.stringContaining(admin.token) });
    await press(stranger, "Sign out");
    await stranger.goto("/ui/log");
    expect(await text(stranger, "h1")).toBe("Sign in");
  });

  it("takes no post without the form's token, from another origin, or above the role", async () => {
    const page = await signIn(server);
    const auditor = await signIn(server, { token: (await admin.as("auditor")).token, path: "/ui/tasks/t" });
    const cancel = async (from, csrf, headers) =>
      (await from.request.post("/ui/tasks/t/cancel", { form: { csrf }, headers })).status();
    const tokenOf = (from) => from.locator("[name=csrf]").first().inputValue();
    expect([
      await cancel(page, ""),
      await cancel(page, await tokenOf(auditor)),
      await cancel(page, await tokenOf(page), { Origin: "https://evil.example" }),
      await cancel(auditor, await tokenOf(auditor)),
      (await auditor.request.get("/ui/tokens")).status(),
      (await auditor.request.get("/ui/new-task")).status(),
      (await page.request.post("/ui/sign-out", { headers: { Origin: "https://evil.example" } })).status(),
    ]).toEqual([403, 403, 403, 403, 403, 403, 403]);
    expect(await text(auditor, "body")).not.toMatch(/As a lead|Tokens|Add a comment/);
    expect(await admin.get("/tasks/t")).toMatchObject({ status: "INIT" });
  });

  it("tells an older tab that nothing was done, and signs out from it", async () => {
    const older = await signIn(server, { path: "/ui/tasks/t" });
    const [oldest, newer] = [await older.context().newPage(), await older.context().newPage()];
    await oldest.goto("/ui");
    await newer.goto("/ui/sign-in");
    await enterToken(newer, admin.token);
    await field(older, "Add a comment").fill("Worth keeping");
    await press(older, "Comment");
    expect(await text(older)).toMatch(/Nothing was done.*Worth keeping/s);
    await follow(older, "Go back");
    expect(await text(older, "h1")).toBe("Task t");
    await press(oldest, "Sign out");
    expect(await text(oldest, "[role=status]")).toBe("You are signed out.");
    await newer.reload();
    expect(await text(newer, "h1")).toBe("Sign in");
    await press(older, "Sign out");
    expect(await text(older, "[role=status]")).toBe("You are signed out.");
  });

  it("says that nothing was done after it lapsed, and leads back to the page", async () => {
    const page = await signIn(server, { path: "/ui/tasks/t" });
    await page.context().clearCookies();
    await page.getByText("Cancel task").click();
    await press(page, "Yes, cancel it");
    expect(await text(page, "[role=status]")).toContain("nothing was done");
    await enterToken(page, admin.token);
    expect([page.url(), (await admin.get("/tasks/t")).status]).toEqual([`${server.url}/ui/tasks/t`, "INIT"]);
  });
});

describe("the tokens page", () => {
  it("states the rules, keeps the choices of a refused form, and makes one token of a double click", async () => {
    const page = await signIn(server, { path: "/ui/tokens" });
    expect(await text(page)).toContain("with no spaces");
    await field(page, "Name").fill("two words");
    await field(page, "Role").selectOption("auditor");
    await field(page, "Projects").fill("ours");
    await field(page, "Last day").fill("2001-01-01");
    await press(page, "Create token");
    expect(await text(page, "[role=alert]")).toContain("Name: must start");
    await field(page, "Name").fill("visitor");
    await press(page, "Create token");
    await confirmNames(page);
    await press(page, "Create token");
    expect(await text(page, "[role=alert]")).toContain("Last day: is in the past");
    await field(page, "Last day").fill("2999-01-01");
    await pressTwice(page, "Create token");
    expect((await admin.get("/tokens")).tokens.at(-1)).toMatchObject({
      name: "visitor",
      role: "auditor",
      projects: ["ours"],
      expires_at: "2999-01-01T23:59:59.999Z",
    });
    expect(await text(page, ".listing")).toContain("Only in ours");

    const token = await text(page, "[role=status] pre");
    const visitor = await signIn(server, { token });
    await follow(page, "Revoke visitor");
    expect(await texts(page, ".bullets li")).toEqual(["the secret", "1 sign-in"]);
    await press(page, "Yes, revoke visitor");
    await visitor.reload();
    expect(await text(visitor, "h1")).toBe("Sign in");
    expect(await restClient(fetch, server.url, token).refused("GET", "/ping")).toMatchObject({ status: 401 });
  });

  it("makes a token whose pages show its projects, and offer only what it can do", async () => {
    const { token } = await admin.post("/tokens", { name: "contractor", role: "lead", projects: ["ours"] });
    const contractor = restClient(fetch, server.url, token);
    await contractor.task("moved", { project_id: "ours" });
    await contractor.post("/sessions", { session_id: "s", intent: "Work" });
    for (const id of ["t", "moved"]) await contractor.think(id, `About ${id}`, { session_id: "s" });
    await contractor.post("/sessions/s/finalize");
    await admin.patch("/tasks/moved", { project_id: "theirs" });
    const page = await signIn(server, { token, path: "/ui/board" });
    expect(await cardIds(page)).toEqual(["t"]);
    for (const path of [
      "/ui",
      "/ui/tasks/t",
      "/ui/activity",
      "/ui/search?query=about+task",
      "/ui/sessions/s",
      "/ui/projects",
      "/ui/log",
    ]) {
      expect((await page.goto(path)).status(), path).toBe(200);
      expect(await text(page, "body"), path).not.toMatch(
        /theirs|moved|damaged|Tokens|Verify now|Download export|Change policy/,
      );
    }
    expect((await page.goto("/ui/tasks/other")).status()).toBe(404);
    await page.goto("/ui/new-task");
    await field(page, "Title").fill("Ours too");
    await press(page, "Create task");
    expect(await text(page, ".origin .project")).toBe("ours");
  });
});

describe("the consent page", () => {
  const post = async (path, body) => (await fetch(server.url + path, { method: "POST", body })).json();
  const grantsOf = async (name) =>
    (await admin.get("/grants")).grants.filter(({ client_name }) => client_name === name);
  let redirect_uri;

  beforeAll(async () => {
    redirect_uri = `${await listen(() => ({ status: 200, body: "Welcome back" }))}/callback`;
  });

  async function openConsent(client_name) {
    const client = { client_name, redirect_uris: [redirect_uri], token_endpoint_auth_method: "none" };
    const { client_id } = await post("/oauth/register", JSON.stringify(client));
    const code_verifier = "v".repeat(43);
    const challenge = { code_challenge: sha256(code_verifier).toString("base64url"), code_challenge_method: "S256" };
    const page = await newPage(server);
    await page.goto(
      `/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, redirect_uri, ...challenge })}`,
    );
    const exchange = (url) => {
      const code = new URL(url).searchParams.get("code");
      return post(
        "/oauth/token",
        new URLSearchParams({ grant_type: "authorization_code", client_id, code, code_verifier, redirect_uri }),
      );
    };
    return { page, exchange };
  }

  it("names the client, keeps the role after a wrong token, and sends the browser back to another origin", async () => {
    const { page, exchange } = await openConsent("Example editor");
    expect([await text(page, "h1"), await page.locator(":checked").inputValue()]).toEqual([
      "Connect Example editor?",
      "agent",
    ]);
    await page.getByRole("radio", { name: "auditor" }).check();
    for (const token of ["mistyped", admin.token]) await enterToken(page, token, "Allow");
    expect(page.url()).toContain(`${redirect_uri}?code=`);
    expect(await exchange(page.url())).toMatchObject({ scope: "auditor" });
  });

  it("gives a double click one grant, whether or not the first answer reached the client", async () => {
    const dropped = await openConsent("Dropped");
    await dropped.page.getByLabel("Cairn token").fill(admin.token);
    await pressTwice(dropped.page, "Allow");
    expect(await dropped.exchange(dropped.page.url())).toHaveProperty("access_token");

    const { page, exchange } = await openConsent("Reached");
    await page.getByLabel("Cairn token").fill(admin.token);
    await pressTwice(page, "Allow", (first) => exchange(first.headers().location));
    expect(await text(page, "h1")).toBe("Connected");
    expect([(await grantsOf("Dropped")).length, (await grantsOf("Reached")).length]).toEqual([1, 1]);
  });

  it("decides once when both clicks are in flight together", async () => {
    const { page } = await openConsent("Raced");
    const form = { handle: await page.locator("[name=handle]").inputValue(), token: admin.token };
    const answers = await Promise.all([1, 2].map(() => page.request.post(page.url(), { form, maxRedirects: 0 })));
    expect(answers.map((answer) => answer.status())).toEqual([302, 302]);
    expect([answers[0].headers().location, (await grantsOf("Raced")).length]).toEqual([
      answers[1].headers().location,
      1,
    ]);
  });

  it("leads to a connection that can be ended alone", async () => {
    const { token } = await admin.as("agent");
    const consent = await openConsent("Ended");
    await enterToken(consent.page, token, "Allow");
    await consent.exchange(consent.page.url());
    const page = await signIn(server, { token, path: "/ui/connections" });
    expect(await texts(page, ".listing strong")).toEqual(["Ended", "agent"]);
    expect(await text(page, ".listing >> nth=0")).toMatch(
      RegExp(`${(await grantsOf("Ended"))[0].id.slice(0, 6)}.*Since \\S+ \\d\\d:\\d\\d:\\d\\d UTC. Ends `, "s"),
    );
    await press(page, "Disconnect");
    // The second click of a double click finds nothing to press.
    expect(await texts(page, "main button")).toEqual([]);
    await press(page, "Back to the connections", "link");
    expect([await texts(page, ".listing strong"), await grantsOf("Ended")]).toEqual([["agent"], []]);
  });
});
