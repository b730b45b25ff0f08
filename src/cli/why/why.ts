// `cairn why`: from a line of code, or a commit, to the tasks behind it.

import type { Trust } from "../../core/proof/checkpoint.ts";
import { verdictOf } from "../audit/inspection.ts";
import { readKey, readTrust, type TrustOptions } from "../audit/trust.ts";
import { callApi, type ServerOptions, serverRoot } from "../common/api.ts";
import { DEFAULT_DATA } from "../common/data-folder.ts";
import { keptLogin } from "../common/kept-login.ts";
import { EXIT, type JsonOption, printResult } from "../common/output.ts";
import { type Answer, answerFor, describeAnswer } from "./answer.ts";
import { findLinks } from "./links.ts";
import { ProvenTasks } from "./proven-tasks.ts";
import { locate } from "./target.ts";

export interface WhyOptions extends ServerOptions, JsonOption, TrustOptions {}

const KEY_SOURCES = {
  given: "Checked with the key that you gave.",
  login: "Checked with the key that `cairn login` kept.",
  server:
    "Checked with the key that the server gave just now. To hold it to a key that you trust, pass --key or log in.",
};

async function chooseTrust(options: WhyOptions): Promise<{ trust: Trust; source: keyof typeof KEY_SOURCES }> {
  if (options.key || options.policy) return { trust: await readTrust(options), source: "given" };
  const login = options.data === DEFAULT_DATA ? keptLogin() : undefined;
  if (login?.url === serverRoot(options.url).origin)
    return { trust: await readKey(login.key, "The login's key"), source: "login" };
  const key = await (await callApi(options, "GET", "/log/key")).text();
  return { trust: await readKey(key, "The server's key"), source: "server" };
}

function reportNoTask(options: WhyOptions, commit: string | null, cause?: string): void {
  const verdict = `There is no task ${commit && cause ? "known to be " : ""}behind ${commit ? `commit ${commit}` : "that line"}.`;
  printResult(options, { commit, tasks: [], cause }, cause ? [verdict, cause] : [verdict]);
  process.exitCode = EXIT.broken;
}

export async function why(typed: string, options: WhyOptions): Promise<void> {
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
  ]);
  process.exitCode = answers.map(({ proof }) => verdictOf(proof).exitCode).find(Boolean) ?? 0;
}
