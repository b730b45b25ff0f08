// Works out what a deployment lacks. It only reads, so every refusal comes before any change.
import { CliError, EXIT } from "../common/output.ts";
import type { Account } from "./account.ts";
import { inspectDatabase } from "./database.ts";
import { missingSecrets, requireSavedKey, type SecretName, secretsFolder } from "./secrets.ts";
import { type FoundStorage, findStorage, missingStorage } from "./storage.ts";
import { bindingOf, findWorker, type Worker, workersDevUrl } from "./worker.ts";

export interface Wishes {
  url?: string;
  location?: string;
}

export interface Plan {
  name: string;
  url: string;
  location: string | undefined;
  onWorkersDev: boolean;
  worker: Worker | undefined;
  found: FoundStorage;
  /** These three hold only what is missing. */
  migrations: string[];
  secrets: SecretName[];
  vars: Record<string, string>;
}

/** The Worker's value of a var, which a flag may repeat or fill in but never change. */
function varOrFlag(worker: Worker | undefined, name: string, flag: string | undefined): string | undefined {
  const present = bindingOf(worker, name)?.text?.trim().replace(/\/$/, "").toLowerCase();
  if (!present || !flag || present === flag) return present ?? flag;
  throw new CliError(
    EXIT.usage,
    `${name} is already ${present}, and a deploy replaces no setting. Leave out the flag, or change the var in Cloudflare's dashboard.`,
  );
}

/** Wrangler uploads, then turns workers.dev on, then sets the cron. A first deploy can have stopped in between. */
function isUnfinished({ crons, isRouted }: Worker, hasHistory: boolean): boolean {
  return crons.length === 0 && !isRouted && !hasHistory;
}

export async function makePlan(account: Account, name: string, wishes: Wishes): Promise<Plan> {
  const worker = await findWorker(account, name);
  const found = await findStorage(account, name, worker);
  const { pendingMigrations, hasHistory } = await inspectDatabase(account, found.databaseId);
  const secrets = missingSecrets(worker);
  if (found.databaseId && hasHistory && secrets.includes("CAIRN_SIGNING_KEY"))
    requireSavedKey(secretsFolder(name, found.databaseId));

  const onWorkersDev = !worker || worker.onWorkersDev || isUnfinished(worker, hasHistory);
  // This is looked up even with --url, since wrangler would miss the subdomain only after its upload.
  const devUrl = onWorkersDev ? await workersDevUrl(account, name) : undefined;
  // For a Worker on its own domain, workers.dev would be a wrong guess that ends its clients' sign-ins.
  const url = varOrFlag(worker, "CAIRN_PUBLIC_URL", wishes.url) ?? (worker?.isRouted ? undefined : devUrl);
  if (!url)
    throw new CliError(
      EXIT.usage,
      `${name} has its own route or domain, or is off workers.dev. Pass --url with the address that people use.`,
    );
  const location = varOrFlag(worker, "CAIRN_LOCATION_HINT", wishes.location);
  const wanted = Object.entries({ CAIRN_PUBLIC_URL: url, ...(location && { CAIRN_LOCATION_HINT: location }) });
  const vars = Object.fromEntries(wanted.filter(([key]) => !bindingOf(worker, key)));
  return { name, url, location, onWorkersDev, worker, found, migrations: pendingMigrations, secrets, vars };
}

export function stepsOf({ name, worker, found, migrations, secrets, vars }: Plan): string[] {
  return [
    ...missingStorage(name, found).map((what) => `create ${what}`),
    ...(migrations.length > 0 ? [`apply the migrations from ${migrations[0]} on`] : []),
    ...secrets.map((secret) => `save and set ${secret}`),
    ...Object.entries(vars).map(([key, value]) => `set ${key} to ${value}`),
    `${worker ? "upgrade" : "create"} the Worker ${name}`,
  ];
}
