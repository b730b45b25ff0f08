import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { beforeAll, beforeEach, describe, expect, it, onTestFinished } from "vitest";
import { ADVICE } from "../../src/core/model/advice.ts";
import { generateKey } from "../../src/core/proof/note.ts";
import { inParallel, parseLines, times } from "../support/client.ts";
import { cairn, newFile, newFolder } from "../support/node.ts";
import { newCosigner, startWitness } from "../support/witness.ts";
import { cosignersOf, eventually, serve, sizeOf, statuses, verifierKey, WITNESSED } from "../support/witnessed-log.ts";

async function json(args, server) {
  const { code, stdout } = await cairn([...args, "--json"], { env: server?.env });
  return { code, ...JSON.parse(stdout) };
}

describe("with two of three witnesses", () => {
  let a, b, c, policy, server, admin;
  const verify = (content, ...flags) => json(["verify", newFile(content), "--policy", newFile(policy), ...flags]);

  beforeAll(async () => {
    [a, b, c] = await Promise.all([..."abc"].map((name) => startWitness(name, verifierKey)));
    policy = [`log ${verifierKey}`, a.line, `${b.line}/`, c.line, "group most 2 a b c", "quorum most"].join("\n");
    server = await serve(policy, { env: { CAIRN_QUERY_BUDGET: "1" } });
    ({ admin } = server);
    await admin.task("t");
    await admin.get(WITNESSED);
  });

  beforeEach(() => {
    for (const witness of [a, b, c]) Object.assign(witness, { misbehave: undefined, exchanges: [] });
  });

  it("cosigns every acknowledged write, asks only once, and shows it in health", async () => {
    const { log_index } = await admin.think("t");
    const note = await admin.get(WITNESSED);
    expect([sizeOf(note), cosignersOf(note)]).toEqual([log_index + 1, ["a", "b", "c"]]);
    expect(await admin.get(WITNESSED)).toBe(note);
    expect(a.exchanges).toEqual([{ old: `old ${log_index}`, status: 200 }]);
    expect(cosignersOf(await admin.get("/log/checkpoint?witnessed=false"))).toEqual([]);
    expect(await statuses(server)).toMatchObject(
      [..."abc"].map((name) => ({ name, size: log_index + 1, time: expect.any(String), outcome: "cosigned" })),
    );
  });

  it("proves an old record under the checkpoint that it has, and a new one under a new one", async () => {
    const old = await admin.think("t");
    const note = await admin.get(WITNESSED);
    const fresh = (await admin.batch("t", ["one", "two", "three"]))[0];
    const proofOf = ({ id }) => admin.get(`/thoughts/${id}/proof?witnessed=true`);
    const proofs = [await proofOf(old), await proofOf(fresh)];
    expect(proofs.map(({ checkpoint }) => sizeOf(checkpoint))).toEqual([sizeOf(note), sizeOf(note) + 3]);
    for (const proof of proofs) {
      expect(await verify(JSON.stringify(proof))).toMatchObject({ code: 0, witnessed: { witnesses: { length: 3 } } });
    }
    await admin.post("/redactions", { index: old.log_index, reason: "A secret" });
    expect(await verify(JSON.stringify(await proofOf(old)))).toMatchObject({ code: 0, redacted: true });
    expect(await admin.refused("GET", "/thoughts/none/proof?witnessed=true")).toMatchObject({ status: 404 });
  });

  it("exports over several requests, and verifies by the policy alone", async () => {
    await inParallel(7, () => admin.batch("t", Array(10).fill("x".repeat(60_000))));
    expect(parseLines(await admin.get("/export?witnessed=true")).at(-1).error.message).toContain("&witnessed=true");
    const file = join(newFolder(), "export.jsonl");
    const { entries } = await json(["export", "--witnessed", "-o", file], server);
    expect(entries).toBe(sizeOf(await admin.get("/log/checkpoint")));
    const { code, stdout } = await cairn(["verify", file, "--policy", newFile(policy)]);
    expect([code, stdout]).toEqual([0, expect.stringMatching(/Cosigned by a, b, c: all of it existed by 20\d\d-/)]);
    expect(await json(["verify", file, "--key", verifierKey])).toMatchObject({ code: 0, size: entries });

    await json(["export", "-o", file], server);
    expect(await verify(readFileSync(file))).toMatchObject({ code: 1, cause: expect.stringContaining("--witnessed") });
  });

  it("recovers from a witness that forgot the log, and from an answer that was lost", async () => {
    b.misbehave = (honest) => honest() && { status: 502 };
    const { log_index } = await admin.think("t");
    expect(cosignersOf(await admin.get(WITNESSED))).toEqual(["a", "c"]);
    b.misbehave = undefined;
    a.held.clear();
    await admin.think("t");
    expect(cosignersOf(await admin.get(WITNESSED))).toEqual(["a", "b", "c"]);
    expect(a.exchanges.slice(1)).toEqual([
      { old: `old ${log_index + 1}`, status: 409 },
      { old: "old 0", status: 200 },
    ]);
    expect(b.exchanges.slice(1)).toEqual([
      { old: `old ${log_index}`, status: 409 },
      { old: `old ${log_index + 1}`, status: 200 },
    ]);
  });

  it("shares rounds among a burst of callers, also when they fail", async () => {
    await admin.think("t");
    a.misbehave = b.misbehave = () => ({ status: 500 });
    const started = Date.now();
    const replies = await inParallel(30, () => admin.send("GET", WITNESSED));
    expect(a.exchanges.length).toBeLessThanOrEqual(1 + (Date.now() - started) / 1000);
    for (const { status, headers, body } of replies) {
      expect([status, headers.get("Retry-After"), body.retryable]).toEqual([503, "5", true]);
      expect(body.message).toContain("Witness a: it answered HTTP 500");
    }
    expect(await json(["export", "--witnessed", "-o", join(newFolder(), "x")], server)).toMatchObject({
      code: "ERR_UNAVAILABLE",
    });
  });

  it("goes on with all else while witnesses hang, and needs only a quorum to wake", async () => {
    const wake = {};
    for (const [name, witness] of Object.entries({ a, b, c })) {
      witness.misbehave = (honest) => new Promise((resolve) => Object.assign(wake, { [name]: resolve })).then(honest);
    }
    const { id } = await admin.think("t");
    const waiting = admin.get(WITNESSED);
    await eventually(() => Object.keys(wake).length).toBe(3);
    const { log_index } = await admin.think("t");
    expect(sizeOf(await admin.get("/log/checkpoint"))).toBe(log_index + 1);
    await Promise.all(["/status", `/thoughts/${id}/proof`, "/verify?task_id=t"].map((path) => admin.get(path)));
    wake.a();
    wake.b();
    // Had any call above waited for the witnesses, their offers would have timed out.
    expect(cosignersOf(await waiting)).toEqual(["a", "b"]);
    wake.c();
    const late = async () => (await admin.get(`/thoughts/${id}/proof?witnessed=true`)).checkpoint;
    await eventually(async () => cosignersOf(await late())).toEqual(["a", "b", "c"]);
  });

  it("watches by the policy, and keeps its state when the quorum is missing", async () => {
    const state = join(newFolder(), "state");
    const watch = (text) => json(["watch", "--state", state, "--policy", newFile(text)], server);
    await json(["watch", "--state", state, "--key", verifierKey], server);
    await admin.think("t");
    expect(await watch(policy)).toMatchObject({ code: 0, witnessed: { existed_by: expect.any(String) } });
    const saved = readFileSync(state, "utf8");
    expect(cosignersOf(saved)).toEqual(["a", "b", "c"]);
    await admin.think("t");
    expect(await watch(`log ${verifierKey}\nwitness z ${newCosigner("z").vkey}\nquorum z`)).toMatchObject({ code: 1 });
    expect(readFileSync(state, "utf8")).toBe(saved);
  });

  it("fails a watch of a server that stopped witnessing, and passes one that is busy", async () => {
    const state = join(newFolder(), "state");
    let answerWitnessed;
    const front = createServer(async ({ url }, response) => {
      const path = url.slice("/v1".length);
      const body = await (path === WITNESSED ? answerWitnessed() : admin.get(path));
      response.end(typeof body === "string" ? body : JSON.stringify(body));
    });
    await once(front.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => front.close());
    const env = { ...server.env, CAIRN_URL: `http://127.0.0.1:${front.address().port}` };
    const watch = () => cairn(["watch", "--state", state, "--policy", newFile(policy)], { env });

    answerWitnessed = () => admin.think("t").then(() => admin.get(WITNESSED));
    expect((await watch()).code).toBe(0);
    const frozen = readFileSync(state, "utf8");
    answerWitnessed = () => frozen;
    await admin.think("t");
    expect(await watch()).toMatchObject({
      code: 1,
      stderr: `NOT WITNESSED: the log has ${sizeOf(frozen) + 1} entries, but the server shows cosignatures for only the first ${sizeOf(frozen)}.\n${ADVICE.unwitnessed}\n`,
    });
    expect(readFileSync(state, "utf8")).toBe(frozen);
  });

  it("proves a task under a cosigned checkpoint, as of the last entry in the file", async () => {
    await admin.task("gone");
    const { log_index } = await admin.think("gone");
    await admin.remove("/tasks/gone");
    const file = join(newFolder(), "proof.json");
    await json(["export", "--task", "gone", "--witnessed", "-o", file], server);
    const check = (path) => cairn(["verify", path, "--policy", newFile(policy)]);
    const headline = (state, index) =>
      new RegExp(
        `^Valid: task gone was ${state} as of entry #${index} .* had ${log_index + 2} entries.*Cosigned by`,
        "s",
      );
    expect(await check(file)).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(headline("deleted", log_index + 1)),
    });
    const proof = JSON.parse(readFileSync(file, "utf8"));
    const cut = newFile(JSON.stringify({ ...proof, entries: proof.entries.slice(0, -1) }));
    expect((await check(cut)).stdout).toMatch(headline("INIT", log_index));

    await json(["export", "--task", "gone", "-o", file], server);
    expect(await check(file)).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^NOT WITNESSED: .*--witnessed/),
    });
  });

  it("is refused when the same key signs another history", async () => {
    const state = newFile(await admin.get(WITNESSED));
    const size = sizeOf(readFileSync(state, "utf8"));
    const fork = await serve(policy);
    await fork.admin.task("other");
    expect((await fork.admin.refused("GET", WITNESSED)).message).toContain("rolled back");
    await inParallel(Math.ceil(size / 50), () => fork.admin.batch("other", times(50, String)));
    expect((await fork.admin.refused("GET", WITNESSED)).message).toContain("forked");
    expect(await statuses(fork)).toMatchObject(times(3, () => ({ outcome: "refused", size: null })));
    expect(await json(["watch", "--state", state, "--policy", newFile(policy)], fork)).toMatchObject({
      code: 1,
      cause: expect.stringContaining("FORK"),
    });
    await fork.stop();
  });

  it("calls a policy that cannot be used bad usage", async () => {
    const other = (await generateKey("other")).verifierKey;
    for (const [flags, cause] of [
      [[], "--key"],
      [["--policy", newFile("quorum none")], "names no log"],
      [["--policy", newFile("quorum x")], "line 1"],
      [["--policy", newFile(policy), "--key", other], "none of its logs"],
    ]) {
      expect(await json(["verify", newFile(""), ...flags])).toEqual({ code: 2, error: expect.stringContaining(cause) });
    }
  });
});
