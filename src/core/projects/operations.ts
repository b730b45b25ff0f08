import * as shape from "../../schema/projects.ts";
import type { ProjectRow } from "../../schema/tables.ts";
import { projects } from "../../schema/tables.ts";
import { gateSet } from "../../schema/task-fields.ts";
import { LIBERTIES } from "../../schema/vocabulary.ts";
import { planEntry } from "../ledger/plan.ts";
import { writeOnce } from "../ledger/write.ts";
import { CHANGES, defineOperation, READS } from "../operation/operation.ts";
import { among } from "../platform/database.ts";
import { pageLimits } from "../platform/paging.ts";
import { randomHex } from "../proof/hash.ts";
import { withWarnings } from "./known-names.ts";
import { readProjectIds, readScopedProjectIds } from "./names.ts";
import { findPolicy, policyChanged } from "./policies.ts";

type Policy = Omit<shape.Project, "id" | "policy_index">;

function policyOf({
  gates = [],
  required_checks = null,
  max_attempts,
  leads_only,
  repositories,
}: Partial<Omit<shape.SetPolicy, "required_checks"> & Pick<ProjectRow, "required_checks">> = {}): Policy {
  return {
    gates: gateSet(gates),
    required_checks: required_checks && [...new Set(required_checks)],
    ...(max_attempts && { max_attempts }),
    ...(leads_only?.length && { leads_only: LIBERTIES.filter((liberty) => leads_only.includes(liberty)) }),
    ...(repositories?.length && { repositories: [...new Set(repositories)] }),
  };
}

function present(id: string, row: ProjectRow | undefined): shape.Project {
  return { id, ...policyOf(row), policy_index: row?.policy_index ?? null };
}

/** A client of release 1.1 knows only gates and checks, and must not wipe what it cannot see. */
function replaced(before: ProjectRow | undefined, sent: Omit<shape.SetPolicy, "id">): Policy {
  const { gates: _gates, required_checks: _checks, ...kept } = policyOf(before);
  return policyOf(Object.keys(sent).length === 0 ? {} : { ...kept, ...sent });
}

export const projectSetPolicy = defineOperation({
  name: "project_set_policy",
  title: "Set a project's policy",
  description:
    "Replaces a project's gates and required checks, and sets its other fields if they are given. An empty body removes the policy. Its gates join tasks that are made in it, moved to it or reopened from now on.",
  role: "lead",
  isUnscoped: true,
  tool: false,
  hints: CHANGES,
  rest: { method: "PUT", path: "/projects/{id}" },
  input: shape.setPolicy,
  output: shape.project,
  handler: (call, { id, idempotency_key: _key, ...sent }) =>
    withWarnings(call, { project: [id], check: sent.required_checks }, async () => {
      await writeOnce(call, async (author) => {
        const before = await findPolicy(call.workspace, id);
        const policy = replaced(before, sent);
        if (JSON.stringify(policyOf(before)) === JSON.stringify(policy)) return undefined;
        const fields = { kind: "project.policy" as const, name: id, ...policy, nonce: randomHex(8) };
        return planEntry(author, before, { fields, guards: policyChanged(id, before) });
      });
      return present(id, await findPolicy(call.workspace, id));
    }),
});

export const projectList = defineOperation({
  name: "project_list",
  title: "List projects",
  description: "Lists every project that a task or a policy names, by id. If next_cursor is set, pass it as cursor.",
  role: "auditor",
  tool: false,
  hints: READS,
  rest: { method: "GET", path: "/projects" },
  input: shape.listProjects,
  output: shape.projectPage,
  async handler(call, { limit, cursor = "c" }) {
    const { workspace } = call;
    const { items, clamped_limit } = pageLimits(call, limit);
    const scope = call.principal.projects;
    const named = scope
      ? await readScopedProjectIds(workspace, scope, cursor.slice(1), items + 1)
      : await readProjectIds(workspace, cursor.slice(1), items + 1);
    const ids = named.slice(0, items);
    const policies = await workspace.db.select().from(projects).where(among(projects.id, ids));
    return {
      projects: ids.map((id) =>
        present(
          id,
          policies.find((policy) => policy.id === id),
        ),
      ),
      next_cursor: named.length > items ? `c${ids.at(-1)}` : null,
      clamped_limit,
    };
  },
});
