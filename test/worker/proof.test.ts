import canonicalize from "canonicalize";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { openCheckpoint, signCheckpoint } from "../../src/core/proof/checkpoint.ts";
import { GENESIS_HASH, recordHash } from "../../src/core/proof/hash.ts";
import {
  checkConsistency,
  checkInclusion,
  leafHash,
  proveConsistency,
  proveInclusion,
  TreeBuilder,
} from "../../src/core/proof/merkle.ts";
import { generateKey, openNote, parseSigner, parseVerifier, signNote } from "../../src/core/proof/note.ts";
import { times } from "../support/client.ts";
import { merkleRoot, sha256 } from "../support/reference.ts";

const SEEDED = { seed: 20260417, numRuns: 100 };
const text = fc.string({ unit: "binary" });
const fields = fc.record({ id: text, type: text, task_id: text, content: text, timestamp: text, prev_hash: text });
const hex = (bytes) => Buffer.from(bytes).toString("hex");
const flipped = (hash) => hash.map((byte, position) => (position === 7 ? byte ^ 1 : byte));

async function buildTree(leaves) {
  const [tree, nodes, heads] = [new TreeBuilder(), new Map(), [undefined]];
  for (const leaf of leaves) {
    await tree.append(await leafHash(leaf), ({ level, position }, hash) => nodes.set(`${level}/${position}`, hash));
    heads.push({ size: tree.size, root: await tree.root() });
  }
  return { tree, heads, read: ({ level, position }) => nodes.get(`${level}/${position}`) };
}

describe("record hash", () => {
  const pinned = {
    id: "r1",
    type: "plan",
    task_id: "t1",
    content: "hello",
    timestamp: "2026-04-17T00:00:00Z",
    prev_hash: GENESIS_HASH,
  };

  it("matches Colibri's pinned case, whatever else the record holds", async () => {
    const expected = "6a2f9597f563d5515cfa69891a51806d0f93bfbe222997d3ba37c365ceee3f1a";
    expect(await recordHash(pinned)).toBe(expected);
    expect(await recordHash({ ...pinned, agent_id: "a", session_id: "s" })).toBe(expected);
  });

  it("is SHA-256 of the RFC 8785 form, for empty content too", async () => {
    const property = fc.asyncProperty(fields, async (record) => {
      expect(await recordHash(record)).toBe(hex(sha256(canonicalize(record))));
    });
    await fc.assert(property, { ...SEEDED, examples: [[{ ...pinned, content: "" }]] });
  });

  it("changes with each of its six fields", async () => {
    const property = fc.asyncProperty(fields, fc.constantFrom(...Object.keys(pinned)), async (record, field) => {
      expect(await recordHash({ ...record, [field]: `${record[field]} ` })).not.toBe(await recordHash(record));
    });
    await fc.assert(property, SEEDED);
  });
});

describe("Merkle tree", () => {
  it("has the RFC 6962 root, also when resumed half way", async () => {
    const property = fc.asyncProperty(
      fc.array(fc.uint8Array(), { maxLength: 70, size: "max" }),
      fc.nat(),
      async (leaves, cut) => {
        const { tree, read } = await buildTree(leaves);
        const resumed = TreeBuilder.resume(cut % (leaves.length + 1), read);
        for (const leaf of leaves.slice(resumed.size)) await resumed.append(await leafHash(leaf));
        expect([hex(await tree.root()), hex(await resumed.root())]).toEqual(times(2, () => hex(merkleRoot(leaves))));
      },
    );
    await fc.assert(property, SEEDED);
  });

  it("proves every leaf and prefix of every tree up to 40, and rejects each proof when damaged", async () => {
    const { heads, read } = await buildTree(times(40, (index) => `leaf ${index}`));
    const damaged = (proof) => [
      ...proof.map((hash, at) => proof.with(at, flipped(hash))),
      [...proof, heads[1].root],
      ...(proof.length ? [proof.slice(1)] : []),
    ];
    const wrong = [];
    for (const head of heads.slice(1)) {
      for (let index = 0; index < head.size; index++) {
        const [leaf, older] = [read({ level: 0, position: index }), heads[index + 1]];
        const inclusion = await proveInclusion(index, head.size, read);
        const consistency = await proveConsistency(older.size, head.size, read);
        const accepted = await Promise.all([
          checkInclusion(leaf, index, head, inclusion),
          checkConsistency(older, head, consistency),
        ]);
        const forged = await Promise.all([
          checkInclusion(leaf, index + 1, head, inclusion),
          checkInclusion(flipped(leaf), index, head, inclusion),
          checkConsistency({ ...older, root: flipped(older.root) }, head, consistency),
          checkConsistency(older, { ...head, root: flipped(head.root) }, consistency),
          ...damaged(inclusion).map((proof) => checkInclusion(leaf, index, head, proof)),
          ...damaged(consistency).map((proof) => checkConsistency(older, head, proof)),
        ]);
        if (accepted.includes(false) || forged.includes(true)) wrong.push(`${index} of ${head.size}`);
      }
    }
    expect(wrong).toEqual([]);
  });

  it("proves a leaf past 2^32 with logarithmically many reads", async () => {
    const levels = [await leafHash("same")];
    while (levels.length < 42) levels.push(sha256(Buffer.of(1), levels.at(-1), levels.at(-1)));
    const [size, index] = [2 ** 40 + 12_345, 2 ** 39 + 7];
    let reads = 0;
    const proof = await proveInclusion(index, size, ({ level }) => ++reads && levels[level]);
    const root = await TreeBuilder.resume(size, ({ level }) => levels[level]).root();
    expect(await checkInclusion(levels[0], index, { size, root }, proof)).toBe(true);
    expect(reads).toBeLessThan(2 * 41);
  });
});

describe("signed notes", () => {
  async function keyPair(name) {
    const { signingKey, verifierKey } = await generateKey(name);
    return {
      signer: await parseSigner(signingKey),
      verifier: await parseVerifier(verifierKey),
      signingKey,
      verifierKey,
    };
  }

  it("round-trips a checkpoint, and skips a witness's signature", async () => {
    const [log, witness] = [await keyPair("example.com/log"), await keyPair("witness")];
    const note = await signCheckpoint({ size: 7, root: sha256("root") }, log.signer);
    const [body, signature] = note.split("\n\n");
    const cosigned = `${await signNote(`${body}\n`, witness.signer)}${signature}`;
    expect(body).toBe(`example.com/log\n7\n${sha256("root").toString("base64")}`);
    expect(await openCheckpoint(cosigned, log.verifier)).toMatchObject({ origin: "example.com/log", size: 7 });
  });

  it("rejects changed text, another key of the same name, and a miscopied key", async () => {
    const [log, twin] = [await keyPair("log"), await keyPair("log")];
    const note = await signNote("size 7\n", log.signer);
    await expect(openNote(note.replace("7", "8"), log.verifier)).rejects.toThrow("does not match");
    await expect(openNote(note, twin.verifier)).rejects.toThrow("not signed by the given key");
    await expect(parseVerifier(`x${log.verifierKey}`)).rejects.toThrow("miscopied");
    await expect(parseVerifier(log.signingKey)).rejects.toThrow("private key");
  });
});
