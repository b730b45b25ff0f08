import { describe, expect, it } from "vitest";
import { times } from "../support/client.ts";
import { allPages, search, snippets } from "../support/search.ts";
import { admin, connectMcp } from "../support/workerd.ts";

describe("finding", () => {
  it("answers a plain question with the decision, and says that it was replaced", async () => {
    const mcp = await connectMcp();
    expect(await mcp.call("history_search", { query: "Redis" })).toMatchObject({ results: [], next_cursor: null });
    await admin.task("t");
    const old = await admin.think("t", "Use Redis for caching sessions", { type: "decision" });
    const next = await admin.think("t", "Drop Redis", { type: "decision", supersedes: old.id });
    await admin.think("t", "Why did we do this?");
    const { results } = await mcp.call("history_search", { query: "Why did we cache the session in Redis?" });
    const shared = { task_id: "t", kind: "thought", type: "decision", actor: "admin", at: expect.any(String) };
    expect(results).toEqual([
      { ...shared, log_index: old.log_index, record_id: old.id, snippet: old.content, superseded_by: next.id },
      { ...shared, log_index: next.log_index, record_id: next.id, snippet: "Drop Redis" },
    ]);
    const { kind, ...brief } = results[1];
    expect(await search("drop", { view: "brief" })).toEqual({ results: [brief] });
  });

  it("covers titles, descriptions, comments and the remarks of every review", async () => {
    await admin.task("t", { title: "A badger", status: "VERIFY" });
    await admin.patch("/tasks/t", { description: "badger" });
    await admin.post("/tasks/t/comments", { text: "badger" });
    await admin.remove("/tasks/t/claim", { reason: "badger" });
    await admin.post("/tasks/t/approval", { comment: "badger" });
    await admin.post("/tasks/t/rework", { comment: "badger" });
    await admin.patch("/tasks/t", { status: "CANCELLED" });
    await admin.post("/tasks/t/reopen", { reason: "badger" });
    expect((await search("badgers")).results.map(({ kind }) => kind.slice(5)).sort()).toEqual(
      "approved commented created released reopened reworked updated".split(" "),
    );
  });

  it("reads words as people write them", async () => {
    const cases = [
      ["The Café in Łódź", "cafe", "CAFÉ", "cafe\u0301", "lodz", "ｃａｆｅ"],
      ["Straße", "STRASSE"],
      ["Οδός Ёлка", "οδος", "елка"],
      ["Retried running migrations", "retry", "runs", "migrate"],
      ["我们决定使用缓存来加速数据库查询", "缓存", "数据库", "为什么使用缓存？"],
      ["東京都のサーバーに移行しました", "東京", "サーバー", "ｻｰﾊﾞｰ", "移行"],
      ["데이터베이스를 바꿨다", "데이터베이스"],
      ["See src/auth/login_form.tsx", "auth/login", "login_form.tsx", "form"],
      ["parseHTTPDate broke on GitHub", "http date", "parsehttpdate", "HttpDate", "github"],
      ["gitlab", "GitLab"],
      ["To be or not", "to be", "NOT", "OR"],
    ];
    await admin.task("x", { title: "x" });
    await admin.batch("x", [...cases.map(([text]) => text), "存在缓慢"]);
    for (const [text, ...questions] of cases)
      for (const question of questions) expect(await snippets(question), question).toEqual([text]);
  });

  it("takes operators as text, and refuses bad input by name", async () => {
    await admin.task("x", { title: "redis" });
    for (const text of ['"redis', "redis*", "NOT redis", "words:redis", "NEAR(redis", "-redis ^", "redis\0'; --"])
      expect(await snippets(text), text).toEqual(["redis"]);
    for (const text of ["re*", '"', "🙂", "ำ", times(200, (n) => `w${n}`).join(" ")])
      expect(await snippets(text)).toEqual([]);
    for (const [input, field] of [
      ["", "query"],
      ["query=%20", "query"],
      [`query=${"a".repeat(1001)}`, "query"],
      ["query=a&cursor=c5", "cursor"],
    ])
      expect((await admin.refused("GET", `/search?${input}`)).details.issues[0].path).toEqual([field]);
  });

  it("cuts a snippet around the match, from the text as it was written", async () => {
    await admin.task("t");
    await admin.think(
      "t",
      `${"Filler words. ".repeat(2000)}We CHOSE Zürich's <caching>.\n${"More text. ".repeat(2000)}`,
    );
    await admin.think("t", `${"😀汉".repeat(900)}缓存${"字😀".repeat(900)}`);
    expect(await snippets("zurich caches")).toEqual([
      expect.stringMatching(/^….{0,200}Zürich's <caching>\. .{0,200}…$/),
    ]);
    const [chinese] = await snippets("缓存");
    expect([chinese.includes("缓存"), chinese.isWellFormed(), [...chinese].length]).toEqual([true, true, 302]);
  });

  it("filters by task, type, actor and the project that a task is in now", async () => {
    const ana = await admin.as("agent", "ana");
    await admin.task("a", { project_id: "p" });
    await admin.task("A", { project_id: "q" });
    await ana.think("a", "otter one", { agent_id: "admin", type: "decision" });
    await admin.think("A", "otter two", { agent_id: "ana" });
    for (const filter of [{ task_id: "a" }, { type: "decision" }, { actor: "ana" }, { project_id: "p" }])
      expect(await search("otter", { ...filter, limit: 1 })).toMatchObject({
        results: [{ snippet: "otter one" }],
        next_cursor: null,
      });
    await admin.patch("/tasks/A", { project_id: "p" });
    await admin.patch("/tasks/a", { project_id: null });
    expect(await search("otter", { project_id: "p", limit: 1 })).toMatchObject({
      results: [{ snippet: "otter two" }],
      next_cursor: null,
    });
  });

  it("ranks all words before a rare one before a common one, and pages through every match once", async () => {
    await admin.task("t");
    await admin.batch("t", [`kafka queue ${"padding ".repeat(30)}`, "kafka and other things", "kafka kafka"]);
    for (const _batch of [1, 2, 3]) await admin.batch("t", Array(400).fill("queue"));
    const first = await search("queue kafka", { limit: 2 });
    expect(first.results.map(({ log_index }) => log_index)).toEqual([1, 3]);
    await admin.think("t", "kafka queue");
    const rest = await allPages("queue kafka", { limit: 100, cursor: first.next_cursor });
    expect(rest.map(({ log_index }) => log_index)).toEqual([2, ...times(1200, (n) => 1203 - n)]);
    expect(await search("queue", { limit: 500 })).toMatchObject({ results: { length: 100 }, clamped_limit: 500 });
  });
});
