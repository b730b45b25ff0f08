import { env } from "cloudflare:workers";
import { describe, expect, it } from "vitest";
import { COMMIT, ci, pipeline, report, taskOn, workflowRun } from "../support/ci-events.ts";
import { inParallel } from "../support/client.ts";
import { githubSignature, standardHeaders } from "../support/webhooks.ts";
import { admin, ledgerSize, query, useSettings } from "../support/workerd.ts";

describe("deliveries", () => {
  it("makes one entry of a body that comes many times, as JSON or as a form", async () => {
    const payload = workflowRun(COMMIT, "success", { name: "tëst 🚀 a+b&c", html_url: "https://ci.example/1" });
    const replies = await inParallel(6, (turn) => ci.github("workflow_run", payload, { form: turn % 2 === 0 }));
    expect(replies.filter((reply) => reply.status === "stored")).toHaveLength(1);
    expect([replies.every((reply) => reply.http === 200), await ledgerSize()]).toEqual([true, 1]);
    expect((await taskOn(COMMIT)).ci.checks).toMatchObject([
      { name: "tëst 🚀 a+b&c", status: "success", url: "https://ci.example/1" },
    ]);
  });

  it("shows results in the history of each task that ever named the commit, page by page", async () => {
    await report(1, "failure")(COMMIT);
    await taskOn(COMMIT);
    await admin.think("t");
    await report(2, "success")(COMMIT);
    await report(1, "success")("c".repeat(40));
    await admin.patch("/tasks/t", { commit: null });
    const paged = [];
    for (let cursor = ""; cursor !== null; ) {
      const page = await admin.get(`/tasks/t/history?limit=2${cursor && `&cursor=${cursor}`}`);
      paged.push(...page.entries);
      cursor = page.next_cursor;
    }
    expect(paged.map(({ kind }) => kind)).toEqual([
      "ci",
      "task.created",
      "task.updated",
      "thought",
      "ci",
      "task.updated",
    ]);
    expect(paged[0].actor).toBe("ci:webhook");
    expect(await admin.verify("t")).toMatchObject({ valid: true });
  });

  it("takes both GitLab schemes, and keeps none of the payload's variables", async () => {
    const secret = env.CAIRN_GITLAB_SECRET;
    const [first, second] = [
      JSON.stringify(pipeline(COMMIT, "running")),
      JSON.stringify(pipeline(COMMIT, "success", { name: "🚀" })),
    ];
    expect(await ci.deliver("gitlab", first, { "X-Gitlab-Token": secret, "webhook-id": "unsigned" })).toMatchObject({
      status: "stored",
    });
    expect(await ci.deliver("gitlab", second, standardHeaders(secret, second))).toMatchObject({ status: "stored" });
    expect(JSON.stringify(await query("SELECT * FROM ledger"))).not.toContain("hunter2");
  });

  it("answers 2xx to authentic events that it does not use", async () => {
    const published = {
      "X-Hub-Signature-256": "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17",
      "X-GitHub-Event": "ping",
    };
    const replies = [
      await ci.deliver("github", "Hello, World!", published),
      await ci.github("constructor", {}),
      await ci.gitlab({ object_kind: "push" }),
      await ci.gitlab({ object_kind: "pipeline", object_attributes: {} }),
    ];
    for (const reply of replies) expect(reply).toMatchObject({ http: 200, status: "ignored" });
    expect(await ledgerSize()).toBe(0);
  });

  it("answers 401 to every bad signature, and stores nothing", async () => {
    const [github, lab, generic] = [
      workflowRun(COMMIT, "success"),
      pipeline(COMMIT, "success"),
      { commit: COMMIT, name: "n", status: "success" },
    ].map((body) => JSON.stringify(body));
    const signed = (signature) => ({ "X-GitHub-Event": "workflow_run", "X-Hub-Signature-256": signature });
    const good = githubSignature(env.CAIRN_GITHUB_SECRET, github);
    for (const delivery of [
      ["github", github, {}],
      ["github", github, signed("sha256=zz")],
      ["github", github, signed(githubSignature("wrong", github))],
      ["github", `${github} `, signed(good)],
      ["github", `\ufeff${github}`, signed(good)],
      ["github", Uint8Array.of(0xff), signed(good)],
      ["github", "", signed(good)],
      ["gitlab", lab, {}],
      ["gitlab", lab, { "X-Gitlab-Token": "wrong" }],
      ["gitlab", lab, standardHeaders(env.CAIRN_WEBHOOK_SECRET, lab)],
      ["ci", generic, {}],
      ["ci", "{not json", standardHeaders(env.CAIRN_WEBHOOK_SECRET, generic)],
      ["ci", generic, standardHeaders(env.CAIRN_WEBHOOK_SECRET, generic, Math.floor(Date.now() / 1000) - 400)],
    ]) {
      expect(await ci.deliver(...delivery), JSON.stringify(delivery[2])).toMatchObject({
        http: 401,
        code: "ERR_UNAUTHORIZED",
      });
    }
    expect(await ledgerSize()).toBe(0);
  });

  it("names the bad field of an authentic report", async () => {
    expect(await ci.report({ commit: "abc123", status: "green" })).toMatchObject({
      http: 400,
      message: expect.stringMatching(/commit: .*status: /),
    });
  });

  it("is off without its secret", async () => {
    useSettings({ CAIRN_GITLAB_SECRET: "" });
    expect(await ci.deliver("gitlab", "{}", { "X-Gitlab-Token": "" })).toMatchObject({
      http: 404,
      message: expect.stringContaining("CAIRN_GITLAB_SECRET"),
    });
  });
});
