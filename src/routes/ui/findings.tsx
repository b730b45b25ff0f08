// How damage is shown, wherever it is found.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { ADVICE } from "../../core/model/advice.ts";
import type { Problem } from "../../schema/log.ts";
import { Advised, DamageBadge } from "./advice.tsx";
import { entryHref } from "./links.ts";
import { Notice } from "./parts.tsx";
import { describeFinding } from "./words.ts";

const OPEN_FINDINGS = 5;

function Finding({ problem: { index, task_id, message } }: { problem: Problem }): JSX.Element {
  return (
    <li>
      {task_id ? (
        <a href={entryHref(task_id, index)}>
          Entry {index}, task {task_id}
        </a>
      ) : (
        <strong>Entry {index}</strong>
      )}
      : {describeFinding(message).sentence}
    </li>
  );
}

/** Lists every finding once, in ledger order. With `folded`, all but the first few are a click away. */
export function Findings({ problems, folded }: { problems: Problem[]; folded?: boolean }): JSX.Element {
  const distinct = new Map(problems.map((each) => [`${each.index} ${describeFinding(each.message).sentence}`, each]));
  const items = [...distinct.values()]
    .sort((left, right) => left.index - right.index)
    .map((each) => <Finding problem={each} />);
  const rest = folded ? items.splice(OPEN_FINDINGS) : [];
  return (
    <>
      <ul class="findings">{items}</ul>
      {rest.length > 0 && (
        <details>
          <summary>and {rest.length} more</summary>
          <ul class="findings">{rest}</ul>
        </details>
      )}
    </>
  );
}

interface NoticeProps {
  problems: Problem[];
  advice?: string;
  children: Child;
}

export function DamageNotice({ problems, advice = ADVICE.repair, children }: NoticeProps): JSX.Element | null {
  if (problems.length === 0) return null;
  return (
    <Notice tone="bad">
      <strong>{children}</strong> <Advised text={advice} />
      <Findings problems={problems} folded />
    </Notice>
  );
}

export function Marks({ problems }: { problems: Problem[] }): JSX.Element {
  const marks = new Set(problems.map(({ message }) => describeFinding(message).mark));
  return (
    <>
      {[...marks].map((mark) => (
        <>
          {" "}
          <DamageBadge>{mark}</DamageBadge>
        </>
      ))}
    </>
  );
}

/** For beneath the thing that is damaged. */
export function Causes({ problems }: { problems: Problem[] }): JSX.Element | null {
  const sentences = new Set(problems.map(({ message }) => describeFinding(message).sentence));
  return sentences.size === 0 ? null : <p class="causes">{[...sentences].join(" ")}</p>;
}
