// Reads the Workers that the account already has.
import pMap from "p-map";
import { CliError, EXIT } from "../common/output.ts";
import { type Account, ERROR_CODES, onCode } from "./account.ts";

export interface Binding {
  name: string;
  type: string;
  /** Of a var. */
  text?: string;
  /** Of a D1 database. */
  id?: string;
  /** Of a KV namespace or a rate limiter. */
  namespace_id?: string;
  bucket_name?: string;
}

interface Settings {
  bindings: Binding[];
  compatibility_flags?: string[];
  observability?: object;
  placement?: { mode?: string };
  limits?: object;
  logpush?: boolean;
  tail_consumers?: object[];
}

export interface Worker extends Settings {
  crons: string[];
  /** Whether it has a route or a domain of its own. */
  isRouted: boolean;
  onWorkersDev: boolean;
  hasPreviews: boolean;
}

const CAIRN_BINDINGS = ["TASK_CHAIN", "CAIRN_SIGNING_KEY"];

/** An empty var is one that is not set. */
export function bindingOf(worker: Worker | undefined, name: string): Binding | undefined {
  return worker?.bindings.find((binding) => binding.name === name && binding.text?.trim() !== "");
}

export async function findWorker(account: Account, name: string): Promise<Worker | undefined> {
  const script = `/workers/scripts/${name}`;
  const settings = await account.call<Settings>(`${script}/settings`).catch(onCode(ERROR_CODES.noWorker, undefined));
  if (!settings) return undefined;
  if (!settings.bindings.some((binding) => CAIRN_BINDINGS.includes(binding.name)))
    throw new CliError(EXIT.usage, `The account has a Worker named ${name} that is not Cairn. Pass another --name.`);
  const [subdomain, { schedules }, routes, domains] = await Promise.all([
    account.call<{ enabled: boolean; previews_enabled: boolean }>(`${script}/subdomain`),
    account.call<{ schedules: { cron: string }[] }>(`${script}/schedules`),
    account.call<object[]>(`/workers/services/${name}/environments/production/routes`),
    account.call<object[]>(`/workers/domains?service=${name}`),
  ]);
  const isRouted = routes.length + domains.length > 0;
  // Wrangler turns workers.dev on after the upload and before the cron, so here its being off was nobody's choice.
  const isUnfinished = schedules.length === 0 && !isRouted;
  return {
    ...settings,
    crons: schedules.map(({ cron }) => cron),
    isRouted,
    onWorkersDev: subdomain.enabled || isUnfinished,
    hasPreviews: subdomain.previews_enabled,
  };
}

/** The bindings of every Worker but `name`. */
export async function othersBindings(account: Account, name: string): Promise<(Binding & { worker: string })[]> {
  const others = (await account.call<{ id: string }[]>("/workers/scripts")).filter(({ id }) => id !== name);
  const read = async ({ id }: { id: string }): Promise<(Binding & { worker: string })[]> => {
    const { bindings } = await account.call<Settings>(`/workers/scripts/${id}/settings`);
    return bindings.map((binding) => ({ ...binding, worker: id }));
  };
  return (await pMap(others, read, { concurrency: 5 })).flat();
}

async function workersDevUrl(account: Account, name: string): Promise<string> {
  const found = await account
    .call<{ subdomain: string }>("/workers/subdomain")
    .catch(onCode(ERROR_CODES.noSubdomain, undefined));
  if (found) return `https://${name}.${found.subdomain}.workers.dev`;
  const page = `https://dash.cloudflare.com/${account.id}/workers/onboarding`;
  throw new CliError(EXIT.usage, `The account has no workers.dev subdomain. Choose one at ${page}, and deploy again.`);
}

/** A guess would be wrong for a Worker on its own domain, and would end its clients' sign-ins. */
export async function defaultUrl(account: Account, name: string, worker: Worker | undefined): Promise<string> {
  if (!worker || (worker.onWorkersDev && !worker.isRouted)) return workersDevUrl(account, name);
  throw new CliError(
    EXIT.usage,
    `${name} has its own route or domain, or is off workers.dev. Pass --url with the address that people use.`,
  );
}
