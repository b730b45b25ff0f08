// The way to the company's provider and back.

import { Hono } from "hono";
import { type Attempt, beginSignIn, finishSignIn } from "../../../core/access/oidc/sign-in.ts";
import { type Invitation, identifyVouched } from "../../../core/access/people.ts";
import { Failure } from "../../../core/model/failure.ts";
import { openValue, signValue } from "../../../core/platform/keys.ts";
import { workspaceOf } from "../../../core/platform/workspace.ts";
import { type AppContext, type AppEnv, originOf } from "../../context.ts";
import { noteFailure } from "../../problem.ts";
import { dropCookie, keepCookie, sentCookie, signInAs } from "./cookie.ts";
import { destinationOf, signInPage } from "./page.tsx";

const ATTEMPT_SECONDS = 15 * 60;

interface Errand {
  next?: string;
  invitation?: Invitation;
}

type Pending = Attempt & Errand & { expires: number };

/** One for each attempt, so that two tabs do not spoil each other's. */
const cookieFor = (state: string): string => `cairn-attempt-${state.replace(/\W/g, "").slice(0, 8)}`;

export async function sendToProvider(c: AppContext, errand: Errand): Promise<Response> {
  const workspace = workspaceOf(c.env);
  const { url, attempt } = await beginSignIn(workspace, `${originOf(c)}/ui/sign-in/callback`);
  const pending: Pending = { ...attempt, ...errand, expires: Date.now() + ATTEMPT_SECONDS * 1000 };
  keepCookie(c, cookieFor(attempt.state), await signValue(await workspace.keys(), "sign-in", pending), ATTEMPT_SECONDS);
  return c.redirect(url, 303);
}

async function takePending(c: AppContext): Promise<Pending> {
  const state = c.req.query("state") ?? "";
  const pending = await openValue<Pending>(
    await workspaceOf(c.env).keys(),
    "sign-in",
    sentCookie(c, cookieFor(state)) ?? "",
  );
  if (pending?.state !== state || pending.expires <= Date.now()) {
    throw new Failure(
      "ERR_UNAUTHORIZED",
      `The provider's answer has a wrong state: this browser began no such sign-in at ${originOf(c)} in the last ${ATTEMPT_SECONDS / 60} minutes. Start again.`,
    );
  }
  dropCookie(c, cookieFor(state));
  return pending;
}

export const providerSignIn = new Hono<AppEnv>()
  .get("/provider", (c) => sendToProvider(c, { next: destinationOf(c.req.query("next")) }))
  .get("/callback", async (c) => {
    const [workspace, pending] = [workspaceOf(c.env), await takePending(c)];
    const vouched = await finishSignIn(workspace, new URL(c.req.url), pending);
    await signInAs(c, await identifyVouched(workspace, vouched, pending.invitation));
    return c.redirect(destinationOf(pending.next), 303);
  })
  .onError((error, c) => signInPage(c, noteFailure(error, c)));
