// `cairn why`: from a line of code, or a commit, to the tasks behind it.

import { adviseOnRules, verdictOf } from "../audit/inspection.ts";
import { chooseTrust, KEY_SOURCES, type TrustOptions } from "../audit/trust.ts";
import type { ServerOptions } from "../common/api.ts";
import { blameServer } from "../common/failure.ts";
import { EXIT, type JsonOption, printResult } from "../common/output.ts";
import { type Answer, answerFor, describeAnswer } from "./answer.ts";
import { findLinks } from "./links.ts";
import { ProvenTasks } from "./proven-tasks.ts";
import { locate } from "./target.ts";

export interface WhyOptions extends ServerOptions, JsonOption, TrustOptions {}

function reportNoTask(options: WhyOptions, commit: string | null, cause?: string): void {
  const verdict = `There is no task ${commit && cause ? "known to be " : ""}behind ${commit ? `commit ${commit}` : "that line"}.`;
  printResult(options, { commit, tasks: [], cause }, cause ? [verdict, cause] : [verdict]);
  process.exitCode = EXIT.broken;
}

async function explain(typed: string, options: WhyOptions): Promise<void> {
  const { hash, folder } = await locate(typed);
  if (hash === null) return reportNoTask(options, null, "The line is uncommitted.");
  const { trust, source } = await chooseTrust(options);
  const tasks = new ProvenTasks(options, trust);
  const commit = (await tasks.claimed(hash)).commit ?? hash;
  const { links, doubt } = await findLinks(tasks, commit, folder);
  if (links.length === 0) return reportNoTask(options, commit, doubt);

  const answers: Answer[] = [];
  for (const link of links) answers.push(answerFor(link, await tasks.sharingWith(link.task)));
  printResult(options, { commit, key_source: source, tasks: answers }, [
    `Commit ${commit}`,
    ...answers.flatMap((answer) => ["", ...describeAnswer(answer, options)]),
    "",
    KEY_SOURCES[source],
    ...adviseOnRules(answers.map(({ proof }) => proof)),
  ]);
  process.exitCode = answers.map(({ proof }) => verdictOf(proof).exitCode).find(Boolean) ?? 0;
}

export function why(typed: string, options: WhyOptions): Promise<void> {
  return explain(typed, options).catch(blameServer);
}
