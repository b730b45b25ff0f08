// Runs in Node: a real server on loopback, on the strict platform.
import { createInterface } from "node:readline";
import { afterAll } from "vitest";
import { runSql } from "../../../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../../../src/cli/server/runtime.ts";
import { generateKey } from "../../../src/core/proof/note.ts";
import { restClient } from "../client.ts";
import { newFolder, SECRETS } from "../node.ts";
import { bundled } from "./bundle.ts";

const CAIRN = 'export * from "./cairn.ts"; export { default } from "./cairn.ts";';
const TOKEN = "strict-admin-token";

/** workerd may close an idle connection just as a request goes out on it, so none is kept. */
const fetchOnce = (url, init) => fetch(url, { ...init, headers: { ...init?.headers, Connection: "close" } });

const runtimes = [];
afterAll(() => Promise.all(runtimes.map((runtime) => runtime.dispose())));

/** `source` is an entry point in place of Cairn's, and `overrides` are Miniflare's options for it. */
export async function startStrict({ env, source = CAIRN, overrides } = {}) {
  const { signingKey } = await generateKey(`strict.test/${runtimes.length}`);
  const settings = { ...SECRETS, CAIRN_ADMIN_TOKEN: TOKEN, CAIRN_SIGNING_KEY: signingKey, ...env };
  const options = await runtimeOptions({ port: 0, data: newFolder(), settings });
  const lines = [];
  const runtime = launch({
    ...options,
    ...(await bundled(source, import.meta.dirname, options.compatibilityFlags)),
    ...overrides,
    handleRuntimeStdio(...streams) {
      for (const input of streams) createInterface({ input }).on("line", (line) => lines.push(line));
    },
  });
  runtimes.push(runtime);
  const { origin: url } = await runtime.ready;
  await migrate(runtime);
  const post = async (path, body = {}) =>
    (await fetchOnce(url + path, { method: "POST", body: JSON.stringify(body) })).json();
  return {
    url,
    fetch: fetchOnce,
    post,
    admin: restClient(fetchOnce, url, TOKEN),
    env: { CAIRN_URL: url, CAIRN_TOKEN: TOKEN },
    /** Sets the conditions, and gives the report of what happened under the last ones. */
    impose: (conditions) => post("/strict", conditions),
    cron: () => post("/strict/cron"),
    logged: (event) => lines.filter((line) => line.includes(`"event":"${event}"`)),
    /** Goes round the limits. */
    query: async (sql) => (await runSql(runtime, { sql })).results,
  };
}
