import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { grantList, grantRevoke } from "../../core/access/grant-operations.ts";
import { invoke } from "../../core/operation/operation.ts";
import type { GrantInfo } from "../../schema/grants.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { PostForm } from "./forms.tsx";
import { page } from "./layout.tsx";
import { queryValue, withQuery } from "./links.ts";
import { Badge, Pager, Time } from "./parts.tsx";
import { powersOf } from "./powers.ts";

const KINDS = [
  {
    kind: "oauth",
    title: "Connected clients",
    none: "No client has been allowed in. One that sends a token itself is not listed here.",
  },
  { kind: "browser", title: "Sign-ins", none: "No sign-in is on this page." },
];

function Row({ c, grant }: { c: AppContext; grant: GrantInfo }): JSX.Element {
  const { id, kind, client_name, redirect_host, actor, role, created_at, expires_at, current } = grant;
  const isClient = kind === "oauth";
  return (
    <li class="row">
      <div class="grow">
        <strong>
          <bdi>{isClient ? (client_name ?? "A client") : actor}</bdi>
        </strong>{" "}
        <span class="id">{id.slice(0, 6)}</span> <Badge>{role}</Badge>{" "}
        {current && <Badge tone="info">this browser</Badge>}
        <div class="muted small">
          {isClient && (
            <>
              Acts as {actor}
              {redirect_host && `, from ${redirect_host}`}.{" "}
            </>
          )}
          Since <Time at={created_at} hasSeconds />. Ends <Time at={expires_at} />
          {isClient && ", unless it refreshes and its token lasts longer"}.
        </div>
      </div>
      <PostForm c={c} action={current ? "/ui/sign-out" : `/ui/connections/${encodeURIComponent(id)}/end`}>
        <button type="submit" class="danger">
          {isClient ? "Disconnect" : "End sign-in"}
        </button>
      </PostForm>
    </li>
  );
}

export const connections = new Hono<AppEnv>()
  .get("/", async (c) => {
    const cursor = queryValue(c, "cursor");
    const { grants, next_cursor } = await invoke(grantList, callerOf(c), { cursor, limit: LIMITS.pageItems });
    if (cursor && grants.length === 0) return c.redirect(c.req.path);
    return page(
      c,
      <div class="reading stack">
        <h1>Connections</h1>
        <p class="muted">
          The clients and browsers that act under {powersOf(c).managesTokens ? "any token" : "your token"}. Ending one
          leaves its token and the others working. None outlasts its token.
        </p>
        {KINDS.map(({ kind, title, none }) => {
          const own = grants.filter((grant) => grant.kind === kind);
          return (
            <section class="panel">
              <h2>{title}</h2>
              {own.length === 0 && <p class="muted">{cursor || next_cursor ? "None on this page." : none}</p>}
              <ul class="listing">
                {own.toReversed().map((grant) => (
                  <Row c={c} grant={grant} />
                ))}
              </ul>
            </section>
          );
        })}
        <Pager
          links={{
            "From the start": cursor && c.req.path,
            More: next_cursor && withQuery(c.req.path, { cursor: next_cursor }),
          }}
        />
      </div>,
      { title: "Connections", section: "Connections" },
    );
  })
  .post("/:id/end", async (c) => {
    await invoke(grantRevoke, callerOf(c), { id: c.req.param("id") });
    return c.redirect("/ui/connections/ended", 303);
  })
  // In the list, the next row's button would slide under the second click of a double click.
  .get("/ended", (c) =>
    page(
      c,
      <section class="panel narrow stack">
        <h1>Connection ended</h1>
        <p role="status">It stops working within 5 seconds. Its token and the other connections go on.</p>
        <a href="/ui/connections">Back to the connections</a>
      </section>,
      { title: "Connection ended", section: "Connections" },
    ),
  );
