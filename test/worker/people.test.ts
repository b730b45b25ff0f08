import { UnsecuredJWT } from "jose";
import { beforeEach, describe, expect, it } from "vitest";
import { inParallel } from "../support/client.ts";
import { skip } from "../support/clock.ts";
import { expectValid } from "../support/fleet.ts";
import { cookieOf, ISSUER, invite, OIDC, secretIn, startProvider } from "../support/provider.ts";
import { exchange, mcpStatus, openConsent, pageStatus, postForm, register, signIn } from "../support/sign-in.ts";
import { admin, BASE, fetchWorker, query, tamper, withToken } from "../support/workerd.ts";

const WEEK_MS = 7 * 24 * 3600 * 1000;

async function expectRefusal(response, cause) {
  expect([response.status, cookieOf(response), await response.text()]).toEqual([
    401,
    undefined,
    expect.stringMatching(cause),
  ]);
}

describe("an invitation, with no provider", () => {
  it("survives a preview, gives a secret once, and is no bearer itself", async () => {
    const url = await invite("ada");
    expect((await fetchWorker(url)).status).toBe(200);
    const code = new URL(url).searchParams.get("code");
    for (const token of [code, `cairn_${code}`]) expect((await withToken(token).send("GET", "/ping")).status).toBe(401);

    const [first, second] = await inParallel(2, async () => secretIn(await postForm(url, { nonce: "one form" })));
    expect(second).toBe(first);
    expect(await withToken(first).get("/ping")).toMatchObject({ actor: "ada", role: "lead" });
    await expectRefusal(await postForm(url, { nonce: "another" }), /used already/);
    await expectRefusal(await fetchWorker(`${url}0`), /unknown/);
    await expectValid();
  });

  it("goes to one of two people at once", async () => {
    const url = await invite("ada");
    const answers = await inParallel(4, (nonce) => postForm(url, { nonce }));
    expect(answers.map(({ status }) => status).sort()).toEqual([200, 401, 401, 401]);
  });

  it("ends after a week, with a new one, or with its token", async () => {
    const [late, replaced, revoked] = [await invite("late"), await invite("replaced"), await invite("revoked")];
    await admin.post("/tokens/replaced/rotate");
    await admin.remove("/tokens/revoked");
    await expectRefusal(await postForm(replaced, {}), /replaced by a newer/);
    await expectRefusal(await postForm(revoked, {}), /was revoked/);
    skip(WEEK_MS);
    await expectRefusal(await postForm(late, {}), /over a week old/);
    expect((await postForm((await admin.post("/tokens/late/rotate")).invite_url, {})).status).toBe(200);
    await expectValid();
  });
});

describe("sign-in at a provider", () => {
  let provider;
  let ada;
  const accept = async (url, sub) =>
    (await provider.visit(await postForm(url, {}), { sub, email: "ada@example.com" }))();
  const comeBack = async (claims, options) =>
    (
      await provider.visit(
        await fetchWorker(`${BASE}/ui/sign-in/provider?next=/ui/board`),
        { sub: "1", ...claims },
        options,
      )
    )();

  beforeEach(async () => {
    provider = await startProvider(OIDC);
    ada = cookieOf(await accept(await invite("ada"), "1"));
  });

  it("binds the subject in an entry, and lets it in from then on", async () => {
    const again = await comeBack();
    expect([await pageStatus(ada), await pageStatus(cookieOf(again)), again.headers.get("Location")]).toEqual([
      200,
      200,
      "/ui/board",
    ]);
    expect((await admin.get("/activity?kind=token.accepted")).entries).toMatchObject([
      { actor: "ada", issuer: ISSUER, detail: { subject: "1", email: "ada@example.com" } },
    ]);
    expect((await admin.get("/tokens")).tokens).toMatchObject([
      { holder: "person", issuer: ISSUER, created_by: "admin" },
    ]);
    await expectValid();
  });

  it("refuses each wrong answer with its cause", async () => {
    const publicKey = new TextEncoder().encode(JSON.stringify(provider.key.jwk));
    for (const [claims, options, cause] of [
      [{ sub: "2", email: "ada@example.com" }, {}, /bound to nobody/],
      [{}, { query: { state: "another" } }, /wrong state/],
      [{ nonce: "another" }, {}, /wrong nonce/],
      [{ iss: "https://other.example" }, {}, /wrong issuer/],
      [{}, { query: { iss: "https://other.example" } }, /unexpected.*issuer/],
      [{ aud: "another" }, {}, /wrong audience/],
      [{ aud: ["cairn", "another"], azp: "another" }, {}, /wrong audience/],
      [{ exp: 1 }, {}, /has expired/],
      [{}, { toToken: (all) => new UnsecuredJWT(all).encode() }, /not signed with a public key/],
      [{}, { toToken: (all) => provider.sign(all, { alg: "HS256" }, publicKey) }, /not signed with a public key/],
      [{}, { query: { error: "access_denied" } }, /did not sign you in.*access_denied/],
    ])
      await expectRefusal(await comeBack(claims, options), cause);
  });

  it("binds a subject to one name, and an invitation to one subject", async () => {
    const [url, other] = [await invite("bo"), await invite("cy")];
    await expectRefusal(await accept(url, "1"), /already bound to ada/);
    const race = async (pairs) => {
      const ways = await Promise.all(
        pairs.map(async ([link, sub]) => provider.visit(await postForm(link, {}), { sub })),
      );
      return (await Promise.all(ways.map((back) => back()))).map(({ status }) => status).sort();
    };
    expect(
      await race([
        [url, "2"],
        [url, "3"],
      ]),
    ).toEqual([303, 401]);
    expect(
      await race([
        [other, "4"],
        [await invite("di"), "4"],
      ]),
    ).toEqual([303, 401]);
    await expectValid();
  });

  it("binds nobody by an edit of D1", async () => {
    await accept(await invite("boss", "admin"), "2");
    await admin.remove("/tokens/ada");
    await tamper(
      `UPDATE tokens SET subject_hash = (SELECT subject_hash FROM tokens WHERE name = 'ada') WHERE name = 'boss'`,
    );
    await expectRefusal(await comeBack(), /ada was revoked/);
    const [{ entry }] = await query("SELECT entry FROM ledger WHERE subject = 'ada' AND kind = 'token.accepted'");
    await query(
      "INSERT INTO ledger (idx, entry, mac) SELECT count(*), ?, '' FROM ledger",
      entry.replaceAll('"ada"', '"boss"'),
    );
    await expectRefusal(await comeBack(), /ada was revoked/);
  });

  it("ends with a rotation, also for the same subject's old cookie", async () => {
    const { invite_url } = await admin.post("/tokens/ada/rotate");
    await expectRefusal(await comeBack(), /bound to nobody/);
    expect([await pageStatus(cookieOf(await accept(invite_url, "1"))), await pageStatus(ada)]).toEqual([200, 303]);
  });

  it("lets a person allow a client without pasting anything, until they are revoked", async () => {
    const client = await register();
    const { response, submit } = await openConsent(client);
    const Cookie = `${response.headers.get("Set-Cookie").split(";")[0]}; ${ada}`;
    expect((await submit({ actor: "bo" }, { Cookie })).status).toBe(401);
    const tokens = await exchange(client, await submit({ actor: "ada" }, { Cookie }));
    expect(await mcpStatus(tokens)).toBe(200);
    await admin.remove("/tokens/ada");
    expect([await mcpStatus(tokens), await pageStatus(ada)]).toEqual([401, 303]);
  });

  it("locks out nobody who is in while the provider is down, and follows a new key", async () => {
    provider.isDown = true;
    skip(60_000);
    const refused = await comeBack();
    expect([refused.status, await refused.text()]).toEqual([503, expect.stringContaining("cannot reach the provider")]);
    expect([await pageStatus(ada), await pageStatus(await signIn(admin.token))]).toEqual([200, 200]);
    provider.isDown = false;
    await provider.rollKey();
    expect((await comeBack()).status).toBe(303);
  });

  it("takes no ID token as a bearer", async () => {
    await admin.post("/tokens", { name: "job", role: "agent", identity: { issuer: ISSUER, claims: { sub: "1" } } });
    const bearer = withToken(await provider.sign({ sub: "1", aud: ["cairn", BASE] }));
    expect((await bearer.refused("GET", "/ping")).message).toContain("person's ID token");
  });
});

it("ends the sign-in that a new one replaces", async () => {
  const first = await signIn(admin.token);
  const second = cookieOf(await postForm(`${BASE}/ui/sign-in`, { token: admin.token }, { Cookie: first }));
  expect([await pageStatus(first), await pageStatus(second)]).toEqual([303, 200]);
});
