// The built Worker on loopback, as `cairn serve` runs it, but from this process. It starts in a fraction of the time.
// It has no timer for its cron, no folder lock and no printed lines: tests of those, and of signals, use startServer.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { afterAll } from "vitest";
import { localSettings } from "../../src/cli/common/data-folder.ts";
import { runCron, runSql } from "../../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../../src/cli/server/runtime.ts";
import { restClient } from "./client.ts";
import { newFolder, SECRETS } from "./node.ts";

const D1_FOLDER = "d1/miniflare-D1DatabaseObject";
const EXPECTED_EVENT = /^\{"level":"error","event":"(witness_failed|notice_failed|status_failed|log_diverged)"/;
/** The MCP client hangs up when it closes, which workerd reports with a stack. */
const HANG_UP = /: disconnected: ::write\(.*Broken pipe$/;
const running = new Set();

afterAll(() => Promise.all([...running].map(stop)));

async function stop(runtime) {
  if (running.delete(runtime)) await runtime.dispose();
}

async function start(data, settings) {
  const runtime = launch({
    ...(await runtimeOptions({ port: 0, data, settings })),
    handleRuntimeStdio(stdout, stderr) {
      stdout.resume();
      // Tests make witnesses and receivers fail on purpose. Bugs and workerd's own complaints still show.
      let previous = "";
      createInterface({ input: stderr }).on("line", (line) => {
        const isHangUp = HANG_UP.test(line.startsWith("stack: ") ? previous : line);
        if (!isHangUp && !EXPECTED_EVENT.test(line)) console.error(line);
        previous = line;
      });
    },
  });
  running.add(runtime);
  return runtime;
}

async function readMigratedFiles() {
  const data = newFolder();
  const runtime = await start(data, {});
  await migrate(runtime);
  await stop(runtime);
  return readdirSync(join(data, D1_FOLDER)).map((name) => [name, readFileSync(join(data, D1_FOLDER, name))]);
}

async function addEmptyDatabase(data) {
  // On the global object, so that the migrations run once for all the test files of this process.
  globalThis.migratedFiles ??= readMigratedFiles();
  mkdirSync(join(data, D1_FOLDER), { recursive: true });
  for (const [name, bytes] of await globalThis.migratedFiles) writeFileSync(join(data, D1_FOLDER, name), bytes);
}

/** `data` is a new folder, or one that this build has served before. */
export async function startRuntime({ data = newFolder(), env } = {}) {
  const settings = { ...(await localSettings(data)), ...SECRETS, ...env };
  if (!existsSync(join(data, D1_FOLDER))) await addEmptyDatabase(data);
  const runtime = await start(data, settings);
  const url = (await runtime.ready).origin;
  return {
    url,
    data,
    stop: () => stop(runtime),
    cron: () => runCron(runtime),
    sql: (...statements) => runSql(runtime, ...statements.map((sql) => ({ sql }))),
    admin: restClient(fetch, url, settings.CAIRN_ADMIN_TOKEN),
    env: { CAIRN_URL: url, CAIRN_TOKEN: settings.CAIRN_ADMIN_TOKEN },
  };
}
