// Fills a running local server with an example project, through the public API.
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { sendCiReport } from "../src/cli/ci/report.ts";
import { callApi, DEFAULT_URL, isLocal, type ServerOptions } from "../src/cli/common/api.ts";
import { DEFAULT_DATA, WEBHOOK_SECRET_FILE } from "../src/cli/common/data-folder.ts";
import { CliError } from "../src/cli/common/output.ts";
import { randomHex } from "../src/core/proof/hash.ts";
import { connectClient } from "./demo-client.ts";
import { BACKLOG, POLICIES, type Story } from "./demo-stories.ts";
import { demoTranscript } from "./demo-transcript.ts";

const ACTORS = {
  planner: { role: "agent" },
  "coder-1": { role: "agent" },
  "coder-2": { role: "agent" },
  "release-lead": { role: "lead" },
  "design-agency": { role: "agent", projects: ["storefront"] },
};

type Reply = { id: string; token: string; claim: { claim_id: string } };
type Send = (method: string, path: string, body?: object) => Promise<Reply>;

const { values } = parseArgs({
  options: {
    url: { type: "string", default: process.env.CAIRN_URL ?? DEFAULT_URL },
    data: { type: "string", default: DEFAULT_DATA },
  },
});
const server = { ...values, token: process.env.CAIRN_TOKEN } satisfies ServerOptions;
const webhookSecret =
  process.env.CAIRN_WEBHOOK_SECRET ||
  (await readFile(join(server.data, WEBHOOK_SECRET_FILE), "utf8").catch(() => "")).trim();

function clientOf(options: ServerOptions): Send {
  return async (method, path, body) => (await callApi(options, method, path, body)).json();
}

async function play({ task, work }: Story, as: (actor: keyof typeof ACTORS) => Send): Promise<void> {
  await as("planner")("POST", "/tasks", task);
  if (!work) return;
  const { steps, rethought, checks, ending } = work;
  const [agent, path, session_id] = [as(work.by), `/tasks/${task.id}`, `${task.id}-work`];
  const { claim_id } = (await agent("POST", "/claims", { id: task.id, lease_seconds: 8 * 3600 })).claim;
  const update = (patch: object): Promise<Reply> => agent("PATCH", path, { ...patch, claim_id });
  const think = (thought: object): Promise<Reply> => agent("POST", `${path}/thoughts`, { ...thought, session_id });
  await agent("POST", "/sessions", { session_id, task_id: task.id, intent: task.title });
  let last: Reply | undefined;
  for (const [status, type, content] of steps) {
    await update({ status });
    last = await think({ type, content });
  }
  if (rethought) await think({ type: "decision", content: rethought, supersedes: last?.id });

  const commit = checks && randomHex(20);
  if (commit) {
    await update({ commit });
    if (task.id === "PAY-142") await agent("POST", `${path}/transcripts`, demoTranscript(commit));
    for (const [name, status] of Object.entries(checks)) {
      await sendCiReport(server.url, webhookSecret, { commit, name, status, url: `https://ci.example.com/${name}` });
    }
    await agent("POST", `/sessions/${session_id}/finalize`);
  }

  if (ending === "abandoned") await agent("POST", "/claims", { id: task.id, claim_id, lease_seconds: 1 });
  if (ending === "approval" || ending === "ci") await agent("DELETE", `${path}/claim`, { claim_id, wait_for: ending });
  if (typeof ending === "object") {
    await agent("POST", `${path}/comments`, { text: ending.asks, question: true });
    await agent("DELETE", `${path}/claim`, { claim_id });
  }
  if (ending === "finished") {
    if (commit)
      await as("release-lead")("POST", `${path}/approval`, { commit, comment: "The old and new totals agree." });
    await update({ status: "DONE" });
  }
}

async function fill(): Promise<void> {
  if (!isLocal(new URL(server.url))) {
    throw new Error("The demo only fills a local server: what it writes can never be removed.");
  }
  if (!webhookSecret) {
    throw new Error(`${server.data} has no webhook secret. Pass the server's own --data, or its CAIRN_WEBHOOK_SECRET.`);
  }
  const tokens = new Map<string, string>();
  for (const [name, powers] of Object.entries(ACTORS)) {
    const created = await clientOf(server)("POST", "/tokens", { name, ...powers }).catch((error: unknown) => {
      if (!(error instanceof CliError && error.message.includes("is taken"))) throw error;
      throw new Error("This server has the demo's names already. For a new demo, start a server with another --data.");
    });
    tokens.set(name, created.token);
  }
  const as = (actor: string): Send => clientOf({ ...server, token: tokens.get(actor) });
  for (const [id, policy] of Object.entries(POLICIES)) await as("release-lead")("PUT", `/projects/${id}`, policy);
  for (const story of BACKLOG) await play(story, as);
  await connectClient(server.url, tokens.get("coder-1") as string);
  console.log(`Added ${BACKLOG.length} tasks. Open ${new URL("/ui", server.url)} and sign in with the admin token.`);
}

await fill().catch((error: Error) => {
  console.error(error.message);
  process.exitCode = 1;
});
