// Rotating and revoking. Each says first what will end, and a revoked token's page says which claims run on.

import { Hono } from "hono";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { endOf } from "../../../core/access/accounts.ts";
import { tokenRevoke, tokenRotate } from "../../../core/access/operations.ts";
import { pageTokenReach, type Reach } from "../../../core/access/reach.ts";
import { counted } from "../../../core/model/counted.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { taskRelease } from "../../../core/tasks/operations/claims.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { onceOnly, PostForm } from "../forms.tsx";
import { page } from "../layout.tsx";
import { taskHref, tokenHref } from "../links.ts";
import { powersOf } from "../powers.ts";
import { listed } from "../words.ts";
import { tokensPage } from "./page.tsx";
import { Issued, seededCaller } from "./secret.tsx";

interface Props {
  c: AppContext;
  reach: Reach;
}

const nameOf = (c: AppContext): string => c.req.param("name") as string;
const reachOf = (c: AppContext): Promise<Reach> => invoke(pageTokenReach, callerOf(c), { name: nameOf(c) });

function panel(c: AppContext, title: string, content: Child): Response | Promise<Response> {
  return page(
    c,
    <section class="panel form-page stack">
      <h1>{title}</h1>
      {content}
      <a href="/ui/tokens">Back to the tokens</a>
    </section>,
    { title, section: "Tokens" },
  );
}

function wayIn({ holder, invite_expires_at, issuer }: Reach["token"]): string {
  if (holder === "job") return "access for its JWTs";
  return invite_expires_at ? "the invitation" : issuer ? `signing in at ${issuer}` : "the secret";
}

function Confirmation({ c, reach, action }: Props & { action: "rotate" | "revoke" }): JSX.Element {
  const { name, holder } = reach.token;
  const isRotation = action === "rotate";
  const owned = reach.owned.filter((token) => !endOf(token)).map((token) => token.name);
  const grants = reach.grants.filter(({ actor }) => !isRotation || actor === name);
  const signIns = grants.filter(({ kind }) => kind === "browser");
  const clients = grants.flatMap(({ kind, client_name }) => (kind === "oauth" ? (client_name ?? "a client") : []));
  const ends = [
    wayIn(reach.token),
    !isRotation && owned.length > 0 && `${counted(owned.length, "token")} of theirs: ${listed(owned)}`,
    signIns.length > 0 && counted(signIns.length, "sign-in"),
    clients.length > 0 && `${counted(clients.length, "connected client")}: ${listed([...new Set(clients)])}`,
  ];
  return (
    <>
      <p>Within 5 seconds, this ends:</p>
      <ul class="bullets">{ends.map((end) => end && <li>{end}</li>)}</ul>
      <p>
        {isRotation
          ? `The next page shows a new ${holder === "person" ? "invitation" : "secret"} for ${name}, once.`
          : "It cannot be undone, and the name can never be used again."}
        {isRotation && owned.length > 0 && " The tokens that they own go on working."}
        {name === c.get("principal").actor && <strong> This is you, so you will be signed out.</strong>}
      </p>
      <PostForm c={c} action={tokenHref(name, action)}>
        <button type="submit" class="danger">
          Yes, {action} {name}
        </button>
      </PostForm>
    </>
  );
}

function Aftermath({ c, reach: { token, owned, held } }: Props): JSX.Element {
  return (
    <>
      {owned.length > 0 && <p>The tokens that they owned have ended too: {listed(owned.map(({ name }) => name))}.</p>}
      <p role="status">
        {held.length === 0
          ? "No claim is still held."
          : `These claims run on until they lapse or ${powersOf(c).leads ? "you release" : "a lead releases"} them.`}
      </p>
      <ul class="bullets">
        {held.map(({ id, actor }) => (
          <li>
            <a href={taskHref(id)}>{id}</a>, held by {actor}
          </li>
        ))}
      </ul>
      {held.length > 0 && powersOf(c).leads && (
        <PostForm c={c} action={tokenHref(token.name, "release")}>
          <button type="submit" class="primary">
            Release {counted(held.length, "claim")}
          </button>
        </PostForm>
      )}
    </>
  );
}

async function endingPage(c: AppContext, action: "rotate" | "revoke"): Promise<Response> {
  const reach = await reachOf(c);
  const { name, revoked_at } = reach.token;
  if (revoked_at) return panel(c, `${name} is revoked`, <Aftermath c={c} reach={reach} />);
  const title = `${action === "rotate" ? "Rotate" : "Revoke"} ${name}?`;
  return panel(c, title, <Confirmation c={c} reach={reach} action={action} />);
}

/** The claims are read afresh, so one that another agent has taken since the page was opened stays. */
async function releaseClaims(c: AppContext): Promise<void> {
  const { token, held } = await reachOf(c);
  for (const { id, revision } of token.revoked_at ? held : [])
    await invoke(taskRelease, callerOf(c), { id, force: true, if_revision: revision, ...(await onceOnly(c, id)) });
}

const toAftermath = (c: AppContext): Response => c.redirect(tokenHref(nameOf(c), "revoke"), 303);

export const ending = new Hono<AppEnv>()
  .get("/:name/rotate", (c) => endingPage(c, "rotate"))
  .post("/:name/rotate", async (c) => {
    const issued = await invoke(tokenRotate, await seededCaller(c), { name: nameOf(c), ...(await onceOnly(c)) });
    return tokensPage(c, { notice: <Issued issued={issued} /> });
  })
  .get("/:name/revoke", (c) => endingPage(c, "revoke"))
  .post("/:name/revoke", async (c) => {
    await invoke(tokenRevoke, callerOf(c), { name: nameOf(c) });
    return toAftermath(c);
  })
  .get("/:name/release", toAftermath)
  .post("/:name/release", async (c) => {
    await releaseClaims(c);
    return toAftermath(c);
  });
