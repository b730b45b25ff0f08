// The form that makes a token, invites a person or lets in a job, and the reading of what it sends.

import type { JSX } from "hono/jsx/jsx-runtime";
import { type Failure, invalidField, quote } from "../../../core/model/failure.ts";
import { hasRole } from "../../../core/model/roles.ts";
import type { Role } from "../../../schema/vocabulary.ts";
import type { AppContext } from "../../context.ts";
import { asOptions, Choice, Field, linesOf, PostForm, textIn } from "../forms.tsx";
import { queryValue, withQuery } from "../links.ts";
import { NewNames } from "../new-names.tsx";
import { powersOf } from "../powers.ts";

const ROLE_NAMES: Record<Role, string> = {
  auditor: "auditor: reads",
  agent: "agent: also works on tasks",
  lead: "lead: also approves and overrides",
  admin: "admin: also manages tokens",
};

const KINDS = {
  token: { tab: "New token", button: "Create token", example: "build-agent", role: "agent" },
  person: { tab: "Invite a person", button: "Create invitation", example: "first.last", role: "lead" },
  job: { tab: "Let in a job", button: "Let the job in", example: "nightly-ci", role: "agent" },
};

type Kind = keyof typeof KINDS;

function kindOf(c: AppContext): Kind {
  const asked = queryValue(c, "new") ?? "";
  return powersOf(c).managesTokens && Object.hasOwn(KINDS, asked) ? (asked as Kind) : "token";
}

function rolesFor(c: AppContext, kind: Kind): Record<string, string> {
  const highest = powersOf(c).managesTokens && kind !== "job" ? "admin" : "agent";
  const isOffered = (role: Role): boolean => hasRole({ role: highest }, role) && hasRole(c.get("principal"), role);
  return Object.fromEntries(Object.entries(ROLE_NAMES).filter(([role]) => isOffered(role as Role)));
}

function Tabs({ current }: { current: Kind }): JSX.Element {
  return (
    <nav class="tabs" aria-label="What to add">
      {Object.entries(KINDS).map(([kind, { tab }]) => (
        <a href={withQuery("/ui/tokens", { new: kind })} aria-current={kind === current ? "page" : undefined}>
          {tab}
        </a>
      ))}
    </nav>
  );
}

function JobFields({ sent }: { sent: URLSearchParams }): JSX.Element {
  return (
    <>
      <Field
        label="Issuer"
        name="issuer"
        value={textIn(sent, "issuer")}
        required
        placeholder="https://token.actions.githubusercontent.com"
        hint="The address that its JWTs have as iss."
      />
      <Field
        label="Claims"
        name="claims"
        value={textIn(sent, "claims")}
        required
        rows={3}
        placeholder="repository_id=123456"
        hint="One name=value on each line. A JWT must have them all. For GitHub or GitLab, include the id of a repository, project or owner."
      />
    </>
  );
}

interface NewTokenProps {
  c: AppContext;
  /** The names of those who can own a token. */
  people: string[];
  projects: string[];
  /** Why the form was refused. Its choices are kept, so that the next try grants no more than was meant. */
  failure?: Failure;
}

export function NewToken({ c, people, projects, failure }: NewTokenProps): JSX.Element {
  const sent = failure ? c.get("form") : new URLSearchParams();
  const [kind, { managesTokens }, { actor, isPerson }] = [kindOf(c), powersOf(c), c.get("principal")];
  const [{ tab, button, example, role }, roles] = [KINDS[kind], rolesFor(c, kind)];
  return (
    <section class="panel stack">
      {managesTokens ? <Tabs current={kind} /> : <h2>{tab}</h2>}
      <PostForm c={c} action={withQuery("/ui/tokens", { new: kind })} layout="stack">
        <div class="pairs">
          <Field
            label="Name"
            name="name"
            value={textIn(sent, "name")}
            required
            placeholder={example}
            hint="Letters, digits, '.', '_' and '-', with no spaces. It can never be used again."
          />
          <Choice
            label="Role"
            name="role"
            options={roles}
            value={sent.get("role") ?? (role in roles ? role : "auditor")}
            hint="Give the least that does the job."
          />
          {kind === "job" && <JobFields sent={sent} />}
          <Field
            label="Projects"
            name="projects"
            value={textIn(sent, "projects")}
            offers={projects}
            rows={2}
            hint={`One on each line, or none for all${managesTokens ? "" : " of yours"}.${"admin" in roles ? " An admin always has all." : ""}`}
          />
          <Field
            label="Last day"
            name="last_day"
            type="date"
            value={textIn(sent, "last_day")}
            hint={`In UTC, today or later. Without one it ${kind === "token" ? "lasts as long as its owner, or for good" : "never expires"}.`}
          />
          {managesTokens && kind === "token" && people.length > 0 && (
            <Choice
              label="Owner"
              name="owner"
              options={asOptions(people)}
              none="Nobody"
              value={sent.get("owner") ?? (isPerson ? actor : "")}
              hint="For an agent or an auditor. It stays within its owner's projects, and ends when they do."
            />
          )}
        </div>
        <NewNames c={c} failure={failure} />
        <div>
          <button type="submit" class="primary">
            {button}
          </button>
        </div>
      </PostForm>
    </section>
  );
}

function claimsIn(text: string): Record<string, string> {
  const claims = new Map<string, string>();
  for (const line of linesOf(text)) {
    const [before = "", ...after] = line.split("=");
    const [name, value] = [before.trim(), after.join("=").trim()];
    if (!name || !value) throw invalidField("claims", `${quote(line)} is not name=value`);
    if (claims.has(name)) throw invalidField("claims", `${quote(name)} is given twice`);
    claims.set(name, value);
  }
  return Object.fromEntries(claims);
}

/** The input of `token_create`. */
export function wantedToken(c: AppContext): object {
  const [form, kind] = [c.get("form"), kindOf(c)];
  const projects = linesOf(textIn(form, "projects"));
  return {
    name: form.get("name")?.trim(),
    role: form.get("role"),
    expires_at: form.get("last_day") ? `${form.get("last_day")}T23:59:59.999Z` : undefined,
    ...(projects.length > 0 && { projects }),
    ...(form.has("owner") && { owner: form.get("owner") || null }),
    ...(kind === "person" && { invite: true }),
    ...(kind === "job" && { identity: { issuer: form.get("issuer"), claims: claimsIn(textIn(form, "claims")) } }),
  };
}
