// The pages that create and edit a task. Each keeps its nonce or revision in its address, which is all that Back
// remembers beside the typed text.

import { Hono } from "hono";
import { ADVICE } from "../../../core/model/advice.ts";
import { Failure } from "../../../core/model/failure.ts";
import { requireRole } from "../../../core/model/roles.ts";
import { isOpen } from "../../../core/model/subtasks.ts";
import { taskNotFound } from "../../../core/model/task.ts";
import { parseInput } from "../../../core/operation/input.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageCards } from "../../../core/pages/operations.ts";
import { randomHex } from "../../../core/proof/hash.ts";
import { namesInTask, taskCreate, taskUpdate } from "../../../core/tasks/operations/tasks.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { Field, linesOf, onceOnly, PostForm, textIn } from "../forms.tsx";
import { page } from "../layout.tsx";
import { queryValue, taskHref, withQuery } from "../links.ts";
import { NewNames, requireNamesMeant } from "../new-names.tsx";
import { Notice, Typed, Who } from "../parts.tsx";
import { Refusal, refusalOf } from "../refusal.tsx";
import { TaskRefusal } from "./conflict.tsx";
import { asShown, editsIn, TaskFields, textsOf, valuesOf, withEdits } from "./fields.tsx";

function requireLead(c: AppContext): void {
  requireRole(c.get("principal"), "lead", "Writing a task in the web view");
}

async function newTaskPage(c: AppContext, failure?: Failure): Promise<Response> {
  const parent_id = queryValue(c, "parent_id");
  const form = failure && c.get("form");
  const nonce = form ? textIn(form, "nonce") : queryValue(c, "draft");
  if (nonce === undefined) return c.redirect(withQuery(c.req.path, { parent_id, draft: randomHex(16) }), 303);
  const texts = form
    ? { ...textsOf({}), ...editsIn(form) }
    : textsOf({ project_id: parent_id ? undefined : c.get("principal").projects?.[0], parent_id });
  return page(
    c,
    <div class="form-page stack">
      <h1>New task</h1>
      <Refusal failure={failure} />
      <PostForm c={c} action="/ui/new-task" layout="stack" hidden={{ nonce }}>
        {await TaskFields({ c, texts })}
        <Field
          label="Id"
          name="id"
          value={form?.get("id") ?? ""}
          placeholder="PAY-150"
          hint="Optional. Letters, digits, '.', '_' and '-', with no spaces. It can never change."
        />
        <NewNames c={c} failure={failure} />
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
  const advice = state === "damaged" ? ` ${ADVICE.repair}` : "";
  const failure = new Failure("ERR_CONFLICT", `Task ${id} is ${state}, so it cannot be edited.${advice}`);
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
  if (!card && !failure) throw taskNotFound(id);
  if (!card || card.task?.deleted_at) return cannotEditPage(c, id, "gone");
  const { task } = card;
  if (!task || !isOpen(task)) return cannotEditPage(c, id, task ? "finished" : "damaged");
  // Any other refusal has not shown the reader what changed, so the form stays at the revision that it had.
  const kept = failure ? textIn(c.get("form"), "revision") : queryValue(c, "revision");
  const revision = failure?.fields.changed ? String(task.revision) : kept;
  if (revision === undefined) return c.redirect(withQuery(c.req.path, { revision: task.revision }), 303);
  const isOutdated = revision !== String(task.revision);
  const texts = textsOf(task);
  return page(
    c,
    <div class="form-page stack">
      <h1>Edit {id}</h1>
      <TaskRefusal failure={failure} task={task} />
      {isOutdated && <Notice tone="warn">It has changed since you began. Save will first show you how.</Notice>}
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
        hidden={{ revision, ...(isOutdated && { outdated: "true" }), ...asShown(texts) }}
        about={[revision]}
      >
        {await TaskFields({ c, texts: failure ? withEdits(texts, c.get("form")) : texts })}
        <NewNames c={c} failure={failure} />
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
      const input = { id, ...valuesOf(editsIn(form)), ...(await onceOnly(c)) };
      await requireNamesMeant(c, namesInTask(parseInput(taskCreate.input, input)));
      ({ id } = await invoke(taskCreate, callerOf(c), input));
    });
    return failure ? newTaskPage(c, failure) : c.redirect(withQuery(taskHref(id as string), { did: "create" }), 303);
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
    const failure = await refusalOf(c, async () => {
      const { project, label = [] } = namesInTask(parseInput(taskUpdate.input, input).patch);
      const shownLabels = linesOf(textIn(form, "shown.labels"));
      await requireNamesMeant(c, { project, label: label.filter((each) => !shownLabels.includes(each)) });
      await invoke(taskUpdate, callerOf(c), input);
    });
    return failure ? editPage(c, id, failure) : c.redirect(withQuery(taskHref(id), { did: "edit" }), 303);
  });
