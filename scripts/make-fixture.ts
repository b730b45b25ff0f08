// Writes a data folder, an export and proofs that hold every kind of entry, for later releases to keep opening.
import { mkdir, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { callApi } from "../src/cli/common/api.ts";
import { localSettings, uniqueOrigin } from "../src/cli/common/data-folder.ts";
import { runCron } from "../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../src/cli/server/runtime.ts";
import { KINDS } from "../src/core/model/registry.ts";
import { generateKey } from "../src/core/proof/note.ts";
import type { Call } from "./fixture-story.ts";
import { doTheRest, FIXTURE_SETTINGS, finishTask } from "./fixture-story.ts";

const folder = process.argv[2];
if (!folder) throw new Error("Usage: tsx scripts/make-fixture.ts NEW_FOLDER");
const data = join(folder, "data");

async function withServer<Result>(work: (url: string) => Promise<Result>): Promise<Result> {
  const settings = { ...(await localSettings(data)), ...FIXTURE_SETTINGS };
  const runtime = launch(await runtimeOptions({ port: 0, data, settings }));
  try {
    const { origin } = await runtime.ready;
    await migrate(runtime);
    const result = await work(origin);
    // So that the bucket holds a backup of each log.
    await runCron(runtime);
    return result;
  } finally {
    await runtime.dispose();
  }
}

/** Without a token, it calls as the admin. */
function caller(url: string, token?: string): Call {
  return async (method, path, body) =>
    JSON.parse(await (await callApi({ url, data, token }, method, path, body)).text());
}

await mkdir(folder);
await mkdir(data);

const { agentToken, recordId } = await withServer(async (url) => {
  const admin = caller(url);
  const { token } = await admin("POST", "/tokens", { name: "agent", role: "agent", projects: ["p"] });
  const lead = caller(url, (await admin("POST", "/tokens", { name: "lead", role: "lead" })).token);
  const cast = { url, admin, lead, agent: caller(url, token) };
  const id = await finishTask(cast);
  await doTheRest(cast);
  await admin("GET", "/status");
  return { agentToken: token, recordId: id };
});

await writeFile(join(data, "signing-key"), `${(await generateKey(uniqueOrigin())).signingKey}\n`);
await withServer(async (url) => {
  const [admin, agent] = [caller(url), caller(url, agentToken)];
  await admin("POST", "/log/restart");
  for (let cursor: string | null | undefined; cursor !== null; )
    ({ cursor } = await admin("POST", "/repair", { cursor }));
  await agent("POST", "/sessions", { session_id: "unsealed", intent: "Go on" });
  await agent("POST", "/tasks/open/thoughts", { type: "plan", content: "Once", idempotency_key: "kept" });
  // These fill what is derived from the ledger: the search index and readiness.
  await admin("GET", "/search?query=porcelain");
  await admin("POST", "/claims", { project_id: "none" });
  const answers = {
    "export.jsonl": "/export",
    "proof.json": `/thoughts/${recordId}/proof`,
    "task-proof.json": "/tasks/done/proof",
    "verifier-key": "/log/key",
    checkpoint: "/log/checkpoint",
  };
  for (const [file, path] of Object.entries(answers))
    await writeFile(join(folder, file), await (await callApi({ url, data }, "GET", path)).text());
  await writeFile(join(folder, "agent-token"), agentToken);
});

// SQLite rebuilds these, and they hold nothing of their own.
for (const name of await readdir(data, { recursive: true })) if (name.endsWith("-shm")) await rm(join(data, name));

const exported = await readFile(join(folder, "export.jsonl"), "utf8");
const missing = Object.keys(KINDS).filter((kind) => !exported.includes(`"kind":"${kind}"`));
if (missing.length > 0)
  throw new Error(`The fixture lacks ${missing.join(", ")}. Delete it, and add to the story or try again.`);
