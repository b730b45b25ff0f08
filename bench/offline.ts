// Times `cairn verify` on generated exports.
import { execFile } from "node:child_process";
import { mkdtemp, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { generateKey, parseSigner } from "../src/core/proof/note.ts";
import { exportText } from "./generated-export.ts";
import { printHeader, printRow, verdict } from "./measure.ts";

const REPORT_MEMORY =
  "data:text/javascript,process.on('exit',()=>console.error('maxRSS',process.resourceUsage().maxRSS))";

export async function measureCommand(
  args: string[],
  env?: NodeJS.ProcessEnv,
): Promise<{ seconds: number; megabytes: number; stdout: string }> {
  const started = performance.now();
  const command = ["--import", REPORT_MEMORY, "dist/cli.js", ...args];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, command, { env });
  const megabytes = (Number(/maxRSS (\d+)/.exec(stderr)?.[1]) * 1024) / 1e6;
  return { seconds: (performance.now() - started) / 1000, megabytes, stdout };
}

export async function benchOffline(): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const { signingKey, verifierKey } = await generateKey("bench");
  try {
    printHeader("Entries", "File", "Time", "Per entry", "Peak memory", "Target");
    for (const size of [100_000, 1_000_000]) {
      const file = join(folder, "export.jsonl");
      await writeFile(file, exportText(size, await parseSigner(signingKey)));
      const { seconds, megabytes } = await measureCommand(["verify", file, "--key", verifierKey]);
      printRow(
        size.toLocaleString("en"),
        `${Math.round((await stat(file)).size / 1e6)} MB`,
        `${seconds.toFixed(1)} s`,
        `${Math.round((seconds * 1e6) / size)} µs`,
        `${Math.round(megabytes)} MB`,
        verdict("< 300 MB", megabytes < 300),
      );
    }
  } finally {
    await rm(folder, { recursive: true });
  }
}
