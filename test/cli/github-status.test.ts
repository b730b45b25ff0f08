import { describe, expect, it, vi } from "vitest";
import { GITHUB_TOKEN, mergeGroup, mockGithub } from "../support/github.ts";
import { cairn, SECRETS, startServer } from "../support/node.ts";
import { hashOf } from "../support/pull-events.ts";
import { startRuntime } from "../support/runtime.ts";
import { webhookClient } from "../support/webhooks.ts";
import { listen } from "../support/witness.ts";

const [A, GROUP] = ["a", "c"].map(hashOf);

async function openTask({ admin, url }) {
  await admin.put("/projects/p", { gates: ["approval"], repositories: ["acme/shop"] });
  await admin.task("t", { project_id: "p", status: "VERIFY" });
  await admin.patch("/tasks/t", { commit: A });
  return webhookClient(fetch, url, SECRETS);
}

// Shorter than the 15 seconds for which a hung post lasts.
const soon = (check) => vi.waitFor(check, 12_000);

describe.concurrent("GitHub", () => {
  it("gets statuses from cairn serve while the notices' receiver hangs", async () => {
    const github = mockGithub();
    const api = await listen((body, { url, headers }) => github.answer(url, new Headers(headers), body));
    const receiver = vi.fn();
    const env = { CAIRN_GITHUB_TOKEN: GITHUB_TOKEN, CAIRN_GITHUB_API_URL: `${api}/api/v3` };
    const server = await startServer({ env: { ...env, CAIRN_NOTIFY_URL: await listen(receiver) } });
    const forge = await openTask(server);
    await soon(() => expect(receiver).toHaveBeenCalled());
    await forge.pull();
    await server.admin.post("/tasks/t/approval", { commit: A });
    const green = { repository: "acme/shop", commit: A, state: "success", target_url: `${server.url}/ui/tasks/t` };
    await soon(() => expect(github.statuses.at(-1)).toMatchObject(green));
  });

  it("holds up no notice when it hangs", async () => {
    const [api, receiver] = [vi.fn(), vi.fn(() => ({ status: 200 }))];
    const env = { CAIRN_GITHUB_TOKEN: GITHUB_TOKEN, CAIRN_GITHUB_API_URL: await listen(api) };
    const server = await startRuntime({ env: { ...env, CAIRN_NOTIFY_URL: await listen(receiver) } });
    await (await openTask(server)).pull();
    await soon(() => expect(api).toHaveBeenCalled());
    await server.admin.post("/tasks/t/comments", { text: "Which?", question: true });
    await soon(() => expect(receiver.mock.lastCall[0]).toContain("answer_needed"));
  });

  it("has its merge groups judged by cairn ci gate, with no token for GitHub", async () => {
    const server = await startRuntime();
    const { admin } = server;
    const forge = await openTask(server);
    const gate = async (code, words) =>
      expect(await cairn(["ci", "gate", "--project", "p", "--commit", GROUP], server)).toMatchObject({
        code,
        stdout: expect.stringMatching(words),
      });
    await forge.github("merge_group", mergeGroup(GROUP, 1));
    await gate(1, /no event of its pull request/);
    await forge.pull();
    await gate(1, /pull request #1.*approval:/s);
    await admin.post("/tasks/t/approval", { commit: A });
    await admin.task("u");
    await admin.patch("/tasks/u", { commit: A });
    await gate(0, /Commit a{12} passes.*shared by 2 tasks/s);
    await admin.put("/projects/q", { gates: ["reflection"], repositories: ["acme/shop"] });
    await gate(1, /reflection:/);
  });
});
