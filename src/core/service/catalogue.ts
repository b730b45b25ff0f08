import * as grants from "../access/grant-operations.ts";
import * as access from "../access/operations.ts";
import * as activity from "../activity/operations.ts";
import * as ledger from "../audit/ledger-operations.ts";
import * as log from "../audit/log-operations.ts";
import * as restore from "../audit/restore-operations.ts";
import * as taskProof from "../audit/task-proof-operations.ts";
import * as verify from "../audit/verify-operations.ts";
import * as backups from "../backup/operations.ts";
import * as ci from "../ci/operations.ts";
import * as insights from "../insights/operations.ts";
import type { InternalOperation, Operation } from "../operation/operation.ts";
import * as projects from "../projects/operations.ts";
import * as pulls from "../pulls/operations.ts";
import * as repair from "../repair/operations.ts";
import * as search from "../search/operations.ts";
import * as sessions from "../sessions/operations.ts";
import * as claims from "../tasks/operations/claims.ts";
import * as gates from "../tasks/operations/gates.ts";
import * as reviews from "../tasks/operations/reviews.ts";
import * as tasks from "../tasks/operations/tasks.ts";
import * as thoughts from "../tasks/operations/thoughts.ts";
import * as transcripts from "../transcripts/operations.ts";
import * as health from "./operations.ts";

const MODULES = [
  tasks,
  claims,
  reviews,
  thoughts,
  transcripts,
  search,
  activity,
  insights,
  projects,
  gates,
  sessions,
  verify,
  log,
  ledger,
  taskProof,
  restore,
  backups,
  repair,
  access,
  grants,
  ci,
  pulls,
  health,
];

const OPERATIONS = MODULES.flatMap((module): InternalOperation[] => Object.values(module));

/** Every public operation. MCP tools, REST routes and OpenAPI are derived from this list. */
export const CATALOGUE = OPERATIONS.filter((operation): operation is Operation => "rest" in operation);
