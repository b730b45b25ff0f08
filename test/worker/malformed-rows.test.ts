import { expect, it } from "vitest";
import { admin, connectMcp, loggedEvents, tamper } from "../support/workerd.ts";

const DAMAGED = { code: "ERR_HISTORY_DAMAGED", message: expect.stringContaining("audit_verify_chain") };

it.each(["depends_on", "gates", "approvals", "question"])(
  "calls a task damaged whose %s is malformed JSON, and serves the others",
  async (column) => {
    await admin.task("t");
    await admin.task("sound");
    await tamper(`UPDATE tasks SET ${column} = '[secret' WHERE id = 't'`);
    for (const path of ["/tasks/t", "/tasks", "/next-actions"])
      expect(await admin.refused("GET", path), path).toMatchObject({ ...DAMAGED, status: 503 });
    expect(await admin.refused("PATCH", "/tasks/t", { title: "New" })).toMatchObject(DAMAGED);
    expect(await (await connectMcp()).refused("task_get", { id: "t" })).toMatchObject(DAMAGED);
    expect(await admin.get("/tasks/sound")).toMatchObject({ id: "sound" });
    expect(await admin.verify()).toMatchObject({ valid: false, problems: [{ task_id: "t" }] });
    expect(loggedEvents("bug")).toEqual([]);
  },
);
