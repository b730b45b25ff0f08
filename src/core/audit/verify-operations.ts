import * as shape from "../../schema/log.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { verifyHistory } from "./verify/history.ts";

export const auditVerifyChain = defineOperation({
  name: "audit_verify_chain",
  title: "Verify history",
  description:
    "Checks one task's history, or everyone's, against the signed log and the rules, and lists any damage and broken rules. If complete is false, call again with next_cursor as cursor.",
  role: "auditor",
  tool: true,
  hints: READS,
  rest: { method: "GET", path: "/verify" },
  input: shape.verifyChain,
  output: shape.verification,
  handler: verifyHistory,
});
