import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { allPages, redact, search, snippets } from "../support/search.ts";
import { admin } from "../support/workerd.ts";

describe("a task's id", () => {
  it("comes first, however it is written", async () => {
    await admin.task("other", { title: "Pay 142 invoices" });
    await admin.task("PAY-142", { title: "Refunds" });
    await admin.think("other", "Blocked by PAY-142, as was said at some length");
    for (const question of ["PAY-142's status", "PAY-142/PAY-143"])
      expect((await admin.get(`/search?${new URLSearchParams({ query: question })}`)).results[0].task_id).toBe(
        "PAY-142",
      );
    for (const question of ["PAY-142", "pay-142", '"PAY-142"', "What about PAY-142?", "(PAY-142)"])
      expect(await snippets(question), question).toEqual([
        "Refunds",
        "Blocked by PAY-142, as was said at some length",
        "Pay 142 invoices",
      ]);
    expect(await snippets("other")).toEqual(["Pay 142 invoices"]);
    expect(await snippets("other refunds")).toEqual(["Refunds"]);
  });

  it("prefers its own case, and outlives the redaction of the title", async () => {
    await admin.task("A-1", { title: "upper" });
    await admin.task("a-1", { title: "lower" });
    expect([await snippets("A-1"), await snippets("a-1")]).toEqual([
      ["upper", "lower"],
      ["lower", "upper"],
    ]);
    await admin.think("A-1", "thought");
    await redact({ log_index: 0 });
    expect(await snippets("A-1")).toEqual(["thought", "lower"]);
  });
});

describe("an exact match", () => {
  it.each([
    ["ERR_CONN_RESET", "ERR_CONN_RESET", "reset conn on err", "err conn reset"],
    ['"ERR_CONN_RESET"', "err_conn_reset", "reset conn on err"],
    ["Why does ERR_CONN_RESET happen?", "ERR_CONN_RESET", "reset conn on err"],
    ['"feature flag"', "feature flag", "flag feature", "features flagged"],
    ["feature flag", "Feature\nflag", "flag feature", "feature flagship flag"],
    ["“feature flag” rollout", "rollout of a feature flag", "flag feature rollout"],
    ["C++", "C++", "C", "C#", "abc++ c"],
    ["C#?", "C#", "C", "C++"],
    [".NET", ".NET", "net"],
    ["--force", "--force", "force"],
    ["v1.2", "v1.2", "v1.20 2"],
    ["useState hook", "useState hook", "hook use state"],
    ["universe", "universe", "university"],
  ])("of %s comes before shorter and newer ones", async (question, exact, ...others) => {
    await admin.task("t");
    const [first] = await admin.batch("t", [`We saw ${exact}, and much else besides`, ...others]);
    const { results } = await search(question);
    expect([results[0].log_index, results.length]).toEqual([first.log_index, others.length + 1]);
  });

  it("is found behind any number of newer matches, and is what the snippet shows", async () => {
    await admin.task("t");
    await admin.think("t", `Plan C. ${"Filler words. ".repeat(100)}We use C++ here.`);
    for (const _batch of [1, 2]) await admin.batch("t", Array(300).fill("C"));
    expect((await snippets("C++"))[0]).toContain("We use C++ here");
  });
});

describe("a word's beginning", () => {
  it("matches at every length, whatever stemming makes of it", async () => {
    const words = "authentication deployment keystore running making happiness relational конфигурация".split(" ");
    await admin.task("t", { title: "x" });
    await admin.batch("t", words);
    for (const word of words)
      for (let length = 3; length < word.length; length++)
        expect(await snippets(word.slice(0, length)), word.slice(0, length)).toEqual([word]);
  });

  it("comes after the whole word, and before a match of fewer words", async () => {
    await admin.task("t");
    await admin.batch("t", [
      "auth in the middleware",
      "Authentication middleware",
      "middleware",
      "Author",
      "1420 redirect",
    ]);
    expect(await snippets("auth middleware")).toEqual([
      "auth in the middleware",
      "Authentication middleware",
      "middleware",
      "Author",
    ]);
    for (const question of ["au", "142", "redis", "thentication"]) expect(await snippets(question)).toEqual([]);
  });
});

it("pages through every tier, and gives each match once", async () => {
  await admin.task("auth-x", { title: "auth-x cache" });
  const texts = ["auth-x cache", "cache x auth", "auth-x", "author x cached", "cache", "authors"];
  await admin.batch("auth-x", [...texts, ...texts]);
  const { results } = await search("auth-x cache", { limit: 100 });
  expect(results.map(({ snippet }) => snippet)).toEqual([texts[0], ...texts.flatMap((text) => [text, text])]);
  for (const limit of [1, 2, 5]) expect(await allPages("auth-x cache", { limit })).toEqual(results);
});

it("shows a scoped token no id, exact match or beginning from outside its projects", async () => {
  const outsider = await admin.as("agent", "outsider", ["mine"]);
  await admin.task("PAY-142", { project_id: "hush", title: "Authentication in C++" });
  await admin.task("PAY-143", { title: "Authentication in C++" });
  const found = (query) => outsider.get(`/search?${new URLSearchParams({ query, limit: 1 })}`);
  const questions = ["PAY-142", "PAY-143", "C++", "auth", "auth zebra"];
  for (const question of questions) expect(await found(question)).toMatchObject({ results: [], next_cursor: null });
  await admin.patch("/tasks/PAY-142", { project_id: "mine" });
  for (const question of questions.toSpliced(1, 1))
    expect(await found(question)).toMatchObject({ results: [{ task_id: "PAY-142" }], next_cursor: null });
});

it("answers any mixture of words, signs and quotes", async () => {
  await admin.task("t", { title: "a key" });
  const piece = fc.constantFrom(..."\"'`*+-_.():^\\ \0ำー缓é", "key", "ay", "NOT", "OR", "t", "“", "\ue000");
  const questions = fc.sample(fc.array(piece, { maxLength: 12 }), { seed: 1, numRuns: 150 });
  for (const question of [
    ...questions.map((pieces) => `${pieces.join("")}.`),
    times(99, (n) => `ab${n}-cde${n}`)
      .join(" ")
      .slice(0, 1000),
  ])
    expect((await search(question)).next_cursor, question).toBeNull();
});
