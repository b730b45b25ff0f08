// `cairn report`: a project's finished tasks, as a folder that opens in a browser and verifies offline.

import { mkdir, mkdtemp, open, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import pMap from "p-map";
import { version } from "../../../package.json";
import { counted } from "../../core/model/counted.ts";
import { toUtc } from "../../core/model/time.ts";
import type { Trust } from "../../core/proof/checkpoint.ts";
import { chooseTrust, KEY_SOURCES, readTrust, type TrustOptions } from "../audit/trust.ts";
import { prepareForBulk } from "../audit/verify.ts";
import type { ServerOptions } from "../common/api.ts";
import { blameServer } from "../common/failure.ts";
import { CliError, EXIT, type JsonOption, withProgress } from "../common/output.ts";
import { type Contents, contentsOf, printOutcome, type ReportedTask, reportTask } from "./contents.ts";
import { askExport } from "./export-proofs.ts";
import { type Coverage, covers, FILES, proofPath, REPORT_HEADER } from "./folder.ts";
import { KeptExport } from "./kept-export.ts";
import { renderPage } from "./page.ts";
import { askServer, type Source, TOO_LARGE } from "./source.ts";
import { renderTable } from "./table.ts";

const PROOFS_AT_ONCE = 4;

export interface ReportOptions extends ServerOptions, TrustOptions, JsonOption {
  project: string;
  since: string;
  until: string;
  output: string;
}

/** Writes each proof once it is checked, and the manifest last. */
async function fill(folder: string, coverage: Coverage, source: Source, trust: Trust): Promise<Contents> {
  const [tasks, too_large]: [ReportedTask[], string[]] = [[], []];
  async function add(id: string): Promise<void> {
    const proof = await source.prove(id);
    if (proof === TOO_LARGE) return void too_large.push(id);
    const task = await reportTask(id, proof, trust);
    // It may have been reopened or moved since it was listed.
    if (!covers(coverage, task)) return;
    await writeFile(join(folder, proofPath(id)), `${JSON.stringify(proof)}\n`);
    tasks.push(task);
  }
  await mkdir(join(folder, FILES.proofs));
  await withProgress(
    () => `Checking proofs: ${tasks.length + too_large.length} of ${counted(source.ids.length, "task")}`,
    () => pMap(source.ids, add, { concurrency: PROOFS_AT_ONCE }),
  );
  const manifest = {
    ...REPORT_HEADER,
    cairn: version,
    ...coverage,
    export: source.export,
    too_large: too_large.sort(),
  };
  const contents = contentsOf(manifest, tasks);
  await writeFile(join(folder, FILES.page), renderPage(contents));
  await writeFile(join(folder, FILES.table), renderTable(contents));
  await writeFile(join(folder, FILES.manifest), `${JSON.stringify(manifest, null, 2)}\n`);
  return contents;
}

async function fillFromExport(folder: string, coverage: Coverage, path: string, trust: Trust): Promise<Contents> {
  const scratchFolder = await mkdtemp(join(tmpdir(), "cairn-report-"));
  const scratch = await open(join(scratchFolder, "lines"), "w+");
  try {
    // The open file outlives its name, so no other project's text stays behind if the command is killed.
    await rm(scratchFolder, { recursive: true });
    const kept = new KeptExport(scratch.fd);
    await withProgress(
      () => `Verifying the export: ${counted(kept.size, "entry", "entries")}`,
      () => kept.load(path, trust),
    );
    return await fill(folder, coverage, askExport(kept, coverage), trust);
  } finally {
    await scratch.close();
  }
}

export async function report(exportPath: string | undefined, options: ReportOptions): Promise<void> {
  const { project: project_id, output: folder } = options;
  const [since, until] = [toUtc(options.since), toUtc(options.until)];
  if (since >= until) throw new CliError(EXIT.usage, "--until must be later than --since. Its own day is left out.");
  prepareForBulk();
  const coverage = { project_id, since, until };
  const { trust, source } =
    exportPath === undefined
      ? await chooseTrust(options)
      : { trust: await readTrust(options), source: "given" as const };
  await mkdir(folder, { recursive: true });
  if ((await readdir(folder)).length > 0)
    throw new CliError(EXIT.usage, `${folder} is not empty. Name a new folder, so that nothing is overwritten.`);
  try {
    const contents =
      exportPath === undefined
        ? await fill(folder, coverage, await askServer(options, coverage, trust), trust).catch(blameServer)
        : await fillFromExport(folder, coverage, exportPath, trust);
    const isEmpty = contents.tasks.length + contents.exceptions.length === 0;
    printOutcome(options, folder, contents, [
      ...(isEmpty
        ? ["No task was found. Check the project's id, the dates, and that your token may read the project."]
        : []),
      KEY_SOURCES[source],
      `Open ${join(folder, FILES.page)}, and check the folder with \`cairn verify\`.`,
    ]);
  } catch (error) {
    // A proof that was under way may still land meanwhile, hence the retries.
    for (const name of Object.values(FILES))
      await rm(join(folder, name), { recursive: true, force: true, maxRetries: 3 });
    throw error;
  }
}
