import { expect, it } from "vitest";
import { admin } from "../support/workerd.ts";

const TEXTS = {
  English: "A long answer. ",
  Japanese: "長い回答。",
  emoji: "🧭🪨🧭",
  "control characters": "\u0001\u0002x\u0003\u0004",
};

it.each(Object.entries(TEXTS).flatMap(([name, text]) => ["", "?view=brief"].map((view) => [name, view, text])))(
  "cuts a long answer and decision in %s to fit a claim's context %s",
  async (_name, view, text) => {
    await admin.task("t");
    await admin.think("t", text.repeat(400), { type: "decision" });
    await admin.post("/tasks/t/comments", { text: text.repeat(400) });
    const { context } = await admin.post(`/claims${view}`);
    for (const cut of [context.comments[0].text, context.decisions[0].content]) {
      expect([cut.startsWith(text.repeat(10)), cut.isWellFormed()]).toEqual([true, true]);
      expect(cut).toMatch(/… \[cut: \w+ has all \d+ characters\]$/);
    }
    expect(Buffer.byteLength(JSON.stringify(context))).toBeLessThan(view ? 5000 : 12_000);
  },
);
