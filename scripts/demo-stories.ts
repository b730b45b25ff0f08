// An invented project for the demo.
import type { CreateTask } from "../src/schema/tasks.ts";
import type { State, ThoughtType } from "../src/schema/vocabulary.ts";

export interface Story {
  task: CreateTask;
  work?: {
    by: "coder-1" | "coder-2" | "planner";
    steps: [State, ThoughtType, string][];
    /** Set once the work is pushed. */
    checks?: Record<string, "pending" | "success" | "failure">;
    finished?: true;
    abandoned?: true;
  };
}

const payments = { project_id: "payments" };
const storefront = { project_id: "storefront" };

export const BACKLOG: Story[] = [
  {
    task: {
      ...payments,
      id: "PAY-138",
      title: "Store amounts as integer minor units",
      priority: "high",
      gates: ["reflection", "approval"],
    },
    work: {
      by: "coder-1",
      steps: [
        [
          "ANALYZE",
          "analysis",
          "Totals are summed as floats, so 3 x 19.99 can be a cent off from the gateway's figure.",
        ],
        [
          "APPLY",
          "decision",
          "Moved to integer minor units, with the exponent taken from the currency. A decimal type would have needed a change to every client.",
        ],
        [
          "VERIFY",
          "reflection",
          "The backfill was the risky part. Comparing old and new totals before the switch found the yen orders.",
        ],
      ],
      checks: { unit: "success", integration: "success" },
      finished: true,
    },
  },
  {
    task: {
      ...payments,
      id: "PAY-142",
      title: "Stop double charges when the gateway times out",
      description:
        "A capture that times out is retried with a new request id, and the gateway treats the retry as a second charge.",
      priority: "critical",
      assignee: "coder-1",
      depends_on: ["PAY-138"],
      gates: ["reflection", "ci", "approval"],
    },
    work: {
      by: "coder-1",
      steps: [
        [
          "ANALYZE",
          "analysis",
          "Every double charge follows a 30 s timeout on capture. The first request had succeeded each time.",
        ],
        [
          "PLAN",
          "plan",
          "1. Derive the idempotency key from order and attempt.\n2. Save it before calling the gateway.\n3. Replay the timeout in the integration suite.",
        ],
        [
          "APPLY",
          "decision",
          "Retry with the same key rather than look the charge up first. A lookup can miss a charge that is still in flight.",
        ],
        ["VERIFY", "reflection", "Refunds go through the same retry helper and have the same flaw. Filed as PAY-147."],
      ],
      checks: { unit: "success", integration: "success" },
    },
  },
  {
    task: { ...payments, id: "PAY-144", title: "Verify gateway webhook signatures", priority: "high", gates: ["ci"] },
    work: {
      by: "coder-2",
      steps: [
        [
          "APPLY",
          "decision",
          "Verify over the raw body. Parsing and re-serialising changes key order, and breaks the signature.",
        ],
      ],
      checks: { unit: "success", integration: "failure" },
    },
  },
  {
    task: { ...payments, id: "PAY-145", title: "Reconcile payouts against the bank statement", priority: "medium" },
    work: {
      by: "coder-2",
      steps: [["GATHER", "plan", "Start from one week of statements. The fee lines have no order reference."]],
      abandoned: true,
    },
  },
  {
    task: {
      ...payments,
      id: "PAY-147",
      title: "Make refunds safe to retry",
      priority: "high",
      depends_on: ["PAY-142"],
      gates: ["ci"],
    },
  },
  {
    task: {
      ...payments,
      id: "PAY-131",
      title: "Move to the gateway's hosted form",
      priority: "low",
      status: "CANCELLED",
    },
  },
  {
    task: { ...storefront, id: "WEB-61", title: "Keep the basket when a session expires", priority: "medium" },
    work: {
      by: "planner",
      steps: [["PLAN", "plan", "Key the basket by its own cookie, and merge it into the account's basket at sign-in."]],
    },
  },
  {
    task: { ...storefront, id: "WEB-63", title: "Find why checkout is slow on mobile", priority: "high" },
    work: {
      by: "coder-2",
      steps: [["ANALYZE", "analysis", "The address form loads the whole postcode table before its first paint."]],
    },
  },
  { task: { ...storefront, id: "WEB-64", title: "Announce card errors to screen readers", priority: "medium" } },
];
