// Opening an invitation's link changes nothing. Its button does.

import { Hono } from "hono";
import { acceptWithSecret, type Invitation, readInvitation } from "../../../core/access/people.ts";
import { workspaceOf } from "../../../core/platform/workspace.ts";
import { randomHex } from "../../../core/proof/hash.ts";
import { readForm } from "../../body.ts";
import type { AppContext, AppEnv } from "../../context.ts";
import { noteFailure } from "../../problem.ts";
import { page } from "../layout.tsx";
import { queryValue } from "../links.ts";
import { Copyable } from "../parts.tsx";
import { signInAs } from "./cookie.ts";
import { providerHost, signInPage } from "./page.tsx";
import { sendToProvider } from "./provider.ts";

function invitationOf(c: AppContext): Invitation {
  return { name: queryValue(c, "name") ?? "", code: queryValue(c, "code") ?? "" };
}

export const invitation = new Hono<AppEnv>()
  .get("/", async (c) => {
    const { name, role, projects, made } = await readInvitation(workspaceOf(c.env), invitationOf(c));
    const host = providerHost(c);
    return page(
      c,
      <form method="post" class="panel narrow stack">
        <h1>Join as {name}</h1>
        <p>
          {made.actor} invited you with the {role} role{projects && `, in ${projects.join(", ")}`}. All that you do here
          is recorded under that name.
        </p>
        <p class="muted">
          {host ? `You sign in at ${host}, now and from then on.` : "The next page shows your secret, once."} This link
          works only once.
        </p>
        <input type="hidden" name="nonce" value={randomHex(16)} />
        <button type="submit" class="primary">
          Accept the invitation
        </button>
      </form>,
      { title: "Invitation", redirectsAway: true },
    );
  })
  .post("/", async (c) => {
    const [workspace, sent, form] = [workspaceOf(c.env), invitationOf(c), await readForm(c)];
    if (workspace.settings.signInProvider()) {
      await readInvitation(workspace, sent);
      return sendToProvider(c, { invitation: sent });
    }
    const { identity, token } = await acceptWithSecret(workspace, sent, form.get("nonce") || randomHex(16));
    await signInAs(c, identity);
    return page(
      c,
      <section class="panel narrow stack">
        <h1>Welcome, {identity.actor}</h1>
        <p>You sign in with this secret. Put it in your password manager now, since Cairn does not keep it.</p>
        <Copyable>{token}</Copyable>
        <a class="button primary" href="/ui">
          Open the inbox
        </a>
      </section>,
      { title: "Welcome" },
    );
  })
  .onError((error, c) => signInPage(c, noteFailure(error, c)));
