// The forms by which a lead decides on a task.

import type { JSX } from "hono/jsx/jsx-runtime";
import { asksForApproval, isMetByApproval } from "../../../core/model/independence.ts";
import { Field } from "../forms.tsx";
import { taskHref, withQuery } from "../links.ts";
import { powersOf } from "../powers.ts";

import { ActionForm, type Props, typedInto } from "./action-form.tsx";
import { ChangeLinks } from "./code.tsx";

/** Why Approve is not offered, where a lead might expect it. */
function obstacleToApproval({ c, task, outlook, approvals, isDamaged }: Props): string | undefined {
  const { actor } = c.get("principal");
  if (isDamaged) return "Its history is damaged, so it cannot be approved or finished here.";
  if (outlook.isAuthor) return "You wrote a thought on this task, so another lead must approve it.";
  if (outlook.isDependent) return "You or an agent of yours worked on this task, so another lead must approve it.";
  if (approvals.some((each) => each.actor === actor && !each.isVoid) && task.waiting?.for !== "approval")
    return "You have approved it.";
  return undefined;
}

export function Review(props: Props): JSX.Element | null {
  const { c, task, outlook, isDamaged } = props;
  const { status, gates, commit } = task;
  const [isInVerify, href] = [status === "VERIFY", taskHref(task.id)];
  const wantsApproval = asksForApproval(gates) || isInVerify;
  if (!powersOf(c).leads || !outlook.isOpen || !wantsApproval) return null;
  const obstacle = obstacleToApproval(props);
  const mayFinish = !isDamaged && (isInVerify || !gates.includes("stepwise"));
  const finishesItself = task.waiting?.for === "gates";
  const isDoneOnApproval = mayFinish && !finishesItself && outlook.unmet.every(isMetByApproval);
  const isDoneAlready = obstacle && mayFinish && outlook.unmet.length === 0;
  return (
    <section class="panel stack review">
      <h2>Your review</h2>
      <ChangeLinks task={task} />
      {obstacle && <p class="muted">{obstacle}</p>}
      {finishesItself && <p class="muted">Its agent is done, so it becomes DONE as soon as its last gate is met.</p>}
      <ActionForm {...props} action="approve">
        {(!obstacle || isInVerify) && (
          <Field
            label="Review comment"
            name="text"
            rows={2}
            value={typedInto(c, "approve", "rework", "finish")}
            hint={isInVerify ? "Needed only to send it back." : "Optional."}
          />
        )}
        <div class="row tight">
          {!obstacle && isDoneOnApproval && (
            <button type="submit" name="finish" value="true" class="primary">
              Approve and finish
            </button>
          )}
          {!obstacle && (
            <button type="submit" class={isDoneOnApproval ? undefined : "primary"}>
              Approve {commit?.slice(0, 7)}
            </button>
          )}
          {isDoneAlready && (
            <button type="submit" formaction={`${href}/finish`} class="primary">
              Finish
            </button>
          )}
          {isInVerify && (
            <button type="submit" formaction={`${href}/rework`}>
              Send back
            </button>
          )}
        </div>
      </ActionForm>
    </section>
  );
}

export function LeadActions(props: Props): JSX.Element | null {
  const { c, task, outlook } = props;
  if (!powersOf(c).leads || task.deleted_at) return null;
  return (
    <section class="panel stack">
      <h2>As a lead</h2>
      {outlook.isOpen ? (
        <>
          <div class="row tight">
            <a class="button" href={`${taskHref(task.id)}/edit`}>
              Edit
            </a>
            <a class="button" href={withQuery("/ui/new-task", { parent_id: task.id })}>
              Add subtask
            </a>
            {task.claim && (
              <ActionForm {...props} action="release">
                <button type="submit">Release claim</button>
              </ActionForm>
            )}
          </div>
          <details>
            <summary>Cancel task</summary>
            <p class="muted">That ends all work on it, until it is reopened.</p>
            <ActionForm {...props} action="cancel">
              <div>
                <button type="submit" class="danger">
                  Yes, cancel it
                </button>
              </div>
            </ActionForm>
          </details>
        </>
      ) : (
        <ActionForm {...props} action="reopen">
          <Field label="Why it needs more work" name="text" rows={2} required value={typedInto(c, "reopen")} />
          <div>
            <button type="submit">Reopen</button>
          </div>
        </ActionForm>
      )}
    </section>
  );
}
