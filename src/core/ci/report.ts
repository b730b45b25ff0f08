// Turns what was read from a provider's event into a report that is fit to store.

import { type CheckStatus, LIMITS } from "../../schema/vocabulary.ts";
import { toUtc } from "../model/time.ts";
import { sha256Hex } from "../proof/hash.ts";
import type { CiReport } from "./results.ts";

export type Optional = string | null | undefined;

/** Refusing a long name could hide a red check, so it is shortened, with a hash to keep names apart. */
async function toLabel(text: string): Promise<string> {
  const characters = [...text.toWellFormed()];
  if (characters.length <= LIMITS.labelCharacters) return characters.join("");
  return `${characters.slice(0, LIMITS.labelCharacters - 17).join("")}…${(await sha256Hex(text)).slice(0, 16)}`;
}

async function toOptionalLabel(text: Optional): Promise<string | undefined> {
  return text ? toLabel(text) : undefined;
}

export function toUrl(url: Optional): string | undefined {
  return url && url.length <= LIMITS.urlCharacters ? url.toWellFormed() : undefined;
}

/** GitLab also writes `2026-01-31 12:00:00 UTC`, which Date reads too. */
function toIsoTime(text: Optional): string | null {
  const time = Date.parse(text ?? "");
  return Number.isNaN(time) ? null : toUtc(time);
}

/** Providers add conclusions without notice. One that we don't know is not a pass. */
function toStatus(conclusion: string, isPending: boolean): CheckStatus {
  if (isPending) return "pending";
  if (conclusion === "success") return "success";
  return conclusion === "skipped" || conclusion === "neutral" ? "skipped" : "failure";
}

export interface Observed
  extends Pick<CiReport, "source" | "event" | "commit" | "name" | "run_id" | "parent_run_id" | "conclusion"> {
  isPending: boolean;
  repository?: Optional;
  workflow?: Optional | number;
  attempt?: number | null;
  time?: Optional;
  url?: Optional;
  trigger?: Optional;
  ref?: Optional;
  workflow_name?: Optional;
  suite_id?: number | null;
}

export async function toReport(observed: Observed): Promise<CiReport> {
  const { source, event, commit, run_id, repository, workflow, conclusion, url } = observed;
  return {
    source,
    event,
    commit,
    run_id,
    repository: repository ? await toLabel(repository) : null,
    workflow: workflow == null ? null : await toLabel(String(workflow)),
    name: await toLabel(observed.name),
    parent_run_id: observed.parent_run_id,
    attempt: observed.attempt ?? 1,
    status: toStatus(conclusion, observed.isPending),
    conclusion: await toLabel(conclusion),
    provider_time: toIsoTime(observed.time),
    trigger: await toOptionalLabel(observed.trigger),
    ref: await toOptionalLabel(observed.ref),
    workflow_name: await toOptionalLabel(observed.workflow_name),
    suite_id: observed.suite_id ?? undefined,
    url: toUrl(url) ?? null,
  };
}
