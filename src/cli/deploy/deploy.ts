// `cairn deploy`. It looks at everything before it changes anything, and each step does only what is still missing.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { shellQuoted } from "../../core/model/shell.ts";
import { ADMIN_TOKEN_FILE } from "../common/data-folder.ts";
import { keptLogin } from "../common/kept-login.ts";
import { type JsonOption, printLines, printResult } from "../common/output.ts";
import { configPath } from "../common/user-files.ts";
import { lockFolder } from "../server/folder-lock.ts";
import { declaredConfig } from "../server/runtime.ts";
import { openAccount } from "./account.ts";
import { awaitSoundness, type Findings } from "./check.ts";
import { applyMigrations } from "./database.ts";
import { makePlan, type Plan, stepsOf, type Wishes } from "./plan.ts";
import { savedSecrets, secretsFolder } from "./secrets.ts";
import { createMissing } from "./storage.ts";
import { uploadWorker } from "./upload.ts";

export interface DeployOptions extends Wishes, JsonOption {
  name?: string;
  dryRun?: boolean;
}

const NO_R2 = "The account has no R2, so transcripts and backups are off. Subscribe to it, and deploy again.";

/** The admin token that a deploy saved, or else the token of a login to this address. */
async function knownToken(url: string, folder: string): Promise<string | undefined> {
  const path = join(folder, ADMIN_TOKEN_FILE);
  if (existsSync(path)) return readFile(path, "utf8");
  const login = keptLogin();
  return login?.url === url ? login.token : undefined;
}

function describeChecks(url: string, { checks }: Findings): string[] {
  const doctor = `\`cairn doctor --url ${url}\` with the admin token in CAIRN_TOKEN`;
  if (!checks) return [`Only /health was checked, since no working admin token is kept here. Run ${doctor}.`];
  if (checks.every(({ outcome }) => outcome !== "failed")) return ["Every check passed."];
  return [`Every check passed but the cron's, which can take 15 minutes to start. After that, run ${doctor}.`];
}

function announce(options: JsonOption, { name, url, found }: Plan, folder: string, findings: Findings): void {
  const tokenFile = join(folder, ADMIN_TOKEN_FILE);
  const secrets_folder = existsSync(folder) ? folder : null;
  const { key = null, checks = null } = findings;
  printResult(options, { name, url, verifier_key: key, secrets_folder, bucket: found.hasR2, checks }, [
    `Cairn is running at ${url}`,
    "",
    `  Verifier key  ${key ?? `sign in to see it at ${url}/ui/log`}`,
    ...(checks && existsSync(tokenFile) ? [`  Admin token   cat ${shellQuoted(tokenFile)}`] : []),
    "",
    ...describeChecks(url, findings),
    ...(secrets_folder ? [`Cloudflare never shows a secret again, so keep a copy of ${folder}.`] : []),
    ...(found.hasR2 ? [] : [NO_R2]),
    "Next, install the command on each agent's machine, and run this there (also codex or gemini):",
    `  cairn login ${url} && cairn connect claude`,
  ]);
}

export async function deploy(options: DeployOptions): Promise<void> {
  const declared = await declaredConfig();
  const name = options.name ?? declared.name;
  const account = await openAccount(declared.account_id);
  // Two runs at once would each make a signing key.
  if (!options.dryRun) await lockFolder(configPath("deployments", name), `Another deploy of ${name} is running.`);
  const plan = await makePlan(account, name, options);
  const { url, found } = plan;
  const steps = stepsOf(plan);
  const outline = [
    `In the account ${account.id}, this ${options.dryRun ? "would" : "will"}:`,
    ...steps.map((step) => `  ${step}`),
  ];
  if (options.dryRun)
    return printResult(options, { name, url, steps, bucket: found.hasR2 }, found.hasR2 ? outline : [...outline, NO_R2]);

  printLines(outline, process.stderr);
  const storage = await createMissing(account, name, found, plan.location);
  if (plan.migrations.length > 0) await applyMigrations(account, name, storage.databaseId);
  const folder = secretsFolder(name, storage.databaseId);
  const secrets = await savedSecrets(folder, plan.secrets);
  if (plan.secrets.length > 0) printLines([`The new secrets are saved in ${folder}.`], process.stderr);
  await uploadWorker({ accountId: account.id, declared, plan, storage, secrets });

  printLines([`Waiting for ${url} to answer.`], process.stderr);
  const token = await knownToken(url, folder);
  const findings = await awaitSoundness({ url, token, isTokenNew: "CAIRN_ADMIN_TOKEN" in secrets });
  announce(options, plan, folder, findings);
}
