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
    /** Of evidence that is kept elsewhere. */
    sha256: z.string().optional(),
  },
  prose: ["text", "url"],
  describe: ({ question, answers }) => [question ? "asked" : answers ? "answered" : "commented"],
  role: ["agent", "Commenting"],
  fold(task, { question: isQuestion, answers, actor, at }) {
    if (answers) return withoutWaitFor({ ...task, question: null }, "answer");
    if (!isQuestion) return task;
    const question = task.question ?? { actor, since: at };
    return { ...task, question, waiting: waitOf(task, at) ?? { for: "answer", since: question.since } };
  },
  rule(task, { question, answers }, { principal }) {
    if (question) return needsOpen(task);
    return answers && needsRole(principal, "lead", "Answering a question");
  },
});
