// Uploads the built Worker, with what wrangler.toml declares and the deployment lacks.
import { WORKER_BUNDLE, type WranglerConfig } from "../server/runtime.ts";
import type { Plan } from "./plan.ts";
import type { Storage } from "./storage.ts";
import { wrangler } from "./wrangler.ts";

export interface Upload {
  accountId: string;
  declared: WranglerConfig;
  plan: Plan;
  storage: Storage;
  /** Only those that the Worker lacks. */
  secrets: Record<string, string>;
}

/** The kinds of binding that `keep_vars` keeps. */
const VALUE_TYPES = ["plain_text", "json", "secret_text", "secret_key"];

/** The API gives null for what is unset, and wrangler's config has no nulls. */
const withoutNulls = (value: object): object => JSON.parse(JSON.stringify(value, (_key, each) => each ?? undefined));

/** A binding that the Worker has is inherited by its name, so no value of it passes through here. */
function bindings({ declared, plan: { name, worker, vars }, storage }: Upload): object {
  const present = worker?.bindings ?? [];
  const isNew = (binding: string): boolean => !present.some((each) => each.name === binding);
  const ifNew = (binding: string, fields: object): object[] => (isNew(binding) ? [{ binding, ...fields }] : []);
  const inherited = present.filter(({ type }) => !VALUE_TYPES.includes(type));
  return {
    d1_databases: ifNew("DB", { database_name: name, database_id: storage.databaseId }),
    kv_namespaces: ifNew("OAUTH_KV", { id: storage.kvId }),
    r2_buckets: storage.bucket ? ifNew("FILES", { bucket_name: storage.bucket }) : [],
    durable_objects: { bindings: declared.durable_objects.bindings.filter((each) => isNew(each.name)) },
    ratelimits: declared.ratelimits
      .filter((each) => isNew(each.name))
      .map((each) => ({ ...each, namespace_id: storage.limiterId })),
    vars,
    keep_vars: true,
    unsafe: { bindings: inherited.map((each) => ({ name: each.name, type: "inherit" })) },
  };
}

/** Wrangler resets each of these that a config leaves out. It leaves routes and domains alone if none is named. */
function settings({ declared, plan: { worker, onWorkersDev } }: Upload): object {
  const { redact_query_string } = declared.observability;
  // A Worker without this setting has its logs off, and one of release 1.0 lacks the redaction.
  const keptObservability = worker?.observability && { redact_query_string, ...worker.observability };
  return withoutNulls({
    compatibility_flags: [...new Set([...declared.compatibility_flags, ...(worker?.compatibility_flags ?? [])])],
    triggers: { crons: worker?.crons.length ? worker.crons : declared.triggers.crons },
    observability: worker ? keptObservability : declared.observability,
    workers_dev: onWorkersDev,
    preview_urls: worker?.hasPreviews ?? false,
    placement: worker?.placement,
    limits: worker?.limits,
    logpush: worker?.logpush,
    tail_consumers: worker?.tail_consumers,
  });
}

export async function uploadWorker(upload: Upload): Promise<void> {
  const { accountId, declared, plan, secrets } = upload;
  const config = {
    account_id: accountId,
    name: plan.name,
    main: WORKER_BUNDLE,
    no_bundle: true,
    compatibility_date: declared.compatibility_date,
    migrations: declared.migrations,
    ...bindings(upload),
    ...settings(upload),
  };
  const args = ["deploy", "--secrets-file", "secrets.json", "--no-experimental-provision"];
  await wrangler(args, { config, secrets });
}
