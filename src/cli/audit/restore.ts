import { type FileHandle, open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { counted } from "../../core/model/counted.ts";
import type { Progress, Source } from "../../schema/restore.ts";
import { callApi, type ServerOptions } from "../common/api.ts";
import { codeOf } from "../common/client.ts";
import { requirePlainExport } from "../common/files.ts";
import { CliError, EXIT, type JsonOption, printResult, withProgress } from "../common/output.ts";
import { adviseOnRules, describeInspection } from "./inspection.ts";
import { readBatches, type Survey, surveyExport } from "./restore-file.ts";
import { readKey } from "./trust.ts";
import { prepareForBulk } from "./verify.ts";

const MAX_ATTEMPTS = 4;
const RETRY_MS = 500;

export interface RestoreOptions extends ServerOptions, JsonOption {
  key: string;
  transcripts: boolean;
}

type Report = (status: string) => void;

/** Every step is safe to repeat, so a passing fault of storage need not end a long restore. */
async function takeStep(options: ServerOptions, path: string, body: object): Promise<Progress> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await (await callApi(options, "POST", path, body)).json();
    } catch (error) {
      const isPassing = error instanceof CliError && Reflect.get(error.fields, "code") === "ERR_UNAVAILABLE";
      if (!isPassing || attempt === MAX_ATTEMPTS) throw error;
      await sleep(attempt * RETRY_MS);
    }
  }
}

async function sendRest(
  file: FileHandle,
  survey: Survey,
  started: Progress,
  step: (path: string, fields?: object) => Promise<Progress>,
  report: Report,
): Promise<NonNullable<Progress["restarted"]>> {
  if (started.restarted) return started.restarted;
  const share = (done: number): string =>
    `${done.toLocaleString("en")} of ${counted(started.size, "entry", "entries")}`;
  for await (let lines of readBatches(file, started.stored, survey)) {
    while (lines.length > 0) {
      const { stored } = await step("/restore/entries", { lines });
      report(`Restoring: ${share(stored)}`);
      lines = lines.filter(({ index }) => index >= stored);
    }
  }
  for (;;) {
    const { checked = 0, restarted } = await step("/restore/finish");
    if (restarted) return restarted;
    report(`Checking on the server: ${share(checked)}`);
  }
}

function warningsFor({ lastAt }: Survey): string[] {
  return [
    `Revocations and redactions made after ${lastAt ?? "the export"} are not in the file. Repeat them now.`,
    "No export holds idempotency keys, so a retry of an earlier write would be stored again.",
    "No export holds grants, so browsers and OAuth clients must sign in again.",
  ];
}

async function restoreFile(file: FileHandle, options: RestoreOptions, report: Report): Promise<[object, string[]]> {
  const survey = await surveyExport(file, await readKey(options.key), (entries) =>
    report(`Verifying: ${entries} entries`),
  );
  const { inspected } = survey;
  if (inspected.not_judged_count) {
    const unknown = counted(inspected.not_judged_count, "entry", "entries");
    const message = `The export has ${unknown} of a kind or rules that this version does not know. Nothing was written. Restore it with a later release.`;
    throw new CliError(EXIT.usage, message, inspected);
  }
  survey.hasEvents &&= options.transcripts;
  const source: Source = { checkpoint: survey.checkpoint, key: options.key };
  const step = (path: string, fields?: object): Promise<Progress> => takeStep(options, path, { ...source, ...fields });
  const started = await step("/restore", { earlier_origins: [...survey.origins] });
  const restarted = await sendRest(file, survey, started, step, report).catch((error: Error) => {
    if (codeOf(error) === "ERR_TRANSCRIPTS_OFF") {
      const message = `${error.message} The restore is unfinished: run it again with the bucket, or with --no-transcripts.`;
      throw new CliError(EXIT.usage, message, (error as CliError).fields);
    }
    if (error instanceof CliError && error.exitCode !== EXIT.unanswered) throw error;
    const message = `${error.message} The restore is unfinished: run the same command again to go on.`;
    throw new CliError(EXIT.unanswered, message, error instanceof CliError ? error.fields : {});
  });

  const { size, stored } = started;
  const entries = counted(size, "entry", "entries");
  const warnings = warningsFor(survey);
  return [
    { size, resumed_from: stored, ...restarted, ...inspected, warnings },
    [
      started.restarted
        ? `This export of ${entries} was restored here already.`
        : `Restored ${entries}${stored > 0 ? `, going on from index ${stored}` : ""}.`,
      `The log is now ${restarted.origin}. Give auditors its verifier key: ${restarted.key}`,
      ...describeInspection(inspected),
      ...adviseOnRules([inspected]),
      ...warnings.map((warning) => `Warning: ${warning}`),
    ],
  ];
}

export async function restore(path: string, options: RestoreOptions): Promise<void> {
  prepareForBulk();
  await requirePlainExport(path, "restore");
  // One handle for both readings, so that a scheduled export that replaces the file cannot change what is sent.
  const file = await open(path);
  let status = "Verifying";
  const report: Report = (latest) => {
    status = latest;
  };
  const [result, lines] = await withProgress(
    () => status,
    () => restoreFile(file, options, report),
  ).finally(() => file.close());
  printResult(options, result, lines);
}
