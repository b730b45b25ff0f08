import { beforeEach, describe, expect, it } from "vitest";
import { sha256Hex } from "../../src/core/proof/hash.ts";
import { inParallel } from "../support/client.ts";
import { expectValid, ids, inSeconds, useNewKey } from "../support/fleet.ts";
import { person, tokenOf } from "../support/provider.ts";
import { connectClient, mcpStatus, pageStatus, readPage, signIn } from "../support/sign-in.ts";
import { admin, query, tamper, verifyExport, withToken } from "../support/workerd.ts";

const works = async (client) => (await client.send("GET", "/ping")).status === 200;
let ada;
let bot;

beforeEach(async () => {
  ada = await person("ada");
  bot = await tokenOf(ada, "bot");
});

describe("a person's own tokens", () => {
  it("stay within that person's role, projects and time", async () => {
    const expires_at = inSeconds(3600);
    const bo = await person("bo", "auditor", { projects: ["p"], expires_at });
    const own = await bo.post("/tokens", { name: "reader", role: "auditor" });
    expect(own).toMatchObject({ owner: "bo", created_by: "bo", projects: ["p"], expires_at });
    for (const [maker, fields, cause] of [
      [bo, { role: "agent" }, /above their role/],
      [bo, { projects: ["p", "q"] }, /beyond their projects/],
      [bo, { expires_at: inSeconds(7200) }, /outlast/],
      [admin, { role: "agent", owner: "bo" }, /above their role/],
      [admin, { owner: "bot" }, /"bot" is none/],
      [ada, { role: "lead" }, /Only an agent's or an auditor's/],
      [ada, { owner: "bo" }, /not your own/],
      [ada, { owner: null }, /not your own/],
      [ada, { invite: true }, /needs the admin role/],
      [ada, { identity: { issuer: "https://id.example", claims: { sub: "1" } } }, /needs the admin role/],
      [bot, {}, /needs the admin role/],
    ])
      expect((await maker.refused("POST", "/tokens", { name: "new", role: "auditor", ...fields })).message).toMatch(
        cause,
      );
    for (const name of ["bot", "bo", "nobody"]) {
      expect((await bo.send("DELETE", `/tokens/${name}`)).status).toBe(403);
      expect((await bo.send("POST", `/tokens/${name}/rotate`)).status).toBe(403);
    }
    expect((await bo.get("/tokens")).tokens.map(({ name }) => name)).toEqual(["bo", "reader"]);
    await bo.post("/tokens/reader/rotate");
    await bo.remove("/tokens/reader");
    await expectValid();
  });

  it("are rotated under the same name, which ends the old secret with its grants", async () => {
    const [cookie, client] = [await signIn(bot.token), await connectClient(bot.token)];
    const rotate = () => ada.post("/tokens/bot/rotate");
    const secrets = (await inParallel(3, rotate)).flatMap(({ token }) => token ?? []).map(withToken);
    expect((await Promise.all([bot, ...secrets].map(works))).filter(Boolean)).toHaveLength(1);
    expect([await works(bot), await pageStatus(cookie), await mcpStatus(client)]).toEqual([false, 303, 401]);
    expect((await admin.get("/grants")).grants.filter(({ actor }) => actor === "bot")).toEqual([]);

    const fresh = withToken((await rotate()).token);
    await useNewKey("cairn.test/second");
    await admin.post("/log/restart");
    expect(await works(fresh)).toBe(true);
    await expectValid();
  });

  it("are not brought back by an old hash in their row", async () => {
    await ada.post("/tokens/bot/rotate");
    await tamper("UPDATE tokens SET token_hash = (SELECT entry ->> 'token_hash' FROM ledger WHERE idx = log_index)");
    expect(await works(bot)).toBe(false);
  });

  it("end with their owner, and the reply names the claims that are left", async () => {
    const boss = await person("boss", "admin");
    const [made, given, free] = [
      await tokenOf(boss, "made"),
      await tokenOf(admin, "given", { owner: "boss" }),
      await tokenOf(boss, "free", { owner: null }),
    ];
    await made.task("t");
    await made.post("/claims", {});
    expect(await admin.remove("/tokens/boss")).toMatchObject({
      owned_tokens: ["made", "given"],
      held_tasks: [{ id: "t", actor: "made" }],
    });
    expect(await Promise.all([boss, made, given, free, bot].map(works))).toEqual([false, false, false, true, true]);
    await expectValid();
  });

  it("do not outlive their owner by a race, or by an edit of a row", async () => {
    await tamper("UPDATE tokens SET owner = NULL");
    const make = (name) => ada.send("POST", "/tokens", { name: `t${name}`, role: "agent" });
    await Promise.all([inParallel(3, make), admin.remove("/tokens/ada"), make(3)]);
    expect((await admin.get("/tokens")).tokens.filter(({ revoked_at }) => revoked_at === null)).toEqual([]);
    await verifyExport();
  });

  it("are named as theirs in timelines", async () => {
    await bot.task("t", { project_id: "p" });
    const scoped = await admin.as("auditor", "scoped", ["p"]);
    expect(await scoped.history("t")).toMatchObject([{ actor: "bot", actor_owner: "ada" }]);
    for (const path of ["/ui/tasks/t", "/ui/activity"])
      expect(await readPage(scoped.token, path)).toMatch(/bot<.{0,40} for ada/);
  });
});

describe("an edit of D1", () => {
  const stored = async (name, kind) =>
    (await query("SELECT entry, mac FROM ledger WHERE subject = ? AND kind = ? ORDER BY idx", name, kind))[0];
  const append = ({ entry, mac = "" }) =>
    query("INSERT INTO ledger (idx, entry, mac) SELECT count(*), ?, ? FROM ledger", entry, mac);
  const altered = ({ entry }, fields) => ({ entry: JSON.stringify({ ...JSON.parse(entry), ...fields }) });

  it("makes no token by an entry that is filed under another name", async () => {
    const token_hash = await sha256Hex("cairn_mine");
    const fields = { name: "boss", session_id: "other", role: "admin", owner: undefined, token_hash };
    await append(altered(await stored("bot", "token.created"), fields));
    await query(
      "INSERT INTO tokens (log_index, name, role, token_hash, created_at) SELECT max(idx), 'boss', 'admin', ?, '' FROM ledger",
      token_hash,
    );
    expect(await works(withToken("cairn_mine"))).toBe(false);
  });

  it("lends no role by filing one token's true entry under another", async () => {
    await admin.as("admin", "boss");
    const fresh = withToken((await ada.post("/tokens/bot/rotate")).token);
    await query("ALTER TABLE ledger RENAME subject TO was");
    await query("ALTER TABLE ledger ADD subject AS (iif(kind = 'token.rotated', 'boss', was))");
    try {
      await tamper("UPDATE tokens SET token_hash = '' WHERE name = 'bot'");
      await tamper(`UPDATE tokens SET token_hash = '${await sha256Hex(fresh.token)}' WHERE name = 'boss'`);
      expect(await works(fresh)).toBe(false);
    } finally {
      await query("ALTER TABLE ledger DROP subject");
      await query("ALTER TABLE ledger RENAME was TO subject");
    }
  });

  it("raises no role by an entry between two true ones", async () => {
    await ada.post("/tokens/bot/rotate");
    const fresh = withToken((await ada.post("/tokens/bot/rotate")).token);
    await tamper(`UPDATE ledger SET entry = (SELECT json_set(entry, '$.role', 'admin') FROM ledger WHERE subject = 'bot' AND kind = 'token.created')
      WHERE idx = (SELECT min(idx) FROM ledger WHERE kind = 'token.rotated')`);
    expect(await fresh.get("/ping")).toMatchObject({ role: "agent" });
  });

  it("brings no secret back by a copy of its entry", async () => {
    const old = withToken((await ada.post("/tokens/bot/rotate")).token);
    await ada.post("/tokens/bot/rotate");
    const copy = await stored("bot", "token.rotated");
    await append(copy);
    await query("UPDATE tokens SET token_hash = ? WHERE name = 'bot'", JSON.parse(copy.entry).token_hash);
    expect(await works(old)).toBe(false);
  });

  it("gives nobody the new secret of a token that is not theirs", async () => {
    await admin.as("admin", "boss");
    await tamper("UPDATE ledger SET entry = json_set(entry, '$.owner', 'ada') WHERE subject = 'boss'");
    expect((await ada.send("POST", "/tokens/boss/rotate")).status).toBe(403);
  });

  it("hides no token from its owner's revocation", async () => {
    await query("UPDATE tokens SET revoked_at = '2020-01-01T00:00:00.000Z' WHERE name = 'bot'");
    await admin.remove("/tokens/ada");
    await query("UPDATE tokens SET revoked_at = NULL WHERE name = 'bot'");
    expect((await bot.refused("GET", "/ping")).message).toContain("owner, ada, was revoked");
  });
});

describe("the independent gate", () => {
  const approve = async (lead) => (await lead.send("POST", "/tasks/t/approval", {})).body.status;
  const unapproved = async () => ids(await admin.get("/tasks?needs=approval"));
  let bo;

  async function work(holder, author = holder) {
    await admin.task("t", { gates: ["independent"], status: "VERIFY" });
    await holder.post("/claims", { id: "t" });
    await author.think("t");
    await holder.remove("/tasks/t/claim", { finish: true, force: true });
  }

  beforeEach(async () => {
    bo = await person("bo");
  });

  it("is not met by whoever held the task or owns its agent, and is by somebody else", async () => {
    await work(bo, bot);
    expect(await readPage(ada.token, "/ui/tasks/t")).toContain("an agent of yours worked on this task");
    expect([await approve(ada), await approve(bo), await unapproved()]).toEqual(["VERIFY", "VERIFY", ["t"]]);
    expect(await approve(await person("cy"))).toBe("DONE");
    const [approval, done] = (await admin.history("t")).slice(-2);
    expect(done.evidence.independent).toBe(approval.log_index);
    await expectValid();
    expect(await admin.verify("t")).toMatchObject({ valid: true });
  });

  it("is unmet while a token of nobody's has worked on the task", async () => {
    await work(bot, await admin.as("agent", "stray"));
    expect([await approve(bo), await unapproved()]).toEqual(["VERIFY", ["t"]]);
    expect((await bot.refused("PATCH", "/tasks/t", { status: "DONE" })).message).toMatch(/stray worked on the task/);
  });

  it("is judged by both verifiers, whatever a row said", async () => {
    await work(bot);
    await tamper("UPDATE tokens SET owner = 'bo' WHERE name = 'bot'");
    expect(await approve(ada)).toBe("DONE");
    await tamper("UPDATE tokens SET owner = 'ada' WHERE name = 'bot'");
    const broken = { broken_rules: [{ rule: "gate", message: expect.stringContaining("owns a token that did") }] };
    for (const verdict of [
      await admin.verify(),
      await admin.verify("t"),
      await verifyExport(undefined, { mayBreakRules: true }),
    ])
      expect(verdict).toMatchObject(broken);
  });
});
