// Runs the wrangler that is installed with Cairn.
import { execFile } from "node:child_process";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify, stripVTControlCharacters } from "node:util";
import { CliError, EXIT, printLines } from "../common/output.ts";

interface Run {
  config?: object;
  secrets?: Record<string, string>;
  /** Otherwise wrangler prints only errors. Its warnings can quote the Worker's vars, which may hold a secret. */
  isOutputRead?: boolean;
  /** Is added to the message of a failure. */
  advice?: string;
}

/** These would send the upload to a Worker of another name. */
const UNSET = { CLOUDFLARE_ENV: undefined, WRANGLER_CI_OVERRIDE_NAME: undefined };

/** Gives what wrangler printed. It runs in a private folder that holds the config and secrets.json, and is then deleted. */
export async function wrangler(args: string[], run: Run): Promise<string> {
  const { config = {}, secrets = {}, isOutputRead, advice = "" } = run;
  // Not its launcher in bin, which exits with 0 when wrangler is killed.
  const program = createRequire(import.meta.url).resolve("wrangler");
  const cwd = await mkdtemp(join(tmpdir(), "cairn-deploy-"));
  // Its log file holds all that it prints, which can be the account's token.
  const env = { ...process.env, ...UNSET, WRANGLER_LOG: isOutputRead ? "log" : "error", WRANGLER_LOG_PATH: cwd };
  try {
    await writeFile(join(cwd, "wrangler.json"), JSON.stringify(config), { mode: 0o600 });
    await writeFile(join(cwd, "secrets.json"), JSON.stringify(secrets), { mode: 0o600 });
    const command = [program, ...args, "--config", "wrangler.json"];
    const { stdout } = await promisify(execFile)(process.execPath, command, { cwd, env }).catch(({ stderr = "" }) => {
      printLines(stripVTControlCharacters(stderr).replaceAll("\t", " ").trim().split(/\r?\n/), process.stderr);
      const message = `\`wrangler ${args.join(" ")}\` failed. It is safe to deploy again. ${advice}`;
      throw new CliError(EXIT.unanswered, message.trim());
    });
    return stdout;
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
