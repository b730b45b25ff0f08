import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { damageCount } from "../../../core/model/advice.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageTask, type ShownTask, type SoundTask } from "../../../core/pages/operations.ts";
import type { Problem, Verification } from "../../../schema/log.ts";
import { type AppContext, callerOf } from "../../context.ts";
import { DamageBadge } from "../advice.tsx";
import { Origin, Signals, StateBadge, UnreviewedChange } from "../cards.tsx";
import { DamageNotice } from "../findings.tsx";
import { PostForm } from "../forms.tsx";
import { page } from "../layout.tsx";
import { queryValues, taskHref, withQuery } from "../links.ts";
import { End, LinkToEnd } from "../long-text.tsx";
import { Markdown } from "../markdown.tsx";
import { Badge, Notice, Pager } from "../parts.tsx";
import { Timeline } from "../timeline.tsx";
import { adviceAfter, findingsOf, Verdict, verifierOf, verifyStep, WRONG_KEY_HEADLINE } from "../verification.tsx";
import { PullRequests, SharedCommit } from "./code.tsx";
import { CommentForm, Questions } from "./comments.tsx";
import { LeadActions, Review } from "./decisions.tsx";
import { BeforeDone, Checks, Dependencies, Details, Subtasks } from "./facts.tsx";

interface Options {
  /** Says what came of an action. It is given the task as it now stands. */
  notice?(shown: ShownTask): Child;
  status?: number;
  newFrom?: number;
  /** The step of a whole verification that was asked for. */
  verified?: Verification;
}

function isSound(shown: ShownTask): shown is SoundTask {
  return shown.task !== undefined && shown.outlook !== undefined;
}

function showsDamage({ problems, entryProblems, timeline }: ShownTask, verified?: Verification): boolean {
  return (
    problems.length + entryProblems.length + timeline.lostAtEnd > 0 ||
    timeline.items.some(({ lostBefore }) => lostBefore) ||
    (verified !== undefined && damageCount(verified) > 0)
  );
}

/** Checks what the task's latest page shows, and its history besides, however many pages that has. */
export async function isDamagedNow(c: AppContext, id: string): Promise<boolean> {
  const shown = await invoke(pageTask, callerOf(c), { id });
  return showsDamage(shown) || showsDamage(shown, shown.verified ?? (await verifyStep(c, id)));
}

function HistoryBadge({ isDamaged, verified }: { isDamaged: boolean; verified?: Verification }): JSX.Element {
  if (isDamaged) return <DamageBadge>history is damaged</DamageBadge>;
  if (verified?.broken_rule_count) return <Badge tone="bad">a rule was broken</Badge>;
  if (verified?.wrong_key) return <Badge tone="bad">wrong signing key</Badge>;
  if (verified?.valid && verified.unchecked_transcript_parts)
    return <Badge tone="good">history verifies, transcripts' events not checked</Badge>;
  return verified?.valid ? <Badge tone="good">history verifies</Badge> : <Badge>this page matches the log</Badge>;
}

function headlineOfFindings({ task }: ShownTask, isDamaged: boolean, verified?: Verification): string {
  if (!task) return "This task is damaged, so only its timeline is shown.";
  if (isDamaged) return "This history is damaged.";
  return verified?.broken_rule_count ? "This history breaks a rule." : WRONG_KEY_HEADLINE;
}

function TimelinePager({ id, timeline: { earlier, later } }: ShownTask): JSX.Element {
  const at = (query: Record<string, string>): string => `${withQuery(taskHref(id), query)}#timeline`;
  return (
    <Pager
      links={{
        First: earlier && at({ cursor: "c0-0" }),
        Earlier: earlier && at({ before: earlier }),
        Later: later && at({ cursor: later }),
        Latest: later && `${taskHref(id)}#end`,
      }}
    />
  );
}

function Proof({ c, id, isVerified }: { c: AppContext; id: string; isVerified: boolean }): JSX.Element {
  return (
    <section class="panel">
      <h2>Proof</h2>
      <p class="muted small">One file that shows anyone, offline, how this task was done.</p>
      <div class="row tight">
        <a class="button" href={`${taskHref(id)}/proof`}>
          Download proof
        </a>
        {!isVerified && (
          <PostForm c={c} action={`${taskHref(id)}/verify`}>
            <button type="submit">Verify whole history</button>
          </PostForm>
        )}
      </div>
    </section>
  );
}

export async function taskPage(c: AppContext, id: string, options: Options = {}): Promise<Response> {
  const shown = await invoke(pageTask, verifierOf(c), {
    id,
    ...queryValues(c, ["cursor", "before", "entry"]),
  });
  const { task, timeline } = shown;
  const verified = options.verified ?? shown.verified;
  const onPage: Problem[] = [...shown.problems, ...shown.entryProblems];
  const isDamaged = showsDamage(shown, verified);
  const sound = isSound(shown) ? { ...shown, c, isDamaged } : undefined;
  const findings = [...onPage, ...(verified && !options.verified ? findingsOf(verified) : [])];
  const standingApprovals =
    task && [...shown.earlierApprovals, ...shown.approvals].flatMap(({ index, isVoid }) => (isVoid ? [] : index));
  return page(
    c,
    <div class="reading">
      <Origin card={shown} />
      <h1>{shown.title}</h1>
      <p class="row tight">
        {task && <StateBadge {...task} />}
        {task?.deleted_at && <Badge tone="warn">deleted</Badge>}
        {task && <Signals card={shown} />}
        {!shown.isBlocked && !!shown.outlook?.blockers.length && <Badge tone="warn">blocked</Badge>}
        <HistoryBadge isDamaged={isDamaged} verified={verified} />
        <LinkToEnd path={timeline.later && taskHref(id)}>Go to the newest entry</LinkToEnd>
      </p>
      {options.notice?.(shown)}
      {task?.unreviewed_change && (
        <Notice tone="warn">
          <UnreviewedChange {...task.unreviewed_change} /> A lead's comment, approval, rework or reopening takes it out
          of the inbox.
        </Notice>
      )}
      {task && <SharedCommit task={task} />}
      {options.verified && <Verdict c={c} result={options.verified} action={`${taskHref(id)}/verify`} />}
      <DamageNotice problems={findings} advice={verified && adviceAfter(verified, isDamaged)}>
        {headlineOfFindings(shown, isDamaged, verified)}
      </DamageNotice>
      <div class="split">
        <div class="stack lead-in">
          {task?.description && <Markdown text={task.description} />}
          {sound && <Questions {...sound} />}
          {sound && <Subtasks {...sound} />}
        </div>
        <aside class="stack">
          {sound && (
            <>
              <Review {...sound} />
              <BeforeDone {...sound} />
              <PullRequests {...sound} />
              <Checks {...sound} />
              <Details {...sound} />
              <Dependencies {...sound} />
              <LeadActions {...sound} />
            </>
          )}
          <Proof c={c} id={id} isVerified={verified !== undefined && !verified.unchecked_transcript_parts} />
        </aside>
        <section id="timeline">
          <h2>Timeline</h2>
          <TimelinePager {...shown} />
          <Timeline
            items={timeline.items}
            lostAtEnd={timeline.lostAtEnd}
            standingApprovals={standingApprovals}
            newFrom={options.newFrom}
          />
          <End />
          <TimelinePager {...shown} />
          {sound && <CommentForm {...sound} />}
        </section>
      </div>
    </div>,
    { title: shown.title, section: "Board", status: options.status },
  );
}
