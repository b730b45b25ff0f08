// Each route checks the sender over the raw bytes first, parses second, and answers only after the commit.

import { Hono, type MiddlewareHandler } from "hono";
import { ciStore } from "../../core/ci/operations.ts";
import { GITHUB_EVENTS, readCiReport, readGitlabEvent } from "../../core/ci/providers.ts";
import type { CiReport } from "../../core/ci/results.ts";
import { Failure } from "../../core/model/failure.ts";
import { ciActor } from "../../core/model/kinds/ci.ts";
import { forgeActor } from "../../core/model/kinds/pulls.ts";
import { systemPrincipal } from "../../core/model/roles.ts";
import { invoke } from "../../core/operation/operation.ts";
import { workspaceOf } from "../../core/platform/workspace.ts";
import { storeMergeGroup } from "../../core/pulls/merge-groups.ts";
import { pullStore } from "../../core/pulls/operations.ts";
import { GITHUB_PULL_EVENTS, type PullReport, readGitlabPull } from "../../core/pulls/providers.ts";
import { waitsEnd } from "../../core/tasks/operations/claims.ts";
import { declaredLength } from "../body.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { unwrapForm } from "./github-form.ts";
import { Payload } from "./payload.ts";
import { fromGithub, fromGitlab, type Receiver, signedWith } from "./senders.ts";

/** Senders hang up after about 10 seconds, which would cancel the request, and GitHub never sends it again. */
const outliveSender: MiddlewareHandler<AppEnv> = (c, next) => {
  const handled = next();
  c.executionCtx.waitUntil(handled);
  return handled;
};

async function receive(c: AppContext, receiver: Receiver, { mayBeForm = false } = {}): Promise<Payload> {
  const payload = new Payload(declaredLength(c.req.raw));
  const take = (json: Uint8Array): void => payload.add(json);
  await receiver(c, mayBeForm ? unwrapForm(take) : take);
  return payload;
}

async function accept(c: AppContext, report: CiReport | undefined): Promise<Response> {
  if (!report) return c.json({ status: "ignored", reason: "Cairn does not use this event." });
  c.set("principal", systemPrincipal(ciActor(report.source)));
  const { stored } = await invoke(ciStore, callerOf(c), report);
  await invoke(waitsEnd, callerOf(c), { commits: [report.commit] });
  return c.json({ status: stored ? "stored" : "duplicate", commit: report.commit, name: report.name });
}

async function acceptPull(c: AppContext, report: PullReport): Promise<Response> {
  const { source, repository, number } = report.event;
  c.set("principal", systemPrincipal(forgeActor(source)));
  const { status, heads } = await invoke(pullStore, callerOf(c), report);
  await invoke(waitsEnd, callerOf(c), { commits: heads });
  return c.json({ status, repository, number });
}

export const webhooks = new Hono<AppEnv>()
  .use(outliveSender)
  .post("/github", async (c) => {
    const payload = await receive(c, fromGithub, { mayBeForm: true });
    const event = c.req.header("X-GitHub-Event") ?? "";
    if (event === "merge_group")
      return c.json({ status: "stored", ...(await storeMergeGroup(workspaceOf(c.env), payload.parse())) });
    const pull = GITHUB_PULL_EVENTS.get(event)?.(payload.parse());
    return pull ? acceptPull(c, pull) : accept(c, await GITHUB_EVENTS.get(event)?.(payload.parse()));
  })
  .post("/gitlab", async (c) => {
    const payload = await receive(c, fromGitlab);
    try {
      const event = payload.parse();
      const pull = readGitlabPull(event);
      return await (pull ? acceptPull(c, pull) : accept(c, await readGitlabEvent(event)));
    } catch (error) {
      // GitLab pauses a hook after four failures, 4xx included. The reason still shows in its delivery log.
      if (!(error instanceof Failure && error.status < 500)) throw error;
      return c.json({ status: "ignored", reason: error.message });
    }
  })
  .post("/ci", async (c) => {
    const payload = await receive(c, signedWith("CAIRN_WEBHOOK_SECRET"));
    return accept(c, await readCiReport(payload.parse()));
  });
