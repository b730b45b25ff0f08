// `cairn verify FOLDER`: checks a report's proofs, makes its page and table again from them, and compares.

import { createReadStream, existsSync, statSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { version } from "../../../package.json";
import { counted } from "../../core/model/counted.ts";
import type { Trust } from "../../core/proof/checkpoint.ts";
import { DamageFound } from "../../core/proof/damage.ts";
import { isObject } from "../../core/proof/json.ts";
import { describeInspection } from "../audit/inspection.ts";
import { describeWitnesses, readTrust } from "../audit/trust.ts";
import { prepareForBulk, type VerifyOptions, verify } from "../audit/verify.ts";
import { readJsonValues } from "../common/files.ts";
import { CliError, EXIT, withProgress } from "../common/output.ts";
import { contentsOf, printOutcome, type ReportedTask, reportTask } from "./contents.ts";
import { covers, FILES, MANIFEST, type Manifest, proofPath, REPORT_HEADER } from "./folder.ts";
import { renderPage } from "./page.ts";
import { renderTable } from "./table.ts";

/** Git and editors add or drop a byte order mark and carriage returns, which changes nothing that a file says. */
const linesOf = (text: string): string[] => text.trim().split(/\r?\n/);

async function readPart(folder: string, name: string): Promise<string> {
  if (!existsSync(join(folder, name))) throw new DamageFound(`the report lacks ${name}`);
  return readFile(join(folder, name), "utf8");
}

/** File managers leave hidden files of their own. */
async function namesIn(folder: string): Promise<string[]> {
  return existsSync(folder) ? (await readdir(folder)).filter((name) => !name.startsWith(".")).sort() : [];
}

async function readManifest(folder: string): Promise<Manifest> {
  if (![FILES.manifest, FILES.table].some((name) => existsSync(join(folder, name))))
    throw new CliError(
      EXIT.usage,
      `${folder} is a folder, but not one that \`cairn report\` wrote. Nothing was checked.`,
    );
  const text = await readPart(folder, FILES.manifest);
  let value: unknown;
  try {
    value = JSON.parse(text.trim());
  } catch {
    throw new DamageFound(`${FILES.manifest} is not JSON, so it was edited or cut short`);
  }
  if (isObject(value) && Number(value.version) > REPORT_HEADER.version)
    throw new CliError(EXIT.unanswered, "NO VERDICT. It takes a newer cairn to check this report.");
  const { data } = MANIFEST.safeParse(value);
  if (!data) throw new DamageFound(`${FILES.manifest} is not as \`cairn report\` writes it`);
  return data;
}

async function checkProof(folder: string, path: string, manifest: Manifest, trust: Trust): Promise<ReportedTask> {
  const values = [];
  for await (const value of readJsonValues(createReadStream(join(folder, path)))) {
    if (values.push(value) > 1) throw new DamageFound("the file goes on after its proof");
  }
  const [proof] = values;
  const id = isObject(proof) ? String(proof.task_id) : "";
  if (proofPath(id) !== path) throw new DamageFound("the file is not the proof that its name says");
  const task = await reportTask(id, proof, trust);
  if (!covers(manifest, task)) throw new DamageFound(`task ${id} did not finish in the report's project and period`);
  if (manifest.too_large.includes(id)) throw new DamageFound(`task ${id} has a proof, and is listed as having none`);
  return task;
}

async function requireSame(folder: string, name: string, expected: string, { cairn }: Manifest): Promise<void> {
  const [found, wanted] = [linesOf(await readPart(folder, name)), linesOf(expected)];
  const differing = [...wanted, undefined].findIndex((line, position) => line !== found[position]);
  if (differing >= 0 && cairn !== version) {
    throw new CliError(
      EXIT.unanswered,
      `NO VERDICT. Line ${differing + 1} of ${name} is not what cairn ${version} makes of the proofs. It was edited, or cairn ${cairn} worded it differently: verify it with that release.`,
    );
  }
  if (differing >= 0) {
    throw new DamageFound(
      `line ${differing + 1} of ${name} is not what the proofs say, so it was edited or saved anew, or a proof was added or removed`,
    );
  }
}

async function verifyReport(folder: string, options: VerifyOptions): Promise<void> {
  if (options.since !== undefined)
    throw new CliError(EXIT.usage, "A report cannot be held to a --since checkpoint. Verify an export instead.");
  prepareForBulk();
  const [trust, manifest] = [await readTrust(options), await readManifest(folder)];
  const paths = (await namesIn(join(folder, FILES.proofs))).map((name) => `${FILES.proofs}/${name}`);
  const tasks: ReportedTask[] = [];
  await withProgress(
    () => `Checking proofs: ${tasks.length} of ${counted(paths.length, "task")}`,
    async () => {
      for (const path of paths) {
        const task = await checkProof(folder, path, manifest, trust).catch((error: Error) => {
          error.message = `in ${path}, ${error.message}`;
          throw error;
        });
        tasks.push(task);
      }
    },
  );
  const contents = contentsOf(manifest, tasks);
  await requireSame(folder, FILES.table, renderTable(contents), manifest);
  await requireSame(folder, FILES.page, renderPage(contents), manifest);

  const strangers = (await namesIn(folder)).filter((name) => !Object.values<string>(FILES).includes(name));
  const notes = tasks.flatMap(({ proof }) => [
    ...describeWitnesses(options, proof.witnessed),
    ...describeInspection({ ...proof, unchecked_transcript_parts: 0 }),
  ]);
  const unchecked_transcript_parts = tasks.reduce((sum, { proof }) => sum + (proof.unchecked_transcript_parts ?? 0), 0);
  printOutcome(options, folder, contents, [
    `${FILES.table} and ${FILES.page} say what the proofs do.`,
    ...new Set(notes),
    ...describeInspection({ unchecked_transcript_parts }),
    ...(strangers.length > 0 ? [`No part of the report, and not checked: ${strangers.join(", ")}.`] : []),
  ]);
}

export function verifyFileOrReport(path: string, options: VerifyOptions): Promise<void> {
  const isFolder = path !== "-" && statSync(path, { throwIfNoEntry: false })?.isDirectory();
  return isFolder ? verifyReport(path, options) : verify(path, options);
}
