import * as z from "zod";
import { GATES, LIBERTIES } from "../../../schema/vocabulary.ts";
import { counted } from "../counted.ts";
import { defineKind, NONCE } from "../kind.ts";
import { needsRole } from "../roles.ts";

/** Each name is quoted, since one can hold a comma. */
function describeChecks(names: string[]): string {
  return names.length > 0 ? `required checks ${names.map((name) => `“${name}”`).join(", ")}` : "no required checks";
}

/** Each entry holds the whole policy. `name` is the project's id, since the ledger looks subjects up by that field. */
export const policySet = defineKind({
  subject: "project",
  shape: {
    name: z.string(),
    gates: z.array(z.enum(GATES)),
    required_checks: z.array(z.string()).nullable(),
    max_attempts: z.int().optional(),
    leads_only: z.array(z.enum(LIBERTIES)).optional(),
    repositories: z.array(z.string()).optional(),
    ...NONCE,
  },
  prose: [],
  changesTask: false,
  describe: ({ name, gates, required_checks, max_attempts, leads_only, repositories }) => [
    `set the policy of project ${name}: `,
    gates.length > 0 ? `gates ${gates.join(", ")}` : "no gates",
    required_checks ? `; ${describeChecks(required_checks)}` : "; the server's required checks",
    !!repositories?.length && `; merges in ${repositories.join(", ")}`,
    max_attempts !== undefined && `; at most ${counted(max_attempts, "attempt")}`,
    !!leads_only?.length && `; only leads may ${leads_only.join(" or ")} others' tasks`,
  ],
  fold: (
    project,
    { name, gates, required_checks, max_attempts = null, leads_only = null, repositories = null },
    { index },
  ) => ({
    log_index: project?.log_index ?? index,
    id: name,
    gates,
    required_checks,
    policy_index: index,
    max_attempts,
    leads_only,
    repositories,
  }),
  rule: (_project, _entry, { principal }) => needsRole(principal, "lead", "Setting a project's policy"),
});
