// No choice of related entries to drop makes a sound task look like a broken rule, and real breaches still show.
import { expect, it } from "vitest";
import { IncompleteProof } from "../../src/core/model/incomplete.ts";
import { Inspection } from "../../src/core/model/inspection.ts";
import { parseVerifier } from "../../src/core/proof/note.ts";
import { openTaskProof } from "../../src/core/proof/verify-task-proof.ts";
import { times } from "../support/client.ts";
import { COMMIT, ci, finish } from "../support/fleet.ts";
import { admin, query, tamper } from "../support/workerd.ts";

async function proofLines() {
  const key = await parseVerifier((await admin.get("/log/key")).trim());
  return (await openTaskProof(await admin.get("/tasks/t/proof"), key, new Inspection())).lines;
}

function verdictOn(lines) {
  const inspection = new Inspection();
  try {
    inspection.oneTask(lines);
  } catch (error) {
    if (error instanceof IncompleteProof) return "incomplete";
    throw error;
  }
  return inspection.result().broken_rules?.[0].rule ?? "valid";
}

/** A workflow run with one job, as GitHub reports them. */
async function runWorkflow(id, conclusion) {
  const run = { id, head_sha: COMMIT, status: "completed", conclusion };
  await ci.github("workflow_run", {
    workflow_run: { ...run, name: "CI", workflow_id: 1, event: "push", check_suite_id: id },
  });
  await ci.github("check_run", { check_run: { ...run, name: "test", app: { id: 1 }, check_suite: { id } } });
}

it("finds a proof valid or incomplete, whichever related entries are dropped", async () => {
  const agent = await admin.as("agent");
  // The task gets neither of these gates, since the later policy of each project lifts it.
  for (const project of ["p", "q"])
    for (const gates of [["reflection"], []]) await admin.put(`/projects/${project}`, { gates });
  await agent.task("t", { project_id: "p", gates: ["ci"] });
  await agent.patch("/tasks/t", { project_id: "q", commit: COMMIT });
  // The red job stops counting only by its workflow run, which the DONE does not name.
  await runWorkflow(1, "failure");
  await runWorkflow(2, "success");
  await finish("t", agent);

  const lines = await proofLines();
  const related = lines.filter(({ entry }) => entry.task_id === undefined);
  const verdicts = times(2 ** related.length, (dropped) =>
    verdictOn(lines.filter((line) => !related.includes(line) || !(dropped & (1 << related.indexOf(line))))),
  );
  expect([related.length, verdicts[0], [...new Set(verdicts)]]).toEqual([9, "valid", ["valid", "incomplete"]]);
});

it("still names a DONE that no missing entry could excuse", async () => {
  await admin.task("t", { gates: ["ci"] });
  await admin.patch("/tasks/t", { commit: COMMIT });
  await ci.report({ commit: COMMIT, status: "failure" });
  await query("UPDATE tasks SET gates = '[]'");
  await finish("t");
  expect(verdictOn(await proofLines())).toBe("gate");
});

it("holds the token of the author that a superseding entry names, whatever the old record's row says", async () => {
  const lead = await admin.as("lead");
  await admin.task("earlier");
  await admin.task("t");
  const record = await lead.think("earlier", "Use the queue");
  await admin.think("t", "Use the database", { supersedes: record.id });
  await tamper("UPDATE thought_records SET actor = 'nobody' WHERE task_id = 'earlier'");
  expect((await proofLines()).map(({ entry }) => entry.name)).toContain(record.actor);
});
