// What the Log page remembers: the latest verification, damage that is still there, and restarts.

import type { JSX } from "hono/jsx/jsx-runtime";
import { counted } from "../../core/model/counted.ts";
import type { LogFindings, Restart } from "../../core/pages/operations.ts";
import type { AppContext } from "../context.ts";
import { DamageNotice } from "./findings.tsx";
import { Copyable, Notice, Time } from "./parts.tsx";
import { findingsOf, Verdict } from "./verification.tsx";

export function LatestFindings({
  c,
  kept,
  known,
  isHalted,
}: LogFindings & { c: AppContext; isHalted: boolean }): JSX.Element {
  const listed = new Set(kept && findingsOf(kept.result).map(({ index }) => index));
  const unlisted = known.flatMap((place) =>
    listed.has(place.index) ? [] : { ...place, message: "Damage begins here." },
  );
  const isOutdated = kept?.result.valid === true && (isHalted || known.length > 0);
  return (
    <>
      <DamageNotice problems={unlisted}>Verification has found damage. Verify now to list it.</DamageNotice>
      {kept && (
        <p class="muted small">
          Last run here by {kept.actor} at <Time at={kept.at} />, over{" "}
          {counted(kept.result.log_size, "entry", "entries")}.{isOutdated && " That run did not meet the damage."}
        </p>
      )}
      {kept && !isOutdated && <Verdict c={c} result={kept.result} action="/ui/log" />}
    </>
  );
}

export function Restarts({ restarts }: { restarts: Restart[] }): JSX.Element | null {
  if (restarts.length === 0) return null;
  return (
    <section class="panel" id="restarts">
      <h2>Restarts</h2>
      <p>
        A restart signs the history as it then stood with a new key. To check that nothing before it was changed,
        compare an export with a checkpoint that you kept, using <code>--since</code> and <code>--since-key</code>.
      </p>
      {restarts.map(({ index, at, actor, lost, previousKey, previousCheckpoint }) => (
        <>
          <Notice tone={lost > 0 ? "bad" : "warn"}>
            The log was restarted by {actor} at <Time at={at} />, in entry {index}.
            {lost > 0 && ` ${counted(lost, "signed entry was", "signed entries were")} cut off the end before that.`}
          </Notice>
          <details>
            <summary>The key and checkpoint before it</summary>
            <Copyable>{previousKey}</Copyable>
            <Copyable>{previousCheckpoint}</Copyable>
          </details>
        </>
      ))}
    </section>
  );
}
