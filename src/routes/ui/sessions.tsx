import { Hono } from "hono";
import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../core/model/counted.ts";
import { invoke } from "../../core/operation/operation.ts";
import { type CheckedSession, pageSession, pageSessions, type ShownSession } from "../../core/pages/operations.ts";
import { type AppEnv, callerOf } from "../context.ts";
import { DamageBadge } from "./advice.tsx";
import { DamageNotice } from "./findings.tsx";
import { page } from "./layout.tsx";
import { queryValue, sessionHref, taskHref, withQuery } from "./links.ts";
import { End, Folded, LinkToEnd } from "./long-text.tsx";
import { Badge, Empty, Notice, Pager, Time, Who } from "./parts.tsx";
import { Timeline } from "./timeline.tsx";

/** Green only where every thought and the seal itself were checked. */
function SealBadge({ session, isVerified }: { session: CheckedSession; isVerified?: boolean }): JSX.Element {
  const { problems, root, record_count } = session;
  if (problems.length > 0) return <DamageBadge>damaged</DamageBadge>;
  if (!root) return <Badge tone="info">open</Badge>;
  return (
    <Badge tone={isVerified ? "good" : "plain"}>
      {isVerified ? "sealed and verified" : "sealed"} · {counted(Number(record_count), "thought")}
    </Badge>
  );
}

function Summary({ session, children }: { session: CheckedSession; children?: Child }): JSX.Element {
  const { intent, actor, started_at, task_id, isTaskHidden } = session;
  return (
    <>
      <Folded text={String(intent)}>
        <p class="exact">{intent}</p>
      </Folded>
      <p class="muted small">
        Started by <Who actor={actor} /> at <Time at={started_at} />{" "}
        {task_id && <>for {isTaskHidden ? task_id : <a href={taskHref(task_id)}>{task_id}</a>}</>}
      </p>
      {children}
    </>
  );
}

function PartlyChecked({ session: { session_id, root, isSealChecked } }: { session: ShownSession }): JSX.Element {
  return (
    <Notice tone="plain">
      This session is long, so only its first thoughts and those on this page were checked. The{" "}
      <a href="/ui/log">Log page</a> verifies all of them.{" "}
      {root && !isSealChecked && (
        <a href={withQuery(sessionHref(session_id), { thorough: "true" })}>Check that none is missing from the seal.</a>
      )}
    </Notice>
  );
}

export const sessions = new Hono<AppEnv>()
  .get("/", async (c) => {
    const cursor = queryValue(c, "cursor");
    const list = await invoke(pageSessions, callerOf(c), { cursor });
    if (cursor && list.sessions.length === 0) return c.redirect(c.req.path);
    return page(
      c,
      <div class="reading stack">
        <h1>Sessions</h1>
        <p class="muted">
          An agent groups a stretch of its thoughts in a session, and seals it at the end. Open one to have it checked.
        </p>
        {list.sessions.length === 0 ? (
          <Empty title="No sessions yet">Ask an agent to start one before its next piece of work.</Empty>
        ) : (
          <ul class="panel listing">
            {list.sessions.map((session) => (
              <li>
                <a href={sessionHref(session.session_id)}>
                  <strong>{session.session_id}</strong>
                </a>{" "}
                <SealBadge session={session} />
                <Summary session={session} />
              </li>
            ))}
          </ul>
        )}
        <Pager
          links={{
            Newest: cursor && "/ui/sessions",
            Older: list.next_cursor && withQuery("/ui/sessions", { cursor: list.next_cursor }),
          }}
        />
      </div>,
      { title: "Sessions", section: "Sessions" },
    );
  })
  .get("/:id", async (c) => {
    const [session_id, cursor] = [c.req.param("id"), queryValue(c, "cursor")];
    const session = await invoke(pageSession, callerOf(c), { session_id, cursor, thorough: queryValue(c, "thorough") });
    const { thoughts, next_cursor, finalized_at, root, isWhole, isSealChecked } = session;
    const path = sessionHref(session_id);
    if (cursor && thoughts.length === 0) return c.redirect(path);
    return page(
      c,
      <div class="reading stack">
        <h1>Session {session_id}</h1>
        <DamageNotice problems={session.problems}>This session is not as it was recorded.</DamageNotice>
        {!isWhole && <PartlyChecked session={session} />}
        <article class="panel">
          <SealBadge session={session} isVerified={isWhole && isSealChecked} />
          <Summary session={session}>
            {finalized_at && (
              <p class="muted small">
                Sealed at <Time at={finalized_at} /> under the root <code>{root}</code>
              </p>
            )}
          </Summary>
        </article>
        {thoughts.length === 0 && (
          <Empty title="No thoughts yet">Thoughts that name this session will show here.</Empty>
        )}
        {thoughts.length > 1 && <LinkToEnd>Go to the end of this page</LinkToEnd>}
        <Timeline items={thoughts} namesTasks />
        <End />
        <Pager
          links={{ "From the start": cursor && path, Later: next_cursor && withQuery(path, { cursor: next_cursor }) }}
        />
      </div>,
      { title: `Session ${session_id}`, section: "Sessions" },
    );
  });
