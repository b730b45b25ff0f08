import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { describe, expect, it } from "vitest";
import { signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { leafHash, TreeBuilder } from "../../src/core/proof/merkle.ts";
import { generateKey, parseSigner } from "../../src/core/proof/note.ts";
import { formatLines, parseLines, restClient } from "../support/client.ts";
import { cairn, newFile } from "../support/node.ts";
import { canonical } from "../support/reference.ts";
import { startRuntime } from "../support/runtime.ts";

const path = (name) => resolve("test/fixtures/v1", name);
const read = (name) => readFileSync(path(name), "utf8");
const restore = (server, file, key, ...flags) => cairn(["restore", file, "--key", key, ...flags], { env: server.env });
const entryLines = (text) => text.split("\n").filter((line) => line.startsWith('{"index"'));

/** The fixture with one more entry, signed by a key of its own. Returns the file and that key. */
async function extendedFixture(fields) {
  const [header, ...lines] = parseLines(read("export.jsonl")).slice(0, -1);
  lines.push({ index: lines.length, entry: { v: 1, at: "2030-01-01T00:00:00.000Z", actor: "agent", ...fields } });
  const tree = new TreeBuilder();
  for (const { entry } of lines) await tree.append(await leafHash(canonical(entry)));
  const { signingKey, verifierKey } = await generateKey("cairn.test/extended");
  const checkpoint = await signCheckpoint({ size: tree.size, root: await tree.root() }, await parseSigner(signingKey));
  return [newFile(formatLines([header, ...lines, { checkpoint }])), verifierKey];
}

describe("cairn restore", () => {
  it("refuses bad files before it writes, then restores what release 1.0 exported", async () => {
    const server = await startRuntime();
    const [text, key] = [read("export.jsonl"), read("verifier-key")];
    for (const [file, usedKey, code, cause] of [
      [newFile(text.replace("Go on", "Go off")), key, 1, "BROKEN at index 20"],
      [newFile(text.slice(0, text.lastIndexOf('{"checkpoint'))), key, 1, "cut short"],
      [path("export.jsonl"), await server.admin.get("/log/key"), 1, "not signed by the given key"],
      [path("proof.json"), key, 2, "is a proof"],
      [newFile(Buffer.from(`\ufeff${text}`, "utf16le")), key, 2, "UTF-16"],
      [...(await extendedFixture({ kind: "task.teleported" })), 2, "does not know"],
      ["-", key, 2, "plain file"],
    ]) {
      expect(await restore(server, file, usedKey)).toMatchObject({ code, stderr: expect.stringContaining(cause) });
    }
    expect(await server.admin.get("/status")).toMatchObject({ log: { size: 0 } });

    const { code, stdout } = await restore(server, path("export.jsonl"), key);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Restored 22 entries\..*Revocations and redactions.*idempotency keys.*grants/s);
    const agent = restClient(fetch, server.url, read("agent-token"));
    expect(await agent.verify()).toMatchObject({ valid: true, log_size: 23 });
    expect(await agent.get("/tasks/done")).toMatchObject({ title: "Café ☕", ci: { status: "success" } });
    await agent.think("open", "More", { session_id: "unsealed" });
    await agent.post("/sessions/unsealed/finalize");

    const exported = await agent.get("/export");
    expect(entryLines(exported).slice(0, 22)).toEqual(entryLines(text));
    const since = ["--since", path("checkpoint"), "--since-key", key];
    const verified = await cairn(["verify", newFile(exported), "--key", await agent.get("/log/key"), ...since]);
    expect(verified).toMatchObject({ code: 0, stdout: expect.stringContaining("extends the earlier checkpoint") });
    expect((await restore(server, path("export.jsonl"), key)).stdout).toContain("restored here already");
  });

  it("keeps awkward text byte for byte, and leaves a deployment in use alone", async () => {
    const [old, fresh] = await Promise.all([startRuntime(), startRuntime()]);
    const texts = [
      "a\nb\\nc\r\n\u2028",
      "before\0after 😀",
      "'".repeat(50_000),
      '"'.repeat(50_000),
      "\0".repeat(65_536),
    ];
    for (const [turn, text] of texts.entries()) {
      await old.admin.task(`t${turn}`, { title: `x${text.slice(0, 100)}`, description: text });
      await old.admin.think(`t${turn}`, `x${text.slice(1)}`);
      await old.admin.post("/claims", { id: `t${turn}` });
    }
    const [exported, key] = [await old.admin.get("/export"), await old.admin.get("/log/key")];
    const file = newFile(exported);
    expect(await restore(old, file, key)).toMatchObject({ code: 3, stderr: expect.stringContaining("in use") });
    expect(await old.admin.get("/export")).toBe(exported);

    expect(await restore(fresh, file, key)).toMatchObject({ code: 0 });
    expect(entryLines(await fresh.admin.get("/export")).slice(0, -1)).toEqual(entryLines(exported));
    expect(await fresh.admin.records()).toEqual(await old.admin.records());
    expect((await fresh.admin.get("/tasks")).tasks.map(({ description }) => description)).toEqual(texts);
    expect(await fresh.admin.verify()).toMatchObject({ valid: true });
  });

  it("refuses a key name from before the export's own restart, and lists broken rules", async () => {
    const { previous_key } = parseLines(read("export.jsonl"))[20].entry;
    const keyNamed = async (name) => ({ CAIRN_SIGNING_KEY: (await generateKey(name)).signingKey });
    const [file, key] = await extendedFixture({ kind: "token.revoked", name: "revoked" });
    const first = await startRuntime({ env: await keyNamed(previous_key.split("+")[0]) });
    expect(await restore(first, file, key)).toMatchObject({ code: 3, stderr: expect.stringContaining("new name") });
    expect(await first.admin.get("/status")).toMatchObject({ log: { size: 0 } });
    await first.stop();

    const second = await startRuntime({ data: first.data, env: await keyNamed("cairn.test/unused") });
    const { code, stdout } = await restore(second, file, key, "--json");
    const broken_rules = [{ index: 22, rule: "role" }];
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 0, origin: "cairn.test/unused", broken_rules });
    expect(await second.admin.verify()).toMatchObject({ problem_count: 0, broken_rules });
  });
});
