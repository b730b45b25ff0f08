import { Hono } from "hono";
import { requireRole } from "../../../core/model/roles.ts";
import type { AppEnv } from "../../context.ts";
import { powersOf } from "../powers.ts";
import { ending } from "./ending.tsx";
import { overview } from "./page.tsx";

export const tokens = new Hono<AppEnv>()
  .use((c, next) => {
    if (!powersOf(c).makesTokens) requireRole(c.get("principal"), "admin", "Managing tokens");
    return next();
  })
  .route("/", overview)
  .route("/", ending);
