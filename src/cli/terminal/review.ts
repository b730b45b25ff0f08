// `cairn comment`, `cairn approve` and `cairn send-back`.

import { createInterface } from "node:readline/promises";
import { counted } from "../../core/model/counted.ts";
import type { Task, TaskComment } from "../../schema/tasks.ts";
import type { ServerOptions } from "../common/api.ts";
import { read, readList, request, taskPath } from "../common/client.ts";
import type { HistoryEntry } from "../common/history.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../common/output.ts";
import { textOrInput } from "./input.ts";
import { describeTask, historyItems } from "./layout.ts";
import { describeOutcome } from "./working.ts";

const SHOWN_ENTRIES = 20;

export interface CommentOptions extends ServerOptions, JsonOption {
  question?: boolean;
  link?: string;
  sha256?: string;
}

export interface ApproveOptions extends ServerOptions, JsonOption {
  commit?: string;
  revision?: number;
  seen?: number;
  comment?: string;
  yes?: boolean;
  finish?: boolean;
}

export async function commentOnTask(id: string, words: string[], options: CommentOptions): Promise<void> {
  const { question, link: url, sha256 } = options;
  const text = await textOrInput(words);
  const body = { text, question, url, sha256, idempotency_key: crypto.randomUUID() };
  const comment = await request<TaskComment>(options, "POST", `${taskPath(id)}/comments`, body);
  printResult(options, comment, [`${question ? "Asked" : "Commented"} on ${id}, as entry #${comment.log_index}.`]);
}

async function confirm(question: string): Promise<boolean> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  // Ctrl-D and Ctrl-C close the prompt without an answer.
  const closed = new Promise<string>((resolve) => prompt.once("close", () => resolve("")));
  const answer = await Promise.race([prompt.question(`${question} [y/N] `).catch(() => ""), closed]);
  prompt.close();
  return /^y(es)?$/i.test(answer.trim());
}

function describeLatest(id: string, history: HistoryEntry[]): string[] {
  // Renewals and what forges report would crowd out what was said. The task's own lines say how those stand.
  const told = historyItems(history).filter(
    ({ entry }) =>
      entry.kind !== "ci" && entry.kind !== "pull_request" && !(entry.kind === "task.claimed" && entry.renewed),
  );
  const earlier = told.slice(0, -SHOWN_ENTRIES);
  const said = earlier.filter(({ entry: { kind } }) => kind === "thought" || kind === "task.commented");
  const omission = `Not shown: ${counted(earlier.length, "earlier entry", "earlier entries")}, with ${counted(said.length, "thought or comment", "thoughts and comments")}. \`cairn show ${id}\` has them.`;
  return [...(earlier.length > 0 ? [omission] : []), ...told.slice(-SHOWN_ENTRIES).flatMap(({ lines }) => lines)];
}

/** The server is told the revision, the commit and the newest entry that were shown, and refuses if there is news. */
export async function approveTask(id: string, options: ApproveOptions): Promise<void> {
  const shown = await read<Task>(options, taskPath(id));
  const { items: history } = await readList<HistoryEntry>(options, `${taskPath(id)}/history`, "entries");
  const asks = process.stdin.isTTY && !options.yes;
  const lines = [...describeTask(shown), "", ...describeLatest(id, history), ""];
  if (asks || !options.json) printLines(lines, asks ? process.stderr : process.stdout);
  if (asks && !(await confirm("Approve this?"))) throw new CliError(EXIT.usage, "Nothing was approved.");

  const {
    commit = shown.commit ?? undefined,
    revision = shown.revision,
    seen = history.at(-1)?.log_index,
    comment,
  } = options;
  const body = { commit, if_revision: revision, if_seen: seen, comment, idempotency_key: crypto.randomUUID() };
  const approved = await request<Task>(options, "POST", `${taskPath(id)}/approval`, body);
  const isOnItsWay = approved.status === "DONE" || approved.waiting?.for === "gates";
  const task = options.finish && !isOnItsWay ? await finishApproved(approved, options) : approved;
  printResult(options, task, [
    `Approved ${id} at revision ${revision}${commit ? `, commit ${commit}` : ""}.`,
    ...(options.finish || isOnItsWay ? [describeOutcome(task)] : []),
  ]);
}

async function finishApproved({ id, revision }: Task, options: ApproveOptions): Promise<Task> {
  const body = { finish: true, force: true, if_revision: revision, idempotency_key: crypto.randomUUID() };
  return request<Task>(options, "DELETE", `${taskPath(id)}/claim`, body).catch((error: Error) => {
    error.message = `You approved ${id}, but it is not finished. ${error.message}`;
    throw error;
  });
}

export async function sendBack(id: string, words: string[], options: ServerOptions & JsonOption): Promise<void> {
  const body = { comment: await textOrInput(words), idempotency_key: crypto.randomUUID() };
  const task = await request<Task>(options, "POST", `${taskPath(id)}/rework`, body);
  printResult(options, task, [`Sent ${id} back to ${task.status}.`]);
}
