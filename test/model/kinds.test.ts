// Folds and rules are pure, so they are tested as plain functions.
import { spawnSync } from "node:child_process";
import { describe, expect, it } from "vitest";
import { fold, judge, KINDS } from "../../src/core/model/registry.ts";

const [EARLY, NOW, LATE] = ["01", "02", "03"].map((day) => `2026-01-${day}T00:00:00.000Z`);
const COMMIT = "a".repeat(40);
const ROLES = { bot: "agent", rival: "agent", ana: "lead", admin: "admin", viewer: "auditor" };

const entry = (kind, actor, fields) => ({ v: 1, kind, actor, at: NOW, ...fields });
const ofTask = (kind, actor, fields) => entry(kind, actor, { task_id: "t", ...fields });
const created = (fields) => ofTask("task.created", "bot", { prose: ["title"], ...fields });
const updated = (fields, actor = "bot") => ofTask("task.updated", actor, fields);
const claimed = (fields, actor = "bot") =>
  ofTask("task.claimed", actor, { claim_id: "c", agent_id: "w", expires_at: LATE, ...fields });
const approved = (commit = null, actor = "ana") => ofTask("task.approved", actor, { commit });
const deleted = (actor = "ana") => ofTask("task.deleted", actor);
const thought = (fields, actor = "bot") => ofTask("thought", actor, { session_id: null, ...fields });
const started = entry("session.started", "bot", { session_id: "s", for_task: null });
const sealed = (actor = "bot", record_count = 1) =>
  entry("session.sealed", actor, { session_id: "s", root: "r", record_count });
const token = (actor = "admin", name = "n") =>
  entry("token.created", actor, { name, role: "agent", token_hash: "h", expires_at: null });
const invited = { ...token(), invite: true };
const accepted = (actor = "n", at = NOW) => entry("token.accepted", actor, { name: "n", token_hash: "h2", at });
const rotated = (fields, actor = "admin") => entry("token.rotated", actor, { name: "n", token_hash: "h3", ...fields });
const revoked = (actor = "admin") => entry("token.revoked", actor, { name: "n" });
const result = (status, actor = "ci:webhook") =>
  entry("ci", actor, {
    ...{ commit: COMMIT, source: "webhook", repository: null, event: "report", workflow: null, name: "build" },
    ...{ run_id: 0, attempt: 1, status, conclusion: status, provider_time: null, result_id: "x" },
  });
const pull = (actor = "forge:github") =>
  entry("pull_request", actor, {
    ...{ source: "github", repository: "a/b", number: 1, state: "open", head: COMMIT, base: "main" },
    ...{ provider_time: NOW, name: "github:a/b#1", event_id: "x" },
  });

const deepFreeze = (value) => {
  if (value && typeof value === "object") Object.values(Object.freeze(value)).forEach(deepFreeze);
  return value;
};

/** Frozen, so that a fold or rule that changes its input throws. */
const stateAfter = (entries) =>
  entries.reduce(
    (state, next, index) =>
      deepFreeze(fold(state, { task_seq: index, ...next }, { index, prose: { title: `T${index}` } })),
    undefined,
  );

const DONE = { status: "DONE" };
const earned = (gates, fields) => updated({ ...DONE, evidence: { gates }, ...fields });
const closed = entry("session.closed", "bot", { session_id: "s", nonce: "n" });
const asked = ofTask("task.commented", "bot", { question: true });
const reopened = ofTask("task.reopened", "ana", { from_status: "CANCELLED", status: "INIT", gates: [] });
const WROTE = { trail: { thought: 1 } };

const FOLDS = [
  [
    [created({ gates: ["ci"] })],
    { id: "t", log_index: 0, title: "T0", status: "INIT", gates: ["ci"], created_at: NOW },
  ],
  [
    [created(), updated({ prose: ["title"], assignee: "ana" })],
    { title: "T1", title_seq: 1, assignee: "ana", task_seq: 1 },
  ],
  [[created(), claimed()], { claim_id: "c", claim_actor: "bot", claim_agent_id: "w", claim_expires_at: LATE }],
  [[created(), claimed(), ofTask("task.released", "bot", { claim_id: "c" })], { claim_id: null }],
  [[created(), claimed(), updated(DONE)], { status: "DONE", claim_actor: null }],
  [[created(), claimed(), deleted()], { deleted_at: NOW, claim_id: null }],
  [[created(), approved(), approved()], { approvals: [{ actor: "ana", task_seq: 2 }] }],
  [[created(), approved(), updated({ commit: COMMIT })], { approvals: [] }],
  [[created({ status: "VERIFY" }), approved(), updated({ status: "APPLY" })], { approvals: [], rework_seq: 2 }],
  [[created(), thought()], { task_seq: 0 }],
  [[created(), ofTask("redaction", "admin", { index: 0, target_seq: 0 })], { title: "[redacted]", task_seq: 1 }],
  [
    [created({ rules: 2 }), { ...asked, rules: 2 }],
    { question: { actor: "bot" }, waiting: { for: "answer" }, revision: 1 },
  ],
  [[created(), asked, ofTask("task.commented", "ana", { answers: true })], { question: null, waiting: null }],
  [[created(), claimed(), updated({ status: "PLAN", rules: 2 })], { revision: 3 }],
  [
    [created({ status: "VERIFY" }), approved(), ofTask("task.reworked", "ana")],
    { status: "APPLY", approvals: [], rework_seq: 2 },
  ],
  [[created({ status: "CANCELLED" }), reopened], { status: "INIT", rework_seq: 1 }],
  [
    [created(), ofTask("task.released", "bot", { wait_for: "ci" }), ofTask("task.woken", "system:waits")],
    { waiting: null },
  ],
  [
    [0, 1].map((checks) => entry("project.policy", "ana", { name: "p", gates: [], required_checks: [checks] })),
    { log_index: 0, policy_index: 1 },
  ],
  [[started, closed], { closed_at: NOW, seal_index: null }],
  [[started, sealed()], { id: "s", actor: "bot", closed_at: NOW, seal_index: 1, root: "r" }],
  [[token(), revoked()], { name: "n", role: "agent", log_index: 0, revoke_index: 1, revoked_at: NOW }],
  [[result("success")], [{ name: "build", status: "success", index: 0 }]],
  [[invited, accepted()], { holder: "person", token_hash: "h2", invited_at: null, renewed_at: NOW }],
  [[invited, accepted(), rotated({ invite: true })], { token_hash: "h3", invited_at: NOW }],
  [[pull()], [{ state: "open", head: COMMIT, index: 0 }]],
];

/** The history, the entry, the rule that it breaks if any, and the facts. */
const RULES = [
  [[invited], accepted(), undefined],
  [[invited], accepted("admin"), "role"],
  [[invited], accepted("n", "2026-01-09T00:00:00.000Z"), "role"],
  [[invited, accepted()], accepted(), "role"],
  [[token()], rotated(), undefined],
  [[token()], rotated({}, "ana"), "role"],
  [[{ ...token(), owner: "ana" }], rotated({}, "ana"), undefined],
  [[token(), revoked()], rotated(), "existence"],
  [[invited], rotated(), "existence"],
  [[], pull(), undefined],
  [[], pull("admin"), "role"],
  [[], created(), undefined],
  [[], { ...created(), actor: "viewer" }, "role"],
  [[created(), deleted()], created(), "existence"],
  [[], created(DONE), "gate"],
  [[], created({ status: "PLAN", gates: ["stepwise"] }), "move"],
  [[], updated({ status: "PLAN" }), "existence"],
  [[created({ status: "APPLY" })], updated({ status: "PLAN" }), "move"],
  [[created({ gates: ["stepwise"] })], updated({ status: "PLAN" }), "move"],
  [[created({ status: "CANCELLED" })], updated({ assignee: "x" }), "move"],
  [[created({ gates: ["ci"] })], updated({ gates: [] }), "role"],
  [[created({ gates: ["ci"] })], updated({ gates: [] }, "ana"), undefined],
  [[created()], updated(DONE), "gate"],
  [[created()], earned([]), undefined, WROTE],
  [[created()], earned(["ci"]), "gate", WROTE],
  [[created()], earned([], { rules: 2, evidence: { gates: [], thought: 9 } }), "gate", WROTE],
  [[created()], updated({ status: "APPLY", from_status: "PLAN" }), "move"],
  [[], created({ default_gates: ["ci"] }), "policy"],
  [[started], closed, undefined],
  [[started, closed], closed, "session"],
  [[created({ gates: ["reflection"] })], updated(DONE), "gate", WROTE],
  [
    [created({ gates: ["ci"] })],
    updated({ ...DONE, commit: COMMIT }),
    "gate",
    { ...WROTE, ciResults: stateAfter([result("failure")]) },
  ],
  [
    [created({ gates: ["ci"] })],
    earned(["ci"], { commit: COMMIT }),
    undefined,
    { ...WROTE, ciResults: stateAfter([result("success")]) },
  ],
  [
    [created({ gates: ["approval"] }), approved()],
    earned(["approval"]),
    undefined,
    { trail: { thought: 1, approvals: { 1: 5 } } },
  ],
  [
    [created({ gates: ["approval"] }), approved()],
    updated(DONE),
    "gate",
    { trail: { thought: 1, approvals: { 1: 5 }, authors: ["ana"] } },
  ],
  [[created(), claimed()], updated({ status: "PLAN" }, "rival"), "lease"],
  [[created(), claimed()], updated({ status: "PLAN", forced: true }, "rival"), "role"],
  [[created(), claimed()], updated({ status: "PLAN", forced: true }, "ana"), undefined],
  [[created(), claimed({ expires_at: EARLY })], updated({ status: "PLAN" }, "rival"), undefined],
  [[created(), claimed()], claimed({ claim_id: "d" }), "lease"],
  [[created(), claimed()], claimed({ renewed: true }), undefined],
  [[created(), claimed()], claimed({ renewed: true }, "rival"), "lease"],
  [[created(), claimed({ expires_at: NOW })], claimed({ renewed: true }), "lease"],
  [[created({ status: "CANCELLED" })], claimed(), "move"],
  [[created(), claimed()], ofTask("task.released", "bot", { claim_id: "other" }), "lease"],
  [[created()], approved(null, "bot"), "role"],
  [[created()], approved(COMMIT), "approval"],
  [[created()], approved(), "approval", { trail: { authors: ["ana"] } }],
  [[created()], deleted("bot"), "role"],
  [[created()], thought(), undefined],
  [[created()], thought({}, "viewer"), "role"],
  [[created(), deleted()], thought(), "existence"],
  [[created()], thought({ session_id: "s" }), "session", { session: { closed_at: NOW } }],
  [[created()], ofTask("redaction", "ana", { index: 0 }), "role"],
  [[], result("success", "admin"), "role"],
  [[started], started, "existence"],
  [[started], sealed("bot", 0), "session"],
  [[started, sealed()], sealed(), "session"],
  [[created({ status: "APPLY" })], ofTask("task.reworked", "ana", { from_status: "APPLY" }), "move"],
  [[created({ status: "VERIFY" })], ofTask("task.reworked", "bot", { from_status: "VERIFY" }), "role"],
  [[created({ status: "CANCELLED" })], reopened, undefined],
  [[created({ status: "CANCELLED" })], reopened, "policy", { policy: { gates: ["ci"] } }],
  [
    [created({ status: "CANCELLED", parent_id: "p" })],
    reopened,
    "subtasks",
    { parent: { status: "DONE", deleted_at: null } },
  ],
  [[created()], updated({ status: "CANCELLED" }), "subtasks", { openSubtasks: 1 }],
  [[created()], updated({ project_id: "p" }), "role", { formerPolicy: { gates: ["ci"] } }],
  [[created(), asked], ofTask("task.commented", "bot", { answers: true }), "role"],
  [[created()], ofTask("task.released", "bot", { claim_id: null, wait_for: "ci" }), "wait"],
  [[created({ commit: COMMIT })], ofTask("task.woken", "system:waits", { commit: COMMIT }), "wait"],
  [[created(), claimed()], claimed({ claim_id: "d", resumed: true }), undefined],
  [[created(), claimed()], claimed({ claim_id: "d", resumed: true, agent_id: "x" }), "lease"],
  [[created()], thought({ supersedes: "r" }), "role", { supersededAuthor: { role: "lead" } }],
  [[created({ project_id: "q" })], thought(), "scope", { principal: { actor: "bot", role: "agent", projects: ["p"] } }],
  [[], entry("project.policy", "bot", { name: "p", gates: [], required_checks: null }), "role"],
  [[], token("ana"), "role"],
  [[], token("admin", "Admin"), "existence"],
  [[token(), revoked()], token(), "existence"],
  [[], revoked(), "existence"],
  [[], entry("log.restarted", "ana"), "role"],
  [[], entry("log.repaired", "ana"), "role"],
  [[created()], ofTask("transcript", "bot", { transcript_id: "x" }), undefined],
  [[created(), deleted()], ofTask("transcript", "bot", { transcript_id: "x" }), "existence"],
  [
    [created()],
    ofTask("transcript", "bot", { transcript_id: "x" }),
    "transcript",
    { trail: { transcriptOwners: new Map([["x", "ana"]]) } },
  ],
];

describe("entry kinds", () => {
  it.each(FOLDS.map((row) => [row[0].map(({ kind }) => kind).join(", "), ...row]))(
    "folds %s",
    (_name, entries, state) => {
      expect(stateAfter(entries)).toMatchObject(state);
    },
  );

  it.each(RULES.map((row) => [row[1].kind, row[2] ?? "nothing", ...row]))(
    "finds that a %s breaks %s (%#)",
    (_kind, _rule, history, next, rule, facts) => {
      const principal = { actor: next.actor, role: ROLES[next.actor] ?? "auditor" };
      expect(judge(stateAfter(history), { task_seq: history.length, ...next }, { principal, ...facts })?.rule).toBe(
        rule,
      );
    },
  );

  it("has a refusal above for every kind", () => {
    const refused = new Set(RULES.filter(([, , rule]) => rule).map(([, { kind }]) => kind));
    expect([...refused].sort()).toEqual(Object.keys(KINDS).sort());
  });

  it("does not compile without its fold, its rule, its sentence, or saying whether it changes its task", () => {
    const { status, stdout } = spawnSync(
      process.execPath,
      ["node_modules/typescript/bin/tsc", "-p", "test/model/incomplete"],
      { encoding: "utf8" },
    );
    expect([status === 0, stdout.match(/Property '\w+' is missing/g)]).toEqual([
      false,
      ["fold", "rule", "describe", "changesTask"].map((part) => `Property '${part}' is missing`),
    ]);
  });
});
