import { Hono } from "hono";
import { Failure } from "../../core/model/failure.ts";
import type { AppEnv } from "../context.ts";
import { activity } from "./activity.tsx";
import { board } from "./board.tsx";
import { connections } from "./connections.tsx";
import { inbox } from "./inbox.tsx";
import { insights } from "./insights/page.tsx";
import { LOGO } from "./layout.tsx";
import { log } from "./log.tsx";
import { login } from "./login.tsx";
import { projects } from "./projects.tsx";
import { errorPage } from "./refusal.tsx";
import { search } from "./search.tsx";
import { sessions } from "./sessions.tsx";
import { requireSignIn } from "./sign-in/cookie.ts";
import { invitation } from "./sign-in/invitation.tsx";
import { tokenSignIn } from "./sign-in/page.tsx";
import { providerSignIn } from "./sign-in/provider.ts";
import { BASE_STYLE } from "./style/base.ts";
import { INSIGHTS_STYLE } from "./style/insights.ts";
import { PAGE_STYLE } from "./style/pages.ts";
import { task } from "./task/index.ts";
import { tokens } from "./tokens/index.ts";

const CACHED = { "Cache-Control": "max-age=300" };

export const ui = new Hono<AppEnv>()
  .get("/style.css", (c) =>
    c.body(BASE_STYLE + PAGE_STYLE + INSIGHTS_STYLE, 200, { ...CACHED, "Content-Type": "text/css; charset=utf-8" }),
  )
  .get("/logo.svg", (c) => c.body(LOGO, 200, { ...CACHED, "Content-Type": "image/svg+xml" }))
  .route("/", tokenSignIn)
  .route("/sign-in", providerSignIn)
  .route("/invitation", invitation)
  .route("/login", login)
  .use(requireSignIn)
  .route("/", inbox)
  .route("/", task)
  .route("/board", board)
  .route("/activity", activity)
  .route("/insights", insights)
  .route("/search", search)
  .route("/sessions", sessions)
  .route("/projects", projects)
  .route("/log", log)
  .route("/tokens", tokens)
  .route("/connections", connections)
  .all("*", () => {
    throw new Failure("ERR_NOT_FOUND", "There is no such page.");
  })
  .onError(errorPage);
