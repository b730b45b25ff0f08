// The pages that create and edit a task.

import { Hono } from "hono";
import { Failure } from "../../../core/model/failure.ts";
import { requireRole } from "../../../core/model/roles.ts";
import { isOpen } from "../../../core/model/subtasks.ts";
import { taskNotFound } from "../../../core/model/task.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageCards } from "../../../core/pages/operations.ts";
import { taskCreate, taskUpdate } from "../../../core/tasks/operations/tasks.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { Field, onceOnly, PostForm } from "../forms.tsx";
import { page } from "../layout.tsx";
import { queryValue, taskHref } from "../links.ts";
import { Notice, Typed, Who } from "../parts.tsx";
import { Refusal, refusalOf } from "../refusal.tsx";
import { TaskRefusal } from "./conflict.tsx";
import { asShown, editsIn, TaskFields, textsOf, valuesOf } from "./fields.tsx";

function requireLead(c: AppContext): void {
  requireRole(c.get("principal"), "lead", "Writing a task in the web view");
}

function newTaskPage(c: AppContext, failure?: Failure): Response | Promise<Response> {
  const parent_id = queryValue(c, "parent_id");
  const form = failure && c.get("form");
  const texts = form
    ? { ...textsOf({}), ...editsIn(form) }
    : textsOf({ project_id: parent_id ? undefined : c.get("principal").projects?.[0], parent_id });
  return page(
    c,
    <div class="form-page stack">
      <h1>New task</h1>
      <Refusal failure={failure} />
      <PostForm c={c} action="/ui/new-task" layout="stack">
        <TaskFields texts={texts} />
        <Field
          label="Id"
          name="id"
          value={form?.get("id") ?? ""}
          placeholder="PAY-150"
          hint="Optional. Letters, digits, '.', '_' and '-', with no spaces. It can never change."
        />
        <div class="row">
          <button type="submit" class="primary">
            Create task
          </button>
          <a href="/ui/board">Back to the board</a>
        </div>
      </PostForm>
    </div>,
    { title: "New task", section: "Board", status: failure?.status },
  );
}

function cannotEditPage(c: AppContext, id: string, state: string): Response | Promise<Response> {
  const failure = new Failure("ERR_CONFLICT", `Task ${id} is ${state}, so it cannot be edited.`);
  if (c.req.method !== "POST") throw failure;
  // The usual way back would lead to this form, which is gone.
  return page(
    c,
    <div class="form-page stack">
      <h1>Edit {id}</h1>
      <Refusal failure={failure} />
      <Typed text={Object.values(editsIn(c.get("form"))).join("\n\n")} />
      <a href={taskHref(id)}>Back to the task</a>
    </div>,
    { title: `Edit ${id}`, section: "Board", status: failure.status },
  );
}

async function editPage(c: AppContext, id: string, failure?: Failure): Promise<Response> {
  const [card] = await invoke(pageCards, callerOf(c), { ids: [id] });
  if (!card) throw taskNotFound(id);
  const { task } = card;
  if (!task || !isOpen(task)) return cannotEditPage(c, id, task ? "finished" : "damaged");
  const texts = textsOf(task);
  return page(
    c,
    <div class="form-page stack">
      <h1>Edit {id}</h1>
      <TaskRefusal failure={failure} task={task} />
      {task.claim && !task.claim.lapsed && (
        <Notice tone="warn">
          <Who {...task.claim} /> is working on it. Your change is recorded as forced, and they keep their claim.
        </Notice>
      )}
      {task.approvals.length > 0 && <Notice tone="warn">A new title or description voids its approval.</Notice>}
      <PostForm
        c={c}
        action={`${taskHref(id)}/edit`}
        layout="stack"
        hidden={{ revision: task.revision, ...asShown(texts) }}
      >
        <TaskFields texts={{ ...texts, ...(failure && editsIn(c.get("form"))) }} />
        <div class="row">
          <button type="submit" class="primary">
            Save
          </button>
          <a href={taskHref(id)}>Back to the task</a>
        </div>
      </PostForm>
    </div>,
    { title: `Edit ${id}`, section: "Board", status: failure?.status },
  );
}

export const editing = new Hono<AppEnv>()
  .on(["GET", "POST"], ["/new-task", "/tasks/:id/edit"], (c, next) => {
    requireLead(c);
    return next();
  })
  .get("/new-task", (c) => newTaskPage(c))
  .post("/new-task", async (c) => {
    const form = c.get("form");
    let id = form.get("id")?.trim();
    const failure = await refusalOf(c, async () => {
      ({ id } = await invoke(taskCreate, callerOf(c), { id, ...valuesOf(editsIn(form)), ...(await onceOnly(c)) }));
    });
    return failure ? newTaskPage(c, failure) : c.redirect(taskHref(id as string), 303);
  })
  .get("/tasks/:id/edit", (c) => editPage(c, c.req.param("id")))
  .post("/tasks/:id/edit", async (c) => {
    const [id, form] = [c.req.param("id"), c.get("form")];
    const input = {
      id,
      patch: valuesOf(editsIn(form)),
      if_revision: form.get("revision"),
      force: true,
      ...(await onceOnly(c)),
    };
    const failure = await refusalOf(c, () => invoke(taskUpdate, callerOf(c), input));
    return failure ? editPage(c, id, failure) : c.redirect(taskHref(id), 303);
  });
