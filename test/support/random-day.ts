// A seeded mix of every kind of write, by several actors at once. Most are allowed, and many are refused.
import fc from "fast-check";
import { expect } from "vitest";
import { inParallel, times } from "./client.ts";
import { ci, inSeconds } from "./fleet.ts";
import { partOf, used } from "./transcripts.ts";
import { admin } from "./workerd.ts";

const TASKS = times(10, (task) => `t${task}`);
const COMMITS = ["a", "b", "c"].map((digit) => digit.repeat(40));
const STATES = ["GATHER", "PLAN", "APPLY", "VERIFY", "VERIFY", "VERIFY", "DONE", "DONE", "DONE", "DONE", "CANCELLED"];
const GATES = [[], [], ["reflection"], ["ci"], ["approval"], ["stepwise"], ["ci", "approval"], ["merged"]];
const PROJECTS = ["p", "p", "q", null];

export async function runRandomDay({ seed, clients = 4, steps = 110 }) {
  const [lead, reviewer] = [await admin.as("lead"), await admin.as("lead", "reviewer")];
  const actors = [
    await admin.as("agent", "a1"),
    await admin.as("agent", "a2"),
    await admin.as("agent", "outsider", ["p"]),
    lead,
  ];
  const claims = new Map();
  const records = [];

  await inParallel(clients, async (client) => {
    const numbers = fc.sample(fc.noBias(fc.nat()), { seed: seed * 100 + client, numRuns: steps * 12 });
    const pick = (items) => items[numbers.pop() % items.length];
    const maybe = (value) => pick([value, undefined]);

    for (let step = 0; step < steps; step++) {
      const [id, actor] = [pick(TASKS), pick(actors)];
      const path = `/tasks/${id}`;
      const proof = { claim_id: claims.get(actor.token + id), force: maybe(true) };
      const create = () =>
        actor.send("POST", "/tasks", {
          id,
          title: "T",
          gates: pick(GATES),
          project_id: pick(PROJECTS),
          parent_id: maybe(maybe(pick(TASKS))),
          status: maybe("VERIFY"),
        });
      const move = () => actor.send("PATCH", path, { status: pick(STATES), force: true });
      const think = async () => {
        const thought = {
          type: pick(["decision", "reflection"]),
          content: "c",
          session_id: maybe(maybe(pick(["s0", "s1", "s2"]))),
          supersedes: maybe(maybe(pick([...records, {}]).id)),
        };
        const reply = await actor.send("POST", `${path}/thoughts`, thought);
        if (reply.status === 201) records.push(reply.body);
        return reply;
      };
      const claim = async () => {
        const input = {
          id: maybe(id),
          agent_id: "w",
          resume: maybe(true),
          lease_seconds: pick([1, 60]),
          ...maybe(proof),
        };
        const reply = await actor.send("POST", "/claims", input);
        if (reply.body.claim) claims.set(actor.token + reply.body.task.id, reply.body.claim.claim_id);
        return reply;
      };
      const release = () =>
        actor.send("DELETE", `${path}/claim`, {
          force: true,
          ...pick([
            { finish: true },
            ...["ci", "ci", "approval", undefined].map((wait_for) => ({ wait_for, wait_until: maybe(inSeconds(30)) })),
          ]),
        });
      const setCommit = () => actor.send("PATCH", path, { commit: pick(COMMITS), force: true });
      const report = async () => ({
        status: (
          await ci.report({
            commit: pick(COMMITS),
            attempt: step,
            status: pick(["success", "success", "failure", "pending"]),
          })
        ).http,
      });
      const approve = async () =>
        pick([reviewer, reviewer, lead]).send("POST", `${path}/approval`, {
          commit: (await admin.send("GET", path)).body.commit,
        });
      // Single moves almost never meet every gate. Others may still undo any of these steps before the last.
      const finish = async () => {
        const commit = pick(COMMITS);
        const statuses = [
          (await lead.send("PATCH", path, { status: "VERIFY", commit, force: true })).status,
          (await lead.send("POST", `${path}/thoughts`, { type: "reflection", content: "c" })).status,
          (await ci.report({ commit, attempt: step, status: "success" })).http,
          (await ci.pull({ head: commit, number: client * steps + step, state: "merged" })).http,
          (await reviewer.send("POST", `${path}/approval`, { commit })).status,
          (await lead.send("PATCH", path, { status: "DONE", force: true })).status,
        ];
        return { status: Math.max(...statuses) };
      };
      const edit = () =>
        actor.send("PATCH", path, {
          ...pick([
            { title: `T${step}` },
            { gates: pick(GATES) },
            { project_id: pick(PROJECTS) },
            { parent_id: pick([...TASKS, null]) },
            { depends_on: [pick(TASKS)] },
            { clear: ["depends_on"] },
          ]),
          ...proof,
        });

      const { status } = await pick([
        ...[
          create,
          create,
          move,
          move,
          move,
          finish,
          think,
          think,
          think,
          claim,
          claim,
          release,
          release,
          setCommit,
          report,
          approve,
          edit,
          edit,
        ],
        () => actor.send("POST", `${path}/comments`, { text: "c", question: maybe(true) }),
        () => actor.send("POST", `${path}/transcripts`, partOf(step, [], { usage: [used()] })),
        async () => ({ status: (await ci.pull({ head: pick(COMMITS), state: pick(["open", "closed"]) })).http }),
        () => lead.send("POST", `${path}/rework`, { comment: "c" }),
        () => lead.send("POST", `${path}/reopen`, { reason: "r" }),
        () =>
          lead.send("PUT", `/projects/${pick(["p", "q"])}`, {
            gates: pick(GATES.slice(0, 5)),
            required_checks: maybe(["build"]),
            max_attempts: pick([2, null]),
            leads_only: pick([["rewrite"], null]),
          }),
        () => actor.send("POST", "/sessions", { session_id: pick(["s0", "s1", "s2"]), intent: "i" }),
        () => (step > steps / 2 ? actor.send("POST", `/sessions/${pick(["s0", "s1"])}/finalize`) : think()),
        () =>
          step > steps / 2 && id === "t9"
            ? lead.send("DELETE", path)
            : admin.send("POST", "/redactions", { index: pick(times(60, Number)), reason: "r" }),
      ])();
      expect(status).toBeLessThan(500);
    }
  });
}
