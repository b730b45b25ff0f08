// A few rules of the model are repeated in SQL, because a trigger or an index needs them. Each copy must agree with it.
import { env } from "cloudflare:workers";
import { and, sql } from "drizzle-orm";
import fc from "fast-check";
import { expect, it } from "vitest";
import { findHole } from "../../src/core/history/storage.ts";
import { countingApprovals } from "../../src/core/model/gates.ts";
import { judgeIndependence } from "../../src/core/model/independence.ts";
import { blankTask } from "../../src/core/model/task.ts";
import { waitOf } from "../../src/core/model/waiting.ts";
import { workspaceOf } from "../../src/core/platform/workspace.ts";
import { isNextInChain, isNextInTask } from "../../src/core/proof/check.ts";
import { waitAt } from "../../src/core/tasks/readiness/readiness.ts";
import { taskConditions } from "../../src/core/tasks/reading/filters.ts";
import { tasks } from "../../src/schema/tables.ts";
import { WAITS } from "../../src/schema/vocabulary.ts";
import { query } from "../support/workerd.ts";

const [EARLIER, NOW, LATER] = ["01", "02", "03"].map((day) => `2030-01-${day}T00:00:00.000Z`);
const time = fc.constantFrom(EARLIER, NOW, LATER);
const leads = fc.subarray(["ada", "bo"]);
const TOKENS = {
  ada: ["person", null],
  bo: ["person", null],
  bot: [null, "ada"],
  job: ["job", null],
  stray: [null, null],
};
const workers = fc.subarray(Object.keys(TOKENS), { maxLength: 2 });

async function dropTriggers(where) {
  for (const { name } of await query(`SELECT name FROM sqlite_master WHERE type = 'trigger' AND ${where}`))
    await query(`DROP TRIGGER ${name}`);
}

it("says in SQL what a task waits for, and whether it needs approval, as the model does", async () => {
  const states = fc.record({
    status: fc.constantFrom("APPLY", "VERIFY"),
    gates: fc.subarray(["ci", "approval", "independent"]),
    claim_expires_at: fc.option(time, { freq: 2 }),
    waiting: fc.option(
      fc.record({ for: fc.constantFrom(...WAITS), since: time, until: time }, { requiredKeys: ["for", "since"] }),
    ),
    question: fc.option(fc.constant({ actor: "agent", since: EARLIER }), { freq: 2 }),
    approvals: leads.map((actors) => actors.map((actor) => ({ actor, task_seq: 0 }))),
    authors: workers,
    holders: workers,
  });
  const rows = fc
    .sample(states, { seed: 23, numRuns: 400 })
    .map((state, index) => ({ ...blankTask(`t${index}`, index), ...state }));
  await dropTriggers("TRUE");
  const { db } = workspaceOf(env);
  await db.batch(rows.map((row) => db.insert(tasks).values(JSON.parse(JSON.stringify(row)))));
  await query(
    `INSERT INTO thought_records (id, task_id, actor, type, agent_id, timestamp, prev_hash, hash)
      SELECT key, value ->> 0, value ->> 1, 'plan', '', '', '', '' FROM json_each(?)`,
    JSON.stringify(rows.flatMap(({ id, authors }) => authors.map((actor) => [id, actor]))),
  );
  await query(
    "INSERT INTO ledger (entry, mac) SELECT value, '' FROM json_each(?)",
    JSON.stringify(
      rows.flatMap(({ id, holders }) =>
        holders.map((actor, task_seq) => ({ kind: "task.claimed", task_id: id, task_seq, actor })),
      ),
    ),
  );
  await query(
    `INSERT INTO tokens (name, token_hash, holder, owner, role, created_at)
      SELECT key, key, value ->> 0, value ->> 1, 'agent', '' FROM json_each(?)`,
    JSON.stringify(TOKENS),
  );

  const needsApproval = sql`${and(...taskConditions({ needs: "approval" }, NOW))} IS TRUE`.mapWith(Boolean);
  const expected = rows.map((task) => {
    const wait = waitOf(task, NOW)?.for ?? null;
    const worked = [...task.authors, ...task.holders].map((actor) => ({
      actor,
      holder: TOKENS[actor][0],
      owner: TOKENS[actor][1],
    }));
    const isUnmet =
      (task.gates.includes("approval") && countingApprovals(task.approvals, task.authors).length === 0) ||
      (task.gates.includes("independent") && judgeIndependence(task, { workers: worked, approvals: [7] }) !== 7);
    return { wait, needsApproval: task.status === "VERIFY" && (wait === "approval" || isUnmet) };
  });
  const needing = await db.select({ id: tasks.id }).from(tasks).where(sql`(${needsApproval})`);
  const waits = await db
    .select({ id: tasks.id, wait: waitAt(NOW) })
    .from(tasks)
    .orderBy(tasks.log_index);
  expect(waits.map(({ id, wait }) => ({ wait, needsApproval: needing.some((task) => task.id === id) }))).toEqual(
    expected,
  );
  expect(new Set(expected.map(({ wait }) => wait)).size).toBe(WAITS.length + 1);
});

const entries = fc.array(
  fc.record({
    task_id: fc.constantFrom("a", "b"),
    task_seq: fc.nat(2),
    prev_hash: fc.constantFrom("0".repeat(64), "h0", "h1"),
  }),
  { minLength: 1, maxLength: 5 },
);
const insert = (entry) =>
  query("INSERT INTO ledger (idx, entry, mac) SELECT count(*), ?, '' FROM ledger", JSON.stringify(entry));

it("lets the triggers take just the thoughts that the checker says come next", async () => {
  await dropTriggers("name = 'ledger_no_delete'");
  await fc.assert(
    fc.asyncProperty(entries, async (offered) => {
      await query("DELETE FROM ledger");
      const last = {};
      for (const fields of offered) {
        const entry = { ...fields, kind: "thought", hash: `h${fields.task_seq}` };
        const isNext =
          isNextInTask(last[entry.task_id]?.task_seq, entry.task_seq) &&
          isNextInChain(last[entry.task_id]?.hash, entry);
        expect(await insert(entry).then(Boolean, () => false)).toBe(isNext);
        if (isNext) last[entry.task_id] = entry;
      }
    }),
    { seed: 23, numRuns: 60 },
  );
});

it("finds a hole before a restart just where the checker finds a gap", async () => {
  await dropTriggers("TRUE");
  await fc.assert(
    fc.asyncProperty(entries, async (offered) => {
      await query("DELETE FROM ledger");
      // The ledger's unique index refuses a task_seq that is taken.
      const stored = [];
      for (const entry of offered)
        await insert(entry).then(
          () => stored.push(entry),
          () => undefined,
        );
      const isWhole = stored.every(({ task_id, task_seq }, index) =>
        isNextInTask(stored.slice(0, index).findLast((earlier) => earlier.task_id === task_id)?.task_seq, task_seq),
      );
      expect((await findHole(workspaceOf(env), stored.length)) === undefined).toBe(isWhole);
    }),
    { seed: 23, numRuns: 60 },
  );
});
