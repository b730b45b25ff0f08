import { Hono } from "hono";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { tokenCreate, tokenList, tokenRevoke } from "../../core/access/operations.ts";
import type { Failure } from "../../core/model/failure.ts";
import { requireRole } from "../../core/model/roles.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageTokenProblems } from "../../core/pages/operations.ts";
import { mac } from "../../core/platform/keys.ts";
import type { TokenInfo } from "../../schema/access.ts";
import type { Problem } from "../../schema/log.ts";
import type { Role } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { Causes, Marks } from "./findings.tsx";
import { Choice, Field, linesOf, onceOnly, PostForm, textIn } from "./forms.tsx";
import { page } from "./layout.tsx";
import { Badge, Copyable, Empty, Notice, Time } from "./parts.tsx";
import { Refusal, refusalOf } from "./refusal.tsx";

const ROLE_NAMES: Record<Role, string> = {
  auditor: "auditor: reads",
  agent: "agent: also works on tasks",
  lead: "lead: also approves and overrides",
  admin: "admin: also manages tokens",
};

function TokenRow({ c, token, problems = [] }: { c: AppContext; token: TokenInfo; problems?: Problem[] }): JSX.Element {
  const { name, role, expires_at, revoked_at, projects } = token;
  const ended = revoked_at ? "revoked" : expires_at && Date.parse(expires_at) <= Date.now() && "expired";
  return (
    <li class="row">
      <div class="grow">
        <strong>{name}</strong> <Badge>{role}</Badge> {ended && <Badge tone="warn">{ended}</Badge>}
        <Marks problems={problems} />
        <div class="muted small">
          {projects ? `Only in ${projects.join(", ")}` : "All projects"}
          {!ended && expires_at && (
            <>
              , until <Time at={expires_at} />
            </>
          )}
        </div>
        <Causes problems={problems} />
      </div>
      {!ended && (
        <details>
          <summary aria-label={`Revoke ${name}`}>Revoke</summary>
          <PostForm c={c} action={`/ui/tokens/${encodeURIComponent(name)}/revoke`}>
            <button type="submit" class="danger">
              Yes, revoke {name}
            </button>
          </PostForm>
        </details>
      )}
    </li>
  );
}

/** `sent` is a refused form, whose choices are kept so that the next try grants no more than was meant. */
function NewToken({ c, sent = new URLSearchParams() }: { c: AppContext; sent?: URLSearchParams }): JSX.Element {
  return (
    <PostForm c={c} action="/ui/tokens" layout="stack">
      <div class="pairs">
        <Field
          label="Name"
          name="name"
          value={textIn(sent, "name")}
          required
          placeholder="build-agent"
          hint="Letters, digits, '.', '_' and '-', with no spaces. It can never be used again."
        />
        <Choice
          label="Role"
          name="role"
          options={ROLE_NAMES}
          value={sent.get("role") ?? "agent"}
          hint="Give the least that does the job."
        />
        <Field
          label="Projects"
          name="projects"
          value={textIn(sent, "projects")}
          rows={2}
          hint="One on each line, or none for all. An admin always has all."
        />
        <Field
          label="Last day"
          name="last_day"
          type="date"
          value={textIn(sent, "last_day")}
          hint="In UTC, today or later. Without one it never expires."
        />
      </div>
      <div>
        <button type="submit" class="primary">
          Create token
        </button>
      </div>
    </PostForm>
  );
}

async function tokensPage(
  c: AppContext,
  { notice, failure }: { notice?: Child; failure?: Failure } = {},
): Promise<Response> {
  const { tokens } = await invoke(tokenList, callerOf(c), {});
  const problems = await invoke(pageTokenProblems, callerOf(c), { names: tokens.map(({ name }) => name) });
  return page(
    c,
    <div class="reading stack">
      <h1>Tokens</h1>
      {notice}
      <Refusal failure={failure} />
      <section class="panel">
        <h2>New token</h2>
        <NewToken c={c} sent={failure && c.get("form")} />
      </section>
      {tokens.length === 0 ? (
        <Empty title="No tokens yet">
          Give each agent and person their own: all that they do is recorded under its name.
        </Empty>
      ) : (
        <ul class="panel listing">
          {tokens.toReversed().map((token) => (
            <TokenRow c={c} token={token} problems={problems.get(token.name)} />
          ))}
        </ul>
      )}
    </div>,
    { title: "Tokens", section: "Tokens", status: failure?.status },
  );
}

async function createToken(c: AppContext): Promise<Child> {
  const [form, caller, once] = [c.get("form"), callerOf(c), await onceOnly(c)];
  const projects = linesOf(textIn(form, "projects"));
  // A double click shows only its second answer, so both requests must come to the same secret.
  const secretSeed =
    once.idempotency_key && (await mac(await caller.workspace.keys(), "form", `secret ${once.idempotency_key}`));
  const { name, token } = await invoke(
    tokenCreate,
    { ...caller, secretSeed },
    {
      name: form.get("name")?.trim(),
      role: form.get("role"),
      expires_at: form.get("last_day") ? `${form.get("last_day")}T23:59:59.999Z` : undefined,
      ...(projects.length > 0 && { projects }),
      ...once,
    },
  );
  return (
    <Notice tone="good">
      <p>Copy the token for {name} now. Cairn does not keep it.</p>
      <Copyable>{token}</Copyable>
    </Notice>
  );
}

export const tokens = new Hono<AppEnv>()
  .use((c, next) => {
    requireRole(c.get("principal"), "admin", "Managing tokens");
    return next();
  })
  .get("/", (c) => tokensPage(c))
  .post("/", async (c) => {
    let notice: Child;
    const failure = await refusalOf(c, async () => {
      notice = await createToken(c);
    });
    return tokensPage(c, { notice, failure });
  })
  .post("/:name/revoke", async (c) => {
    await invoke(tokenRevoke, callerOf(c), { name: c.req.param("name") });
    return c.redirect("/ui/tokens", 303);
  });
