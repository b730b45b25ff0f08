// What a fixture holds: every kind of entry, with most of its optional fields.
import { createHmac } from "node:crypto";
import { sendCiReport } from "../src/cli/ci/report.ts";
import { demoTranscript } from "./demo-transcript.ts";

export const FIXTURE_SETTINGS = {
  CAIRN_WEBHOOK_SECRET: `whsec_${btoa("fixture")}`,
  CAIRN_GITHUB_SECRET: "fixture",
  CAIRN_DEFAULT_GATES: "reflection",
};

const commit = "0123456789abcdef0123456789abcdef01234567";

interface Reply {
  id: string;
  log_index: number;
  token: string;
  invite_url: string;
  cursor: string | null;
  claim: { claim_id: string };
}

export type Call = (method: string, path: string, body?: object) => Promise<Reply>;

export interface Cast {
  url: string;
  admin: Call;
  lead: Call;
  /** Limited to the project `p`. */
  agent: Call;
}

async function deliver(url: string, event: string, payload: object): Promise<void> {
  const body = JSON.stringify({ repository: { full_name: "example/app", default_branch: "main" }, ...payload });
  const headers = {
    "X-GitHub-Event": event,
    "X-Hub-Signature-256": `sha256=${createHmac("sha256", FIXTURE_SETTINGS.CAIRN_GITHUB_SECRET).update(body).digest("hex")}`,
  };
  const response = await fetch(`${url}/webhooks/github`, { method: "POST", body, headers });
  if (!response.ok) throw new Error(await response.text());
}

function reportWorkflowRun(url: string, id: number, conclusion: string): Promise<void> {
  const run = { id, run_attempt: 1, name: "CI", workflow_id: 1, check_suite_id: id, head_sha: commit, conclusion };
  const progress = { head_branch: "main", event: "push", status: "completed", updated_at: "2026-01-01T10:00:00Z" };
  return deliver(url, "workflow_run", { workflow_run: { ...run, ...progress } });
}

async function reviewAndMerge(url: string): Promise<void> {
  const [now, html_url] = [new Date().toISOString(), "https://github.example/example/app/pull/1"];
  const open = { number: 1, state: "open", head: { sha: commit }, base: { ref: "main" }, updated_at: now, html_url };
  const review = { id: 1, state: "approved", author_association: "MEMBER", user: { login: "reviewer" } };
  await deliver(url, "pull_request_review", { action: "submitted", pull_request: open, review });
  const merged = { state: "closed", merged_at: now, merge_commit_sha: "f".repeat(40), merged_by: review.user };
  await deliver(url, "pull_request", { pull_request: { ...open, ...merged } });
}

/** Takes the task `done` through claims, waits and reviews. Returns the id of one of its sealed records. */
export async function finishTask({ url, lead, agent }: Cast): Promise<string> {
  await lead("PUT", "/projects/p", {
    gates: ["ci", "approval", "merged"],
    required_checks: ["tests"],
    repositories: ["example/app"],
  });
  await agent("POST", "/tasks", { id: "epic", title: "Epic" });
  await agent("POST", "/tasks", {
    id: "done",
    title: "Café 😀",
    description: "a\r\nb\0",
    parent_id: "epic",
    labels: ["x"],
  });
  await agent("POST", "/sessions", { session_id: "sealed", intent: "Finish", task_id: "done" });

  const first = await agent("POST", "/claims", { id: "done", agent_id: "one" });
  await agent("POST", "/claims", { id: "done", claim_id: first.claim.claim_id });
  const { claim_id } = (await agent("POST", "/claims", { id: "done", agent_id: "one", resume: true })).claim;
  await agent("PATCH", "/tasks/done", { status: "VERIFY", commit, title: "Café ☕", description: null, claim_id });
  await agent("POST", "/tasks/done/transcripts", demoTranscript(commit));
  await agent("POST", "/tasks/done/comments", { text: "Which cup?", question: true });
  await lead("POST", "/tasks/done/comments", {
    text: "This one.",
    url: "https://example.com/cup",
    sha256: "0".repeat(64),
  });
  await agent("DELETE", "/tasks/done/claim", { claim_id, wait_for: "ci", reason: "Waiting for CI" });

  await sendCiReport(url, FIXTURE_SETTINGS.CAIRN_WEBHOOK_SECRET, {
    commit,
    name: "tests",
    status: "success",
    url: "https://ci.example.com/1",
  });
  for (let run = 1; run <= 2; run++) await reportWorkflowRun(url, run, run === 2 ? "success" : "failure");

  await lead("POST", "/tasks/done/rework", { comment: "Say why." });
  const thought = { session_id: "sealed", type: "decision", content: "Use a mug" };
  const replaced = await agent("POST", "/tasks/done/thoughts", thought);
  await agent("POST", "/tasks/done/thoughts", { ...thought, content: "Use porcelain", supersedes: replaced.id });
  const { id } = await agent("POST", "/tasks/done/thoughts", {
    ...thought,
    type: "reflection",
    content: 'Said "why"\n😀',
  });
  await agent("POST", "/claims", { id: "done" });
  await lead("DELETE", "/tasks/done/claim", { force: true });
  await lead("POST", "/tasks/done/approval", { commit, comment: "Good." });
  await reviewAndMerge(url);
  await agent("PATCH", "/tasks/done", { status: "DONE" });
  return id;
}

/** A session gets a closing entry only where an append races its seal. */
async function raceSeal({ admin, agent }: Cast): Promise<void> {
  await agent("POST", "/sessions", { session_id: "raced", intent: "Race" });
  const append = (): Promise<unknown> =>
    agent("POST", "/tasks/epic/thoughts", { type: "plan", content: "Late", session_id: "raced" });
  await append();
  const appends = Array.from({ length: 4 }, () => append().then(append).then(append));
  await Promise.all([
    Promise.allSettled(appends),
    append().then(
      () => admin("POST", "/sessions/raced/finalize"),
      () => undefined,
    ),
  ]);
}

async function bringInPeople({ admin }: Cast): Promise<void> {
  const { invite_url } = await admin("POST", "/tokens", { name: "person", role: "lead", invite: true });
  const response = await fetch(invite_url, { method: "POST" });
  if (!response.ok) throw new Error(await response.text());
  await admin("POST", "/tokens", { name: "owned", role: "agent", owner: "person" });
  await admin("POST", "/tokens/owned/rotate");
  await admin("DELETE", "/tokens/person");
  const identity = { issuer: "https://ci.example.com", claims: { project: "1" } };
  await admin("POST", "/tokens", { name: "job", role: "agent", identity });
}

/** An agent takes liberties with a lead's task, and the lead looks at that. */
async function rewriteAnothersTask({ lead, agent }: Cast): Promise<void> {
  await lead("POST", "/tasks", { id: "leads", title: "A lead's", project_id: "p" });
  await agent("PATCH", "/tasks/leads", { title: "Rewritten", commit });
  await lead("POST", "/tasks/leads/comments", { text: "Seen." });
  await lead("PUT", "/projects/strict", { gates: ["independent"], max_attempts: 2, leads_only: ["cancel"] });
}

export async function doTheRest(cast: Cast): Promise<void> {
  const { admin, lead, agent } = cast;
  await bringInPeople(cast);
  await admin("POST", "/tokens", { name: "revoked", role: "lead", expires_at: "2999-01-01T00:00:00Z" });
  await admin("DELETE", "/tokens/revoked");
  await agent("POST", "/tasks", { id: "open", title: "Open", depends_on: ["done"], priority: "P1", labels: ["y"] });
  const leaked = await agent("POST", "/tasks/open/thoughts", {
    type: "plan",
    content: "A leaked secret",
    session_id: "sealed",
  });
  await admin("POST", "/redactions", { index: leaked.log_index, reason: "Leak" });
  await agent("POST", "/sessions/sealed/finalize");
  await raceSeal(cast);
  await rewriteAnothersTask(cast);
  await admin("POST", "/tasks", { id: "deleted", title: "Deleted", assignee: "agent" });
  await admin("PATCH", "/tasks/deleted", { status: "CANCELLED" });
  await lead("POST", "/tasks/deleted/reopen", { reason: "By mistake" });
  await lead("DELETE", "/tasks/deleted");
}
