// The size of the bundled Worker, and how long workerd takes to load it.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { Miniflare, type MiniflareOptions, type WorkerOptions } from "miniflare";
import { localSettings } from "../src/cli/common/data-folder.ts";
import { runtimeOptions } from "../src/cli/server/runtime.ts";
import { median, milliseconds, printHeader, printRow, verdict } from "./measure.ts";

const MAX_BYTES = 1_600_000;
/** Cloudflare refuses a Worker that takes longer to parse and to run its top level. */
const MAX_START_MS = 1000;
const ROUNDS = 9;

/** workerd loads every Worker before it reports that it is ready. */
async function startTime(options: MiniflareOptions): Promise<number> {
  const runtime = new Miniflare({ ...options, handleRuntimeStdio: (stdout: Readable) => stdout.resume() });
  return milliseconds(() => runtime.ready).finally(() => runtime.dispose());
}

/** The same bindings, behind a Worker that does nothing. */
function emptied(options: MiniflareOptions): MiniflareOptions {
  const objects = Object.values((options as WorkerOptions).durableObjects ?? {}) as { className: string }[];
  const classes = objects.map(({ className }) => `export class ${className} {}`).join("\n");
  return { ...options, modules: true, script: `${classes}\nexport default { fetch: () => new Response() };` };
}

export async function benchStartup(): Promise<void> {
  const bundle = await readFile("dist/worker.js");
  const data = await mkdtemp(join(tmpdir(), "cairn-bench-"));
  const [empty, full]: [number[], number[]] = [[], []];
  try {
    const options = await runtimeOptions({ port: 0, data, settings: await localSettings(data) });
    for (let round = 0; round < ROUNDS; round++) {
      empty.push(await startTime(emptied(options)));
      full.push(await startTime(options));
    }
  } finally {
    await rm(data, { recursive: true });
  }
  const startMs = median(full) - median(empty);
  printHeader("Start-up", "Figure", "Target");
  printRow("Size", `${Math.round(bundle.length / 1000)} KB`, verdict("< 1.6 MB", bundle.length < MAX_BYTES));
  printRow("Size, gzipped", `${Math.round(gzipSync(bundle).length / 1000)} KB`, "none");
  printRow("Starting workerd with an empty Worker", `${Math.round(median(empty))} ms`, "none");
  printRow("What Cairn adds to that", `${Math.round(startMs)} ms`, verdict("< 1 s", startMs < MAX_START_MS));
}
