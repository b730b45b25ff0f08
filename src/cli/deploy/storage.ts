// Finds or creates what a deployment must have to itself. What its Worker is bound to counts, under whatever name.
import { createHash } from "node:crypto";
import { CliError, EXIT } from "../common/output.ts";
import { type Account, ERROR_CODES, listAll, onCode } from "./account.ts";
import { bindingOf, othersBindings, type Worker } from "./worker.ts";

export interface Storage {
  databaseId: string;
  kvId: string;
  /** Missing on an account without R2. */
  bucket?: string;
  limiterId: string;
}

/** What is undefined is yet to be created. */
export interface FoundStorage extends Partial<Storage> {
  hasR2: boolean;
  limiterId: string;
}

/** Those that D1 and R2 know. Durable Objects know more, so a Worker's CAIRN_LOCATION_HINT can be another. */
export const LOCATIONS = ["wnam", "enam", "weur", "eeur", "apac", "oc"];

const kvTitle = (name: string): string => `${name}-oauth`;
const bucketName = (name: string): string => `${name}-files`;

async function findDatabase(account: Account, name: string): Promise<string | undefined> {
  const all = await listAll<{ name: string; uuid: string }>(account, "/d1/database");
  return all.find((database) => database.name === name)?.uuid;
}

async function findKv(account: Account, name: string): Promise<string | undefined> {
  const all = await listAll<{ title: string; id: string }>(account, "/storage/kv/namespaces");
  return all.find(({ title }) => title === kvTitle(name))?.id;
}

function findBucket(account: Account, name: string): Promise<{ hasR2: boolean; bucket?: string }> {
  return account
    .call(`/r2/buckets/${bucketName(name)}`)
    .then(() => ({ hasR2: true, bucket: bucketName(name) }))
    .catch(onCode(ERROR_CODES.noBucket, { hasR2: true }))
    .catch(onCode(ERROR_CODES.noR2, { hasR2: false }));
}

/** Limiters of one account that have the same id share their counts. */
function freeLimiterId(name: string, taken: Map<unknown, string>): string {
  let id = (createHash("sha256").update(name).digest().readUInt32BE() >>> 2) + 1;
  while (taken.has(String(id))) id++;
  return String(id);
}

export async function findStorage(account: Account, name: string, worker: Worker | undefined): Promise<FoundStorage> {
  const databaseId = bindingOf(worker, "DB")?.id;
  const kvId = bindingOf(worker, "OAUTH_KV")?.namespace_id;
  const bucket = bindingOf(worker, "FILES")?.bucket_name;
  const limiterId = bindingOf(worker, "RATE_LIMITER")?.namespace_id;
  if (databaseId && kvId && bucket && limiterId) return { databaseId, kvId, bucket, limiterId, hasR2: true };

  const others = await othersBindings(account, name);
  const taken = new Map(others.map((other) => [other.id ?? other.namespace_id ?? other.bucket_name, other.worker]));
  const unshared = (what: string, id: string | undefined): string | undefined => {
    if (!id || !taken.has(id)) return id;
    throw new CliError(
      EXIT.usage,
      `The ${what} belongs to the Worker ${taken.get(id)}. Pass that as --name to upgrade it, or another name for a new workspace.`,
    );
  };
  const r2 = bucket ? { hasR2: true, bucket } : await findBucket(account, name);
  return {
    databaseId: databaseId ?? unshared(`database ${name}`, await findDatabase(account, name)),
    kvId: kvId ?? unshared(`KV namespace ${kvTitle(name)}`, await findKv(account, name)),
    bucket: bucket ?? unshared(`bucket ${bucketName(name)}`, r2.bucket),
    hasR2: r2.hasR2,
    limiterId: limiterId ?? freeLimiterId(name, taken),
  };
}

/** What `createMissing` would create, in words. */
export function missingStorage(name: string, { databaseId, kvId, bucket, hasR2 }: FoundStorage): string[] {
  return [
    ...(databaseId ? [] : [`the database ${name}`]),
    ...(kvId ? [] : [`the KV namespace ${kvTitle(name)}`]),
    ...(bucket || !hasR2 ? [] : [`the bucket ${bucketName(name)}`]),
  ];
}

export async function createMissing(
  account: Account,
  name: string,
  found: FoundStorage,
  hint: string | undefined,
): Promise<Storage> {
  const location = LOCATIONS.find((known) => known === hint);
  const create = (path: string, body: object): Promise<Record<"uuid" | "id" | "name", string>> =>
    account.call(path, body);
  let { databaseId, kvId, bucket } = found;
  databaseId ??= (await create("/d1/database", { name, primary_location_hint: location })).uuid;
  kvId ??= (await create("/storage/kv/namespaces", { title: kvTitle(name) })).id;
  if (found.hasR2) bucket ??= (await create("/r2/buckets", { name: bucketName(name), locationHint: location })).name;
  return { databaseId, kvId, bucket, limiterId: found.limiterId };
}
