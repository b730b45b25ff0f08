import { Hono } from "hono";
import { taskProve } from "../../../core/audit/task-proof-operations.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { type AppEnv, callerOf } from "../../context.ts";
import { verifyStep } from "../verification.tsx";
import { actions } from "./actions.tsx";
import { confirmation } from "./confirmation.tsx";
import { editing } from "./edit.tsx";
import { taskPage } from "./page.tsx";
import { transcriptPage } from "./transcript.tsx";

export const task = new Hono<AppEnv>()
  .route("/", editing)
  .route("/tasks", actions)
  .get("/tasks/:id", async (c) => taskPage(c, c.req.param("id"), { notice: await confirmation(c, c.req.param("id")) }))
  .get("/tasks/:id/transcripts/:transcript_id", (c) => transcriptPage(c, c.req.param()))
  .get("/tasks/:id/proof", async (c) => {
    const proof = await invoke(taskProve, callerOf(c), { id: c.req.param("id") });
    // An id holds nothing that a header would need escaped, unless somebody edited it in the database.
    return c.json(proof, 200, {
      "Content-Disposition": `attachment; filename="${encodeURIComponent(proof.task_id)}-proof.json"`,
    });
  })
  .post("/tasks/:id/verify", async (c) => {
    const id = c.req.param("id");
    return taskPage(c, id, { verified: await verifyStep(c, id, c.get("form")) });
  });
