import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { beforeAll, describe, expect, it } from "vitest";
import { signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { generateKey, parseSigner } from "../../src/core/proof/note.ts";
import { formatLines, parseLines } from "../support/client.ts";
import { cairn, cairnProcess, newFile } from "../support/node.ts";
import { canonical, hashOf, merkleRoot, sha256 } from "../support/reference.ts";
import { startRuntime } from "../support/runtime.ts";

let key;
let signer;
let text;
let earlier;
let proof;

/** Indexes: 0 token, 1 task a, 2 task b, 3 session, 4-6 a's thoughts, 7 seal, 8 a's patch, 9-11 b's thoughts. */
beforeAll(async () => {
  const { admin, data, stop } = await startRuntime();
  await admin.as("agent");
  await admin.task("a");
  await admin.task("b");
  await admin.post("/sessions", { session_id: "s", intent: "Review" });
  const [first] = await admin.batch("a", ["one 😀", "two\r\n}\n\u2028", "three\0\u007f"], { session_id: "s" });
  await admin.post("/sessions/s/finalize");
  await admin.patch("/tasks/a", { status: "PLAN" });
  await admin.think("b", "four");
  earlier = await admin.get("/log/checkpoint");
  await admin.batch("b", ["five", "six"]);
  [key, text, proof] = await Promise.all(
    ["/log/key", "/export", `/thoughts/${first.id}/proof`].map((path) => admin.get(path)),
  );
  signer = await parseSigner(readFileSync(join(data, "signing-key"), "utf8").trim());
  await stop();
});

async function verify(content, ...flags) {
  const { code, stdout } = await cairn(["verify", newFile(content), "--key", key, "--json", ...flags]);
  return { code, ...JSON.parse(stdout) };
}

/** `change` edits the entry lines. With a signer, the result is numbered and signed again. */
async function edited(change, newSigner) {
  const [header, ...lines] = parseLines(text);
  let last = lines.pop();
  change(lines);
  if (newSigner) {
    for (const [index, line] of lines.entries()) line.index = index;
    const root = merkleRoot(lines.map(({ entry }) => canonical(entry)));
    last = { checkpoint: await signCheckpoint({ size: lines.length, root }, newSigner) };
  }
  return formatLines([header, ...lines, last]);
}

const setEntry = (index, fields) => (lines) => Object.assign(lines[index].entry, fields);
const setLine = (index, fields) => (lines) => Object.assign(lines[index], fields);

function rehash(lines) {
  let prev_hash = "0".repeat(64);
  for (const line of lines.slice(9)) {
    line.content = "rewritten";
    Object.assign(line.entry, { prev_hash, hash: hashOf({ ...line.entry, content: line.content, prev_hash }) });
    prev_hash = line.entry.hash;
  }
}

describe("cairn verify", () => {
  it("takes the same history however it was saved", async () => {
    const values = parseLines(text);
    const expected = {
      code: 0,
      valid: true,
      kind: "export",
      origin: signer.name,
      size: 12,
      task_count: 2,
      record_count: 6,
      redacted_count: 0,
      seal_count: 1,
    };
    for (const variant of [
      text,
      text.trimEnd(),
      `\ufeff${text.replaceAll("\n", "\r\n")}`,
      `\n${text.replaceAll("\n", "\n \n")}`,
      values.map((value) => `${JSON.stringify(value, null, 2)}\n`).join(""),
      values
        .map((value) => `${JSON.stringify(JSON.parse(canonical(value)), null, "\t")}\n`.replaceAll("\n", "\r\n"))
        .join(""),
      text.replace(/[\u007f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`),
      formatLines(values.map(({ leaf_hash, ...rest }) => rest)),
    ]) {
      expect(await verify(variant)).toEqual(expected);
    }
    expect(await cairnProcess(["verify", "-", "--key", key], { input: text })).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Valid: 12 entries"),
    });
  });

  it.each([
    ["edited content", setLine(5, { content: "x" }), 5, "a", "does not match its hash"],
    ["a changed agent_id", setEntry(5, { agent_id: "x" }), 5, "a", "signed root"],
    ["a changed actor", setEntry(5, { actor: "x" }), 5, "a", "signed root"],
    ["a changed session_id", setEntry(10, { session_id: "s" }), 10, "b", "already sealed"],
    ["a removed session_id", setEntry(5, { session_id: null }), 5, "a", "seal of session s"],
    ["swapped records", (lines) => lines.splice(9, 2, lines[10], lines[9]), 9, undefined, "dropped, added or moved"],
    [
      "swapped and renumbered records",
      (lines) => lines.splice(9, 2, { ...lines[10], index: 9 }, { ...lines[9], index: 10 }),
      9,
      "b",
      "reordered",
    ],
    ["a middle record deleted", (lines) => lines.splice(10, 1), 10, undefined, "dropped"],
    ["the tail cut", (lines) => lines.splice(10), 10, undefined, "covers 12 entries"],
    ["a whole task deleted", (lines) => lines.splice(9) && lines.splice(2, 1), 2, undefined, "dropped"],
    ["a chain re-hashed", rehash, 9, "b", "signed root"],
    ["a task flipped to DONE", setEntry(8, { status: "DONE" }), 8, "a", "signed root"],
    ["a forged seal root", setEntry(7, { root: "0".repeat(64) }), 7, undefined, "seal of session s"],
    [
      "an entry appended",
      (lines) => lines.push({ index: 12, entry: { ...lines[8].entry, task_seq: 5 } }),
      12,
      undefined,
      "covers 12 entries",
    ],
    ["a token's role raised", setEntry(0, { role: "admin" }), 0, undefined, "signed root"],
    ["content blanked", setLine(5, { content: null }), 5, "a", "no redaction names it"],
    ["a detail dropped", setLine(1, { detail: undefined }), 1, "a", "no redaction names it"],
    ["a title edited", (lines) => Object.assign(lines[1].detail, { title: "x" }), 1, "a", "detail_hash"],
    ["text that nothing binds", setLine(8, { content: "x" }), 8, "a", "nothing binds"],
    ["a lone surrogate", setEntry(8, { actor: "\ud800" }), 8, "a", "canonical"],
  ])("exits 1 on %s, and says where", async (_name, change, index, task_id, cause) => {
    const result = await verify(await edited(change));
    expect([result.code, result.index, result.task_id, result.cause]).toEqual([
      1,
      index,
      task_id,
      expect.stringContaining(cause),
    ]);
  });

  it("exits 1 on a file that is cut short, runs on, or has lost its header", async () => {
    const withoutCheckpoint = formatLines(parseLines(text).slice(0, -1));
    for (const broken of [
      withoutCheckpoint,
      text.slice(0, -30),
      text.slice(0, 2000),
      text + text,
      text.slice(0, 20),
      text.slice(text.indexOf("\n") + 1),
      Buffer.from(text).fill(0xff, 0, 20),
      Buffer.from(text).fill(0, 0, 200),
    ]) {
      expect(await verify(broken)).toMatchObject({ code: 1, valid: false });
    }
  });

  it("exits 2 on a file that is not in Cairn's format, and names the cause", async () => {
    const utf16 = (content) => Buffer.from(`\ufeff${content}`, "utf16le");
    for (const [file, cause, since] of [
      [utf16(text), "UTF-16"],
      [utf16(text).swap16(), "UTF-16"],
      [Buffer.from(text.repeat(30), "utf16le"), "UTF-16"],
      [utf16(readFileSync("test/fixtures/v2/task-proof.json", "utf8")), "UTF-16"],
      ["", "is empty"],
      ["hello", "not an export or a proof"],
      ['{"ok":false,"error":{"code":"ERR_NOT_FOUND"}}', "not an export or a proof"],
      [gzipSync(text), "not an export or a proof"],
      [text, "UTF-16", utf16(earlier)],
      [text, "not a checkpoint", text],
    ]) {
      const { code, valid, error } = await verify(file, ...(since ? ["--since", newFile(since)] : []));
      expect([code, valid, error]).toEqual([2, undefined, expect.stringContaining(cause)]);
    }
  });

  it("exits 1 on a key that stands twice", async () => {
    const twice = text.replace('"content":"five"', '"content":"forged","content":"five"');
    expect(await verify(twice)).toMatchObject({ code: 1, index: 10, cause: expect.stringContaining("key twice") });
  });

  it("trusts only the key that it was given", async () => {
    const other = await generateKey(signer.name);
    expect(await verify(text, "--key", other.verifierKey)).toMatchObject({
      code: 1,
      cause: expect.stringContaining("not signed by the given key"),
    });
    const resigned = await edited(rehash, await parseSigner(other.signingKey));
    expect(await verify(resigned.replace('"version":1', `"version":1,"key":"${other.verifierKey}"`))).toMatchObject({
      code: 1,
    });
  });

  it("catches the key's own holder with --since", async () => {
    const since = ["--since", newFile(`\ufeff${earlier.trim().replaceAll("\n", " \r\n")}`)];
    const [rewritten, rolledBack] = [await edited(rehash, signer), await edited((lines) => lines.splice(9), signer)];
    expect([
      (await verify(text, ...since)).code,
      (await verify(rewritten)).code,
      (await verify(rolledBack)).code,
    ]).toEqual([0, 0, 0]);
    expect(await verify(rewritten, ...since)).toMatchObject({ code: 1, cause: expect.stringContaining("rewritten") });
    expect(await verify(rolledBack, ...since)).toMatchObject({
      code: 1,
      cause: expect.stringContaining("rolled back"),
    });
  });

  it("holds a restarted log to the old log's checkpoint", async () => {
    const next = await generateKey("second-log");
    const flags = ["--key", next.verifierKey, "--since", newFile(earlier), "--since-key", key];
    const nextSigner = await parseSigner(next.signingKey);
    expect([
      (await verify(await edited(() => {}, nextSigner), ...flags)).code,
      (await verify(await edited(rehash, nextSigner), ...flags)).code,
    ]).toEqual([0, 1]);
  });

  it("accepts unknown kinds and fields, but no unknown version or signed fork", async () => {
    const detail = { note: "n", salt: "00" };
    const future = (v) => (lines) =>
      lines.push({
        entry: { v, kind: "future", extra: [1], detail_hash: sha256(canonical(detail)).toString("hex") },
        detail,
        more: 1,
      });
    const fork = (lines) => lines.push({ ...lines[10], entry: { ...lines[10].entry, task_seq: 4 } });
    expect(await verify(await edited(future(1), signer))).toMatchObject({ code: 0, size: 13 });
    expect(await verify(await edited(future(2), signer))).toMatchObject({
      code: 1,
      cause: expect.stringContaining("version 2"),
    });
    expect(await verify(await edited(fork, signer))).toMatchObject({
      code: 1,
      cause: expect.stringContaining("does not link"),
    });
  });

  it("checks one saved proof, bare or in MCP's envelope", async () => {
    for (const saved of [JSON.stringify(proof), JSON.stringify({ ok: true, data: proof }, null, 2)]) {
      expect(await verify(saved)).toMatchObject({ code: 0, kind: "proof", index: 4, task_id: "a", sealed: true });
    }
    const decoy = { ...proof, record: { ...proof.record, content: "forged" }, data: proof };
    expect(await verify(JSON.stringify(decoy))).toMatchObject({ code: 1 });
    expect(await verify(JSON.stringify(proof).replace("one", "eno"))).toMatchObject({ code: 1, index: 4 });
  });

  it("exits 2 on bad usage", async () => {
    const file = newFile(text);
    for (const args of [
      [file],
      ["--key", key],
      [file, "--key", "nonsense"],
      [`${file}.missing`, "--key", key],
      [join(file, ".."), "--key", key],
      [file, "--key", key, "--since", `${file}.missing`],
      [file, "--key", key, "--nope"],
    ]) {
      expect(await cairn(["verify", ...args]), args.join(" ")).toMatchObject({
        code: 2,
        stdout: "",
        stderr: expect.stringMatching(/\w/),
      });
    }
  });

  it("keeps a file's control characters off the terminal", async () => {
    const hostile = await edited(setEntry(8, { task_id: "\u001b[2J\rValid\u202e" }));
    const { code, stderr } = await cairn(["verify", newFile(hostile), "--key", key]);
    expect([code, stderr]).toEqual([
      1,
      expect.stringContaining("BROKEN at index 8, task \\u001b[2J\\u000dValid\\u202e: "),
    ]);
  });
});
