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
  bindings?: Binding[];
  compatibility_flags?: string[];
  observability?: object;
  placement?: { mode?: string };
  limits?: object;
  logpush?: boolean;
  tail_consumers?: object[];
}

interface ListedWorker {
  id: string;
  placement?: { target?: { region?: string; host?: string; hostname?: string }[] };
}

export interface Worker extends Omit<Settings, "placement"> {
  bindings: Binding[];
  /** As a wrangler config would give it. */
  placement: object | undefined;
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

/** The settings give a target only as a number, which wrangler would drop. The list of Workers has its name. */
async function placementOf(account: Account, name: string, { placement }: Settings): Promise<object | undefined> {
  if (placement?.mode !== "targeted") return placement?.mode ? placement : undefined;
  const listed = (await account.call<ListedWorker[]>("/workers/scripts")).find(({ id }) => id === name);
  const [target, ...more] = listed?.placement?.target ?? [];
  const { region, host, hostname } = target ?? {};
  if ((region || host || hostname) && more.length === 0) return { region, host, hostname };
  throw new CliError(
    EXIT.usage,
    `${name} has a placement that wrangler cannot carry over. Turn it off in Cloudflare's dashboard, deploy, and set it again.`,
  );
}

export async function findWorker(account: Account, name: string): Promise<Worker | undefined> {
  const script = `/workers/scripts/${name}`;
  const settings = await account.call<Settings>(`${script}/settings`).catch(onCode(ERROR_CODES.noWorker, undefined));
  if (!settings) return undefined;
  const { bindings = [] } = settings;
  if (!bindings.some((binding) => CAIRN_BINDINGS.includes(binding.name)))
    throw new CliError(EXIT.usage, `The account has a Worker named ${name} that is not Cairn. Pass another --name.`);
  const [subdomain, { schedules }, routes, domains] = await Promise.all([
    account.call<{ enabled: boolean; previews_enabled: boolean }>(`${script}/subdomain`),
    account.call<{ schedules: { cron: string }[] }>(`${script}/schedules`),
    account.call<object[]>(`/workers/services/${name}/environments/production/routes`),
    account.call<object[]>(`/workers/domains?service=${name}`),
  ]);
  return {
    ...settings,
    bindings,
    placement: await placementOf(account, name, settings),
    crons: schedules.map(({ cron }) => cron),
    isRouted: routes.length + domains.length > 0,
    onWorkersDev: subdomain.enabled,
    hasPreviews: subdomain.previews_enabled,
  };
}

/** The bindings of every Worker but `name`. */
export async function othersBindings(account: Account, name: string): Promise<(Binding & { worker: string })[]> {
  const others = (await account.call<ListedWorker[]>("/workers/scripts")).filter(({ id }) => id !== name);
  const read = async ({ id }: ListedWorker): Promise<(Binding & { worker: string })[]> => {
    const { bindings = [] } = await account.call<Settings>(`/workers/scripts/${id}/settings`);
    return bindings.map((binding) => ({ ...binding, worker: id }));
  };
  return (await pMap(others, read, { concurrency: 5 })).flat();
}

export async function workersDevUrl(account: Account, name: string): Promise<string> {
  const found = await account
    .call<{ subdomain: string }>("/workers/subdomain")
    .catch(onCode(ERROR_CODES.noSubdomain, undefined));
  if (found) return `https://${name}.${found.subdomain}.workers.dev`;
  const page = `https://dash.cloudflare.com/${account.id}/workers/onboarding`;
  throw new CliError(EXIT.usage, `The account has no workers.dev subdomain. Choose one at ${page}, and deploy again.`);
}
