import type { ConsentDescription } from "@cloudflare/workers-oauth-provider";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { GRANTABLE_ROLES } from "../oauth-server.ts";
import { TokenField } from "./forms.tsx";

const POWERS = {
  auditor: "reads everything in this workspace",
  agent: "also writes tasks, thoughts and sessions",
  lead: "also overrides claims and removes gates",
};

interface Props {
  client: ConsentDescription;
  handle: string;
  role: string;
  refusal?: string;
  /** Who is signed in, and so need paste nothing. */
  actor?: string;
  /** The way to the provider, if there is one. */
  signIn: Child;
}

export function ConsentPage({ client, handle, role, refusal, actor, signIn }: Props): JSX.Element {
  return (
    <form method="post" class="panel narrow stack">
      <h1>
        Connect <bdi>{client.clientName}</bdi>?
      </h1>
      <p>
        {client.clientDomain ? (
          <>
            It is published by <strong>{client.clientDomain}</strong>.
          </>
        ) : (
          "It chose that name itself."
        )}{" "}
        Access will be sent to <strong>{client.redirectHost}</strong>.
      </p>
      {client.redirectIsLoopback && (
        <p class="notice warn">That is a program on your own computer. Go on only if you just started this from it.</p>
      )}
      {refusal && (
        <p class="notice bad" role="alert">
          {refusal}
        </p>
      )}
      <fieldset>
        <legend>Its role</legend>
        {GRANTABLE_ROLES.map((option) => (
          <label class="choice">
            <input type="radio" name="role" value={option} checked={option === role} />
            <span>
              <strong>{option}</strong> {POWERS[option]}
            </span>
          </label>
        ))}
      </fieldset>
      <p class="muted">
        The client acts under your name, never above your role, and only for as long as you have access. It gets no
        secret of yours. You can disconnect it at any time with <code>cairn grant revoke</code>.
      </p>
      {actor ? (
        <>
          <p>
            It will act as <strong>{actor}</strong>, since you are signed in.
          </p>
          <input type="hidden" name="actor" value={actor} />
          <details>
            <summary>Use a token instead</summary>
            <TokenField isFirst={false} isRequired={false} />
          </details>
        </>
      ) : (
        <>
          {signIn}
          <TokenField />
        </>
      )}
      <input type="hidden" name="handle" value={handle} />
      <div class="row">
        <button type="submit" name="decision" value="approve" class="primary">
          Allow
        </button>
        <button type="submit" name="decision" value="deny" formnovalidate>
          Deny
        </button>
      </div>
    </form>
  );
}

export function Connected(): JSX.Element {
  return (
    <section class="panel narrow">
      <h1>Connected</h1>
      <p role="status">The client has its access. You can close this page.</p>
      <a href="/ui/connections">See your connections</a>
    </section>
  );
}
