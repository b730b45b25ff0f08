// Runs the wrangler that is installed with Cairn.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import { CliError, EXIT, printLines } from "../common/output.ts";

/** The first two would send the upload to a Worker of another name. */
const OVERRIDES = { CLOUDFLARE_ENV: undefined, WRANGLER_CI_OVERRIDE_NAME: undefined, WRANGLER_LOG: "log" };

/** Gives what wrangler printed. It runs in a private folder that holds `files`, as JSON, and is then deleted. */
export async function wrangler(args: string[], files: Record<string, object> = {}): Promise<string> {
  // Not its launcher in bin, which exits with 0 when wrangler is killed.
  const program = createRequire(import.meta.url).resolve("wrangler");
  const cwd = await mkdtemp(join(tmpdir(), "cairn-deploy-"));
  // Its log holds all that it prints, which can be the account's token.
  const env = { ...process.env, ...OVERRIDES, WRANGLER_LOG_PATH: cwd };
  try {
    for (const [name, content] of Object.entries({ "wrangler.json": {}, ...files }))
      await writeFile(join(cwd, name), JSON.stringify(content), { mode: 0o600 });
    const command = [program, ...args, "--config", "wrangler.json"];
    const { stdout } = await promisify(execFile)(process.execPath, command, { cwd, env }).catch(({ stderr = "" }) => {
      printLines(stripVTControlCharacters(stderr).replaceAll("\t", " ").trim().split(/\r?\n/), process.stderr);
      throw new CliError(EXIT.unanswered, `\`wrangler ${args.join(" ")}\` failed. It is safe to deploy again.`);
    });
    return stdout;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
