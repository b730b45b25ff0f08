// Sign-in against a real OIDC provider, from an invitation to an approval to leaving.
import { once } from "node:events";
import { createServer } from "node:http";
import Provider from "oidc-provider";
import { afterAll, beforeAll, expect, it } from "vitest";
import { follow, newPage, press, startWorker, text } from "../support/browser.ts";
import { restClient } from "../support/client.ts";
import { sha256 } from "../support/reference.ts";
import { listen } from "../support/witness.ts";

const listener = createServer();
let server, issuer;

/** Whoever opens it is signed in as the account that they type. */
async function interact(provider, request, response) {
  const accountId = new URL(request.url, issuer).searchParams.get("account");
  if (!accountId)
    return response
      .setHeader("Content-Type", "text/html")
      .end("<form><label>Account <input name=account></label><button>Continue</button></form>");
  const grant = new provider.Grant({ accountId, clientId: "cairn" });
  grant.addOIDCScope("openid email");
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

beforeAll(async () => {
  await once(listener.listen(0, "127.0.0.1"), "listening");
  issuer = `http://127.0.0.1:${listener.address().port}`;
  const client_secret = "a secret with ~odd+signs";
  server = await startWorker({
    CAIRN_OIDC_ISSUER: issuer,
    CAIRN_OIDC_CLIENT_ID: "cairn",
    CAIRN_OIDC_CLIENT_SECRET: client_secret,
  });
  const provider = new Provider(issuer, {
    clients: [{ client_id: "cairn", client_secret, redirect_uris: [`${server.url}/ui/sign-in/callback`] }],
    features: { devInteractions: { enabled: false } },
    claims: { email: ["email"] },
  });
  const serve = provider.callback();
  listener.on("request", (request, response) =>
    request.url.startsWith("/interaction/") ? interact(provider, request, response) : serve(request, response),
  );
});

afterAll(() => listener.close());

async function continueAs(page, account) {
  await page.getByLabel("Account").fill(account);
  await press(page, "Continue");
}

it("takes a person from an invitation to an approval, a connected client, and out", async () => {
  const { admin } = server;
  const signInLink = `Sign in with ${new URL(issuer).host}`;
  const { invite_url } = await admin.post("/tokens", { name: "ada", role: "lead", invite: true });
  const page = await newPage(server);
  await page.goto(invite_url);
  await press(page, "Accept the invitation");
  await continueAs(page, "subject-1");
  expect(await text(page, ".whoami")).toBe("ada · lead");

  const identity = { issuer: "https://ci.example", claims: { sub: "1" } };
  await admin.post("/tokens", { name: "job", role: "agent", identity });
  const colleague = await admin.post("/tokens", { name: "bo", role: "lead", invite: true });
  const agent = restClient(
    fetch,
    server.url,
    (await admin.post("/tokens", { name: "bot", role: "agent", owner: colleague.name })).token,
  );
  await agent.task("t", { gates: ["independent"], status: "VERIFY" });
  await agent.think("t");
  await press(page, "Sign out");
  await page.goto("/ui/tasks/t");
  await follow(page, signInLink);
  await press(page, "Approve and finish");
  expect(await admin.get("/tasks/t")).toMatchObject({ status: "DONE", approvals: [{ actor: "ada" }] });

  const redirect_uri = `${await listen(() => ({ status: 200, body: "Welcome back" }))}/callback`;
  const client = JSON.stringify({
    client_name: "Editor",
    redirect_uris: [redirect_uri],
    token_endpoint_auth_method: "none",
  });
  const { client_id } = await (await fetch(`${server.url}/oauth/register`, { method: "POST", body: client })).json();
  const challenge = { code_challenge: sha256("v".repeat(43)).toString("base64url"), code_challenge_method: "S256" };
  const elsewhere = await newPage(server);
  await elsewhere.goto(
    `/oauth/authorize?${new URLSearchParams({ response_type: "code", client_id, redirect_uri, ...challenge })}`,
  );
  await follow(elsewhere, signInLink);
  await continueAs(elsewhere, "subject-1");
  await press(elsewhere, "Allow");
  expect(elsewhere.url()).toContain(`${redirect_uri}?code=`);
  expect((await admin.get("/grants")).grants).toContainEqual(
    expect.objectContaining({ client_name: "Editor", actor: "ada" }),
  );

  await admin.remove("/tokens/ada");
  await page.goto("/ui");
  await follow(page, signInLink);
  expect([await text(page, "[role=alert]"), (await admin.get("/grants")).grants]).toEqual([
    "The access of ada was revoked.",
    [],
  ]);
  expect(await admin.verify()).toMatchObject({ valid: true });
});

it("turns away an account that nobody invited", async () => {
  const page = await newPage(server);
  await page.goto("/ui");
  await follow(page, `Sign in with ${new URL(issuer).host}`);
  await continueAs(page, "stranger");
  expect(await text(page, "[role=alert]")).toContain("bound to nobody");
});
