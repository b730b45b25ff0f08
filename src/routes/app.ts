import { Hono } from "hono";
import { ADVICE } from "../core/model/advice.ts";
import type { ErrorCode } from "../core/model/failure.ts";
import { Failure, quote } from "../core/model/failure.ts";
import { workspaceOf } from "../core/platform/workspace.ts";
import { checkHealth } from "../core/service/health.ts";
import { VERSION } from "../core/service/version.ts";
import { finishBody } from "./body.ts";
import type { AppEnv } from "./context.ts";
import { checkOrigin, observe } from "./guards.ts";
import { mcp } from "./mcp.ts";
import { oauth } from "./oauth.tsx";
import { openApiDocument } from "./openapi.ts";
import { problemResponse } from "./problem.ts";
import { rest } from "./rest.ts";
import { ui } from "./ui/index.tsx";
import { webhooks } from "./webhooks/index.ts";

const PUBLIC_CAUSES: Partial<Record<ErrorCode, string>> = {
  ERR_LOG_DIVERGED: "The database and the signed log disagree.",
  ERR_HISTORY_DAMAGED: "Verification found damage.",
};

/** /health needs no token, so damage is reported without the details, which can name a task. */
function withoutDetails(error: unknown): unknown {
  if (!(error instanceof Failure && PUBLIC_CAUSES[error.code])) return error;
  const { wrong_key } = error.fields;
  const message = wrong_key
    ? `CAIRN_SIGNING_KEY is not the key of this log. ${ADVICE.putKeyBack} ${ADVICE.lostKey}`
    : `${PUBLIC_CAUSES[error.code]} GET /v1/status says where. ${ADVICE.repair}`;
  return new Failure(error.code, message, wrong_key ? { wrong_key } : {}, 503);
}

export const app = new Hono<AppEnv>({ strict: false })
  .use(observe, finishBody, checkOrigin)
  .route("/v1", rest)
  .route("/mcp", mcp)
  .route("/webhooks", webhooks)
  .route("/ui", ui)
  .route("/", oauth)
  .get("/", (c) => c.redirect("/ui"))
  .get("/openapi.json", (c) => c.json(openApiDocument()))
  .get("/health", async (c) => {
    await checkHealth(workspaceOf(c.env)).catch((error: unknown) => {
      throw withoutDetails(error);
    });
    return c.json({ status: "ok", version: VERSION });
  })
  .notFound((c) => {
    const message = `There is no route ${c.req.method} ${quote(c.req.path)}. /openapi.json lists them.`;
    return problemResponse(new Failure("ERR_NOT_FOUND", message), c);
  })
  .onError(problemResponse);
