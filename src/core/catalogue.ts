import * as access from "./access/operations.ts";
import { serverHealth, serverPing } from "./health.ts";
import * as ledger from "./ledger/operations.ts";
import * as log from "./log/operations.ts";
import type { Operation } from "./operation.ts";
import * as sessions from "./sessions/operations.ts";
import * as tasks from "./tasks/operations.ts";
import * as trail from "./trail/operations.ts";
import * as verify from "./verify/operations.ts";

/** Every operation. MCP tools, REST routes and OpenAPI are derived from this list. */
export const CATALOGUE: Operation[] = [
  ...[tasks, trail, sessions, verify, log, ledger, access].flatMap((module): Operation[] => Object.values(module)),
  serverPing,
  serverHealth,
];
