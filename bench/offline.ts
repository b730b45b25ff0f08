// Times `cairn verify` on exports that are generated here: a server would take much longer to fill.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtemp, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { signCheckpoint } from "../src/core/proof/checkpoint.ts";
import { canonicalJson, GENESIS_HASH } from "../src/core/proof/hash.ts";
import { TreeBuilder } from "../src/core/proof/merkle.ts";
import { generateKey, parseSigner, type Signer } from "../src/core/proof/note.ts";
import { EXPORT_HEADER } from "../src/core/proof/verify-export.ts";
import { printHeader, printRow } from "./measure.ts";
import { CONTENT } from "./service.ts";

const ENTRIES_PER_TASK = 10;
const REPORT_MEMORY =
  "data:text/javascript,process.on('exit',()=>console.error('maxRSS',process.resourceUsage().maxRSS))";

const sha256 = (text: string): Buffer => createHash("sha256").update(text).digest();

async function* exportText(size: number, signer: Signer): AsyncGenerator<string> {
  const tree = new TreeBuilder();
  const timestamp = new Date().toISOString();
  let [text, task_id, prev_hash] = [`${JSON.stringify(EXPORT_HEADER)}\n`, "", ""];
  for (let index = 0; index < size; index++) {
    const task_seq = index % ENTRIES_PER_TASK;
    if (task_seq === 0) [task_id, prev_hash] = [crypto.randomUUID(), GENESIS_HASH];
    const stamp = { v: 1, at: timestamp, actor: "bench-agent", task_id, task_seq };
    const hashed = { id: crypto.randomUUID(), type: "decision", task_id, timestamp, prev_hash };
    let line: { entry: object; content?: string; detail?: object };
    if (task_seq === 0) {
      const detail = { title: `Task ${index}`, salt: "0".repeat(32) };
      line = {
        entry: { ...stamp, kind: "task.created", detail_hash: sha256(canonicalJson(detail)).toString("hex") },
        detail,
      };
    } else {
      prev_hash = sha256(canonicalJson({ ...hashed, content: CONTENT })).toString("hex");
      line = {
        entry: { ...stamp, ...hashed, kind: "thought", agent_id: "bench-agent", session_id: null, hash: prev_hash },
        content: CONTENT,
      };
    }
    const leaf = sha256(`\0${canonicalJson(line.entry)}`);
    await tree.append(leaf);
    text += `${JSON.stringify({ index, ...line, leaf_hash: leaf.toString("base64") })}\n`;
    if (text.length < 1e6) continue;
    yield text;
    text = "";
  }
  yield `${text}${JSON.stringify({ checkpoint: await signCheckpoint({ size, root: await tree.root() }, signer) })}\n`;
}

export async function benchOffline(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const { signingKey, verifierKey } = await generateKey("bench");
  try {
    printHeader("Entries", "File", "Time", "Per entry", "Peak memory", "Target");
    for (const size of [100_000, 1_000_000]) {
      const file = join(folder, "export.jsonl");
      await writeFile(file, exportText(size, await parseSigner(signingKey)));
      const started = performance.now();
      const command = ["--import", REPORT_MEMORY, "dist/cli.js", "verify", file, "--key", verifierKey];
      const { stderr } = await promisify(execFile)(process.execPath, command);
      const seconds = (performance.now() - started) / 1000;
      const megabytes = (Number(/maxRSS (\d+)/.exec(stderr)?.[1]) * 1024) / 1e6;
      printRow(
        size.toLocaleString("en"),
        `${Math.round((await stat(file)).size / 1e6)} MB`,
        `${seconds.toFixed(1)} s`,
        `${Math.round((seconds * 1e6) / size)} µs`,
        `${Math.round(megabytes)} MB`,
        `< 200 MB: ${megabytes < 200 ? "met" : "**missed**"}`,
      );
    }
  } finally {
    await rm(folder, { recursive: true });
  }
}
