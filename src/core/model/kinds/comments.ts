import * as z from "zod";
import { FLAG } from "../kind.ts";
import { needsOpen } from "../moves.ts";
import { needsRole } from "../roles.ts";
import { defineTaskChange } from "../task.ts";
import { waitOf, withoutWaitFor } from "../waiting.ts";

/** A comment is no thought: it meets no gate, and bars no approver. */
export const taskCommented = defineTaskChange({
  shape: {
    question: FLAG,
    /** Set when a lead's comment ends the open question. */
    answers: FLAG,
    /** Set when a lead's comment takes note of an agent's change to another's task. */
    reviews_change: FLAG,
    /** Of evidence that is kept elsewhere. */
    sha256: z.string().optional(),
  },
  prose: ["text", "url"],
  describe: ({ question, answers }) => [question ? "asked" : answers ? "answered" : "commented"],
  role: ["agent", "Commenting"],
  bySystem: () => undefined,
  fold(before, { question: isQuestion, answers, reviews_change, actor, at }) {
    const task = reviews_change ? { ...before, unreviewed_change: null } : before;
    if (answers) return withoutWaitFor({ ...task, question: null, attempts: 0 }, "answer");
    if (!isQuestion) return task;
    const question = task.question ?? { actor, since: at };
    // Finishing would leave the question unanswered.
    const waiting = waitOf(withoutWaitFor(task, "gates"), at) ?? { for: "answer", since: question.since };
    return { ...task, question, waiting };
  },
  rule: (task, { question, answers, reviews_change }, { principal }) =>
    (answers && needsRole(principal, "lead", "Answering a question")) ??
    (reviews_change && needsRole(principal, "lead", "Reviewing an agent's change")) ??
    (question && needsOpen(task)),
});
