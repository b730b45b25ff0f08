// `cairn deploy`. It looks at everything before it changes anything, and each step does only what is still missing.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { shellQuoted } from "../../core/model/shell.ts";
import { ADMIN_TOKEN_FILE } from "../common/data-folder.ts";
import { keptLogin } from "../common/kept-login.ts";
import { CliError, EXIT, type JsonOption, printLines, printResult } from "../common/output.ts";
import { configPath } from "../common/user-files.ts";
import { lockFolder } from "../server/folder-lock.ts";
import { declaredConfig } from "../server/runtime.ts";
import { type Account, openAccount } from "./account.ts";
import { awaitHealth, verifierKey } from "./check.ts";
import { applyMigrations, inspectDatabase } from "./database.ts";
import { missingSecrets, requireSavedKey, type SecretName, savedSecrets, secretsFolder } from "./secrets.ts";
import { createMissing, type FoundStorage, findStorage, missingStorage } from "./storage.ts";
import { uploadWorker } from "./upload.ts";
import { bindingOf, defaultUrl, findWorker, type Worker } from "./worker.ts";

export interface DeployOptions extends JsonOption {
  name?: string;
  url?: string;
  location?: string;
  dryRun?: boolean;
}

interface Plan {
  name: string;
  url: string;
  location: string | undefined;
  worker: Worker | undefined;
  found: FoundStorage;
  migrations: string[];
  secrets: SecretName[];
  vars: Record<string, string>;
}

const NO_R2 = "The account has no R2, so transcripts and backups are off. Subscribe to it, and deploy again.";

/** The Worker's value of a var, which a flag may repeat or fill in but never change. */
function settled(worker: Worker | undefined, name: string, given: string | undefined): string | undefined {
  const present = bindingOf(worker, name)?.text?.trim().replace(/\/$/, "").toLowerCase();
  if (!present || !given || present === given) return present ?? given;
  throw new CliError(
    EXIT.usage,
    `${name} is already ${present}, and a deploy replaces no setting. Leave out the flag, or change the var in Cloudflare's dashboard.`,
  );
}

async function makePlan(account: Account, name: string, options: DeployOptions): Promise<Plan> {
  const worker = await findWorker(account, name);
  const url = settled(worker, "CAIRN_PUBLIC_URL", options.url) ?? (await defaultUrl(account, name, worker));
  const location = settled(worker, "CAIRN_LOCATION_HINT", options.location);
  const found = await findStorage(account, name, worker);
  const { pendingMigrations, hasHistory } = await inspectDatabase(account, found.databaseId);
  const secrets = missingSecrets(worker);
  if (found.databaseId && hasHistory && secrets.includes("CAIRN_SIGNING_KEY"))
    requireSavedKey(secretsFolder(name, found.databaseId));
  const wanted = Object.entries({ CAIRN_PUBLIC_URL: url, ...(location && { CAIRN_LOCATION_HINT: location }) });
  const vars = Object.fromEntries(wanted.filter(([key]) => !bindingOf(worker, key)));
  return { name, url, location, worker, found, migrations: pendingMigrations, secrets, vars };
}

function stepsOf({ name, worker, found, migrations, secrets, vars }: Plan): string[] {
  return [
    ...missingStorage(name, found).map((what) => `create ${what}`),
    ...(migrations.length > 0 ? [`apply the migrations from ${migrations[0]} on`] : []),
    ...secrets.map((secret) => `save and set ${secret}`),
    ...Object.entries(vars).map(([key, value]) => `set ${key} to ${value}`),
    `${worker ? "upgrade" : "create"} the Worker ${name}`,
  ];
}

async function checkAndAnnounce(options: DeployOptions, plan: Plan, folder: string): Promise<void> {
  const { name, url, found, secrets } = plan;
  await awaitHealth(url);
  const tokenFile = join(folder, ADMIN_TOKEN_FILE);
  const isSaved = existsSync(tokenFile);
  const login = keptLogin();
  const token = isSaved ? await readFile(tokenFile, "utf8") : login?.url === url ? login.token : undefined;
  // A token from an earlier day may have been changed since, which is no fault of this deploy.
  const key = await (token ? verifierKey(url, token) : undefined)?.catch((error: unknown) => {
    if (secrets.includes("CAIRN_ADMIN_TOKEN")) throw error;
  });
  const result = { name, url, verifier_key: key ?? null, secrets_folder: existsSync(folder) ? folder : null };
  printResult(options, { ...result, bucket: found.hasR2 }, [
    `Cairn is running at ${url}`,
    "",
    `  Verifier key  ${key ?? `sign in to see it at ${url}/ui/log`}`,
    ...(isSaved ? [`  Admin token   cat ${shellQuoted(tokenFile)}`] : []),
    "",
    ...(result.secrets_folder ? [`Cloudflare never shows a secret again, so keep a copy of ${folder}.`] : []),
    ...(found.hasR2 ? [] : [NO_R2]),
    "Next, on each agent's machine (also codex or gemini):",
    `  npx cairn login ${url} && npx cairn connect claude`,
  ]);
}

export async function deploy(options: DeployOptions): Promise<void> {
  const declared = await declaredConfig();
  const name = options.name ?? declared.name;
  const account = await openAccount(declared.account_id);
  // Two runs at once would each make a signing key.
  if (!options.dryRun) await lockFolder(configPath("deployments", name), `Another deploy of ${name} is running.`);
  const plan = await makePlan(account, name, options);
  const { url, worker, found, vars } = plan;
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
  await uploadWorker({ accountId: account.id, name, declared, worker, storage, vars, secrets });
  printLines([`Waiting for ${url} to answer.`], process.stderr);
  await checkAndAnnounce(options, plan, folder);
}
