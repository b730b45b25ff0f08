import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../../core/model/counted.ts";
import { Marks } from "../findings.tsx";
import { Field } from "../forms.tsx";
import { entryHref } from "../links.ts";
import { Ago, Who } from "../parts.tsx";
import { powersOf } from "../powers.ts";
import { EntryText } from "../timeline.tsx";

import { ActionForm, type Props, typedInto } from "./action-form.tsx";

export function Questions(props: Props): JSX.Element | null {
  const { c, id, questions, earlierQuestions } = props;
  const [first] = earlierQuestions;
  const count = earlierQuestions.length + questions.length;
  if (questions.length === 0) return null;
  return (
    <section class="panel stack question">
      <h2>{count === 1 ? "Open question" : `${count} open questions`}</h2>
      {first !== undefined && (
        <p>
          These are the latest {questions.length}. The timeline has{" "}
          <a href={entryHref(id, first)}>{counted(earlierQuestions.length, "earlier question")}</a>.
        </p>
      )}
      {questions.map((item) => (
        <div>
          <div class="muted small">
            {item.entry && (
              <>
                <Who actor={item.entry.actor} /> asked <Ago at={item.entry.at} />
              </>
            )}
            <Marks problems={item.problems} />
          </div>
          <EntryText item={item} />
        </div>
      ))}
      {powersOf(c).leads && (
        <ActionForm {...props} action="comment">
          <Field label="Your answer" name="text" rows={3} required value={typedInto(c, "comment")} />
          <div>
            <button type="submit" class="primary">
              Answer
            </button>
          </div>
        </ActionForm>
      )}
    </section>
  );
}

/** A lead's comment would answer an open question, so while there is one they get only the form that says so. */
export function CommentForm(props: Props): JSX.Element | null {
  const { c, task, questions } = props;
  const { comments, leads } = powersOf(c);
  if (!comments || task.deleted_at || (leads && questions.length > 0)) return null;
  return (
    <ActionForm {...props} action="comment">
      <Field
        label="Add a comment"
        name="text"
        rows={3}
        required
        value={typedInto(c, "comment")}
        hint="Markdown works. The next agent to claim the task is shown it."
      />
      <div>
        <button type="submit">Comment</button>
      </div>
    </ActionForm>
  );
}
