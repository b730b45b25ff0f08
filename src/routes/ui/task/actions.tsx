// What the forms of a task's page do.

import { Hono } from "hono";
import { ADVICE } from "../../../core/model/advice.ts";
import { Failure } from "../../../core/model/failure.ts";
import { requireRole } from "../../../core/model/roles.ts";
import { parseInput } from "../../../core/operation/input.ts";
import { type InternalOperation, invoke } from "../../../core/operation/operation.ts";
import { pageLatestEntry, pageQuestions } from "../../../core/pages/operations.ts";
import { taskRelease } from "../../../core/tasks/operations/claims.ts";
import {
  pageFinish,
  taskApprove,
  taskComment,
  taskReopen,
  taskRework,
} from "../../../core/tasks/operations/reviews.ts";
import { taskGet, taskUpdate } from "../../../core/tasks/operations/tasks.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { Advised } from "../advice.tsx";
import { onceOnly, textIn } from "../forms.tsx";
import { taskHref, withQuery } from "../links.ts";
import { Notice, Typed } from "../parts.tsx";
import { powersOf } from "../powers.ts";
import { inPlainWords, refusalOf } from "../refusal.tsx";
import { lastQuestion } from "./action-form.tsx";
import { TaskRefusal } from "./conflict.tsx";
import { isDamagedNow, taskPage } from "./page.tsx";

function idOf(c: AppContext): string {
  return c.req.param("id") as string;
}

function typed(c: AppContext): string {
  return textIn(c.get("form"), "text");
}

function firstUnseen(c: AppContext): number {
  return Number(c.get("form").get("seen") ?? Number.NaN) + 1;
}

/** Holds the write to the revision that the form's page showed. */
async function decide(c: AppContext, operation: InternalOperation, input: object): Promise<unknown> {
  const seen = { if_revision: c.get("form").get("revision"), ...(await onceOnly(c, operation.name)) };
  return invoke(operation, callerOf(c), { id: idOf(c), ...seen, ...input });
}

/** A question leaves the revision as it is, so a lead could answer or end one that they never saw. */
async function requireQuestionSeen(c: AppContext, effect: string): Promise<void> {
  const open = lastQuestion(powersOf(c).leads ? await invoke(pageQuestions, callerOf(c), { ids: [idOf(c)] }) : []);
  if (open !== "" && open !== c.get("form").get("question"))
    throw new Failure("ERR_CONFLICT", `A question was asked since you opened the page, and ${effect}.`);
}

/** What is asked again before a page approves or finishes, since the page may have been open for long. */
async function requireStillAsShown(c: AppContext, effectOnQuestion: string): Promise<{ if_seen: string | null }> {
  await requireQuestionSeen(c, effectOnQuestion);
  if (await isDamagedNow(c, idOf(c)))
    throw new Failure(
      "ERR_HISTORY_DAMAGED",
      `Its history is damaged, so it cannot be approved or finished here. ${ADVICE.repair}`,
      {},
      409,
    );
  return { if_seen: c.get("form").get("seen") };
}

async function setDone(c: AppContext): Promise<unknown> {
  return decide(c, pageFinish, await requireStillAsShown(c, "it would have gone unanswered"));
}

async function cancel(c: AppContext): Promise<unknown> {
  await requireQuestionSeen(c, "it would have gone unanswered");
  return decide(c, taskUpdate, { patch: { status: "CANCELLED" }, force: true });
}

/** The comment is a second write, so it is checked before the first is made. */
async function finish(c: AppContext): Promise<unknown> {
  if (typed(c).trim()) parseInput(taskComment.input, { id: idOf(c), text: typed(c) });
  return setDone(c);
}

async function approve(c: AppContext): Promise<unknown> {
  const seen = await requireStillAsShown(c, "it may bear on your approval");
  return decide(c, taskApprove, { ...seen, commit: c.get("form").get("commit"), comment: typed(c).trim() && typed(c) });
}

async function sendBack(c: AppContext): Promise<unknown> {
  if (!typed(c).trim()) throw new Failure("INVALID_PARAMS", "To send it back, say in the comment what must change.");
  return decide(c, taskRework, { comment: typed(c) });
}

async function comment(c: AppContext): Promise<unknown> {
  await requireQuestionSeen(c, "your comment would have answered it");
  return invoke(taskComment, callerOf(c), { id: idOf(c), text: typed(c), ...(await onceOnly(c)) });
}

async function landOnLatest(c: AppContext): Promise<Response> {
  const index = await invoke(pageLatestEntry, callerOf(c), { id: idOf(c) });
  const did = c.req.path.split("/").at(-1);
  return c.redirect(`${withQuery(taskHref(idOf(c)), { entry: index, did })}#entry-${index}`, 303);
}

/** A refusal shows the task as it now stands, with what was typed still in its form. */
async function act(c: AppContext, action: (c: AppContext) => Promise<unknown>, then = landOnLatest): Promise<Response> {
  requireRole(c.get("principal"), action === comment ? "agent" : "lead", "Acting from the web view");
  const failure = await refusalOf(c, () => action(c));
  if (!failure) return then(c);
  return taskPage(c, idOf(c), {
    notice: ({ task }) => (
      <>
        <TaskRefusal failure={failure} task={task} />
        {/* Whatever changed may have taken the form away, and its text with it. */}
        {(failure.code !== "INVALID_PARAMS" || task?.deleted_at || task?.status !== c.get("form").get("status")) && (
          <Typed text={typed(c)} />
        )}
      </>
    ),
    status: failure.status,
    newFrom: firstUnseen(c),
  });
}

async function commentOnFinished(c: AppContext): Promise<Response> {
  const input = { id: idOf(c), text: typed(c), ...(await onceOnly(c, taskComment.name)) };
  const failure = input.text.trim() && (await refusalOf(c, () => invoke(taskComment, callerOf(c), input)));
  if (!failure) return landOnLatest(c);
  const notice = (
    <>
      <Notice tone="bad">
        <strong>You finished it, but your comment was not added.</strong> <Advised text={inPlainWords(failure)} />
      </Notice>
      <Typed text={input.text} />
    </>
  );
  return taskPage(c, idOf(c), { notice: () => notice, status: failure.status });
}

async function finishApproved(c: AppContext): Promise<Response> {
  const failure = await refusalOf(c, () => setDone(c));
  // A task that waited for its gates was finished by the approval itself.
  if (!failure || (await invoke(taskGet, callerOf(c), { id: idOf(c) })).status === "DONE") return landOnLatest(c);
  const cause = failure.code === "ERR_CONFLICT" ? "It changed just after that." : inPlainWords(failure);
  const notice = (
    <Notice tone="bad">
      <strong>You approved it, but it is not finished.</strong> <Advised text={cause} />
    </Notice>
  );
  return taskPage(c, idOf(c), { notice: () => notice, status: failure.status, newFrom: firstUnseen(c) });
}

const FORM_PATHS = ["approve", "finish", "rework", "comment", "reopen", "release", "cancel", "verify"].map(
  (action) => `/:id/${action}`,
);

export const actions = new Hono<AppEnv>()
  .post("/:id/approve", (c) => act(c, approve, c.get("form").has("finish") ? finishApproved : landOnLatest))
  .post("/:id/finish", (c) => act(c, finish, commentOnFinished))
  .post("/:id/rework", (c) => act(c, sendBack))
  .post("/:id/comment", (c) => act(c, comment))
  .post("/:id/reopen", (c) => act(c, () => decide(c, taskReopen, { reason: typed(c) })))
  .post("/:id/release", (c) => act(c, () => decide(c, taskRelease, { force: true })))
  .post("/:id/cancel", (c) => act(c, cancel))
  // A refusal leaves the browser at the form's address, where a reload or a way back must find the task.
  .on("GET", FORM_PATHS, (c) => c.redirect(taskHref(idOf(c)), 303));
