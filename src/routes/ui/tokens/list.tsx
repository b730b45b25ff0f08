// People with their agents, jobs, and other tokens.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { endOf } from "../../../core/access/accounts.ts";
import { tokenList } from "../../../core/access/operations.ts";
import { invoke } from "../../../core/operation/operation.ts";
import type { TokenInfo } from "../../../schema/access.ts";
import type { Problem } from "../../../schema/log.ts";
import { type AppContext, callerOf } from "../../context.ts";
import { Causes, Marks } from "../findings.tsx";
import { NameList } from "../forms.tsx";
import { tokenHref } from "../links.ts";
import { Badge, Time } from "../parts.tsx";
import { powersOf } from "../powers.ts";

function mayRevoke(c: AppContext, { owner }: TokenInfo): boolean {
  return powersOf(c).managesTokens || owner === c.get("principal").actor;
}

/** Rotating your own ends your sign-in, so a double click would lose the only answer that lets you back in. */
function mayRotate(c: AppContext, token: TokenInfo): boolean {
  return mayRevoke(c, token) && token.holder !== "job" && token.name !== c.get("principal").actor;
}

/** All of them for an admin. Anyone else gets themselves and what they own. */
export async function shownTokens(c: AppContext): Promise<TokenInfo[]> {
  const { tokens } = await invoke(tokenList, callerOf(c), {});
  return tokens.filter((token) => mayRevoke(c, token) || token.name === c.get("principal").actor);
}

function WayIn({ token: { invite_expires_at, issuer } }: { token: TokenInfo }): JSX.Element {
  if (!invite_expires_at) return <div>{issuer ? `Signs in at ${issuer}` : "Has a secret"}</div>;
  return (
    <div>
      {Date.parse(invite_expires_at) > Date.now() ? "Invited until" : "The invitation lapsed at"}{" "}
      <Time at={invite_expires_at} />
    </div>
  );
}

function Details({ token }: { token: TokenInfo }): JSX.Element {
  const { holder, owner, identity, projects, created_by, created_at, renewed_at, expires_at, revoked_at } = token;
  const dates = {
    [holder === "person" && !token.invite_expires_at ? "joined" : "rotated"]: renewed_at,
    until: !revoked_at && expires_at,
    revoked: revoked_at,
  };
  return (
    <div class="muted small">
      {holder === "person" && !endOf(token) && <WayIn token={token} />}
      {identity && (
        <div>
          A JWT of {identity.issuer} with
          {Object.entries(identity.claims ?? {}).map(([name, value]) => (
            <>
              {" "}
              <code>{`${name}=${value}`}</code>
            </>
          ))}
        </div>
      )}
      <div>
        {projects ? (
          <>
            Only in <NameList names={projects} />
          </>
        ) : (
          "All projects. "
        )}
        {owner && `Owned by ${owner}. `}
        Made {created_by && `by ${created_by} `}
        <Time at={created_at} />
        {Object.entries(dates).map(
          ([event, at]) =>
            at && (
              <>
                , {event} <Time at={at} />
              </>
            ),
        )}
      </div>
    </div>
  );
}

interface ListProps {
  c: AppContext;
  tokens: TokenInfo[];
  problems: Map<string, Problem[]>;
}

function Row(props: { c: AppContext; token: TokenInfo; problems?: Problem[]; children: Child }): JSX.Element {
  const { c, token, problems = [], children } = props;
  const { name, role, revoked_at } = token;
  const hasEnded = endOf(token) !== undefined;
  return (
    <li>
      <div class="row">
        <div class="grow">
          <strong>{name}</strong> <Badge>{role}</Badge>{" "}
          {name === c.get("principal").actor && <Badge tone="info">you</Badge>}
          {hasEnded && <Badge tone="warn">{revoked_at ? "revoked" : "expired"}</Badge>}
          <Marks problems={problems} />
          <Details token={token} />
          <Causes problems={problems} />
        </div>
        {!hasEnded && mayRevoke(c, token) && (
          <div class="row">
            {mayRotate(c, token) && (
              <a href={tokenHref(name, "rotate")} aria-label={`Rotate ${name}`}>
                Rotate
              </a>
            )}
            <a href={tokenHref(name, "revoke")} aria-label={`Revoke ${name}`}>
              Revoke
            </a>
          </div>
        )}
      </div>
      {children}
    </li>
  );
}

export function TokenLists({ c, tokens, problems }: ListProps): JSX.Element {
  const people = tokens.filter(({ holder }) => holder === "person");
  const names = new Set(people.map(({ name }) => name));
  // A damaged row may name any holder or owner, and must still be listed.
  const placeOf = ({ holder, owner = "" }: TokenInfo): string =>
    holder === "person" ? "People" : holder === "job" ? "Jobs" : names.has(owner) ? `of ${owner}` : "Other tokens";
  const places = Map.groupBy(tokens.toReversed(), placeOf);
  const rowsIn = (place: string): JSX.Element[] =>
    (places.get(place) ?? []).map((token) => (
      <Row c={c} token={token} problems={problems.get(token.name)}>
        {place === "People" && <ul class="listing owned">{rowsIn(`of ${token.name}`)}</ul>}
      </Row>
    ));
  return (
    <>
      {["People", "Jobs", "Other tokens"]
        .filter((title) => places.has(title))
        .map((title) => (
          <section class="panel" aria-label={title}>
            <h2>{title}</h2>
            <ul class="listing">{rowsIn(title)}</ul>
          </section>
        ))}
    </>
  );
}
