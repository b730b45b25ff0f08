// The local data folder. Its layout is a stored format: later releases must open it as it is.
import { randomBytes } from "node:crypto";
import { existsSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { randomHex } from "../../core/proof/hash.ts";
import { generateKey } from "../../core/proof/note.ts";
import { writeWhole } from "./files.ts";
import { CliError, EXIT } from "./output.ts";

export const DEFAULT_DATA = ".cairn";
export const ADMIN_TOKEN_FILE = "admin-token";
export const WEBHOOK_SECRET_FILE = "webhook-secret";
export const SIGNING_KEY_FILE = "signing-key";

export function uniqueOrigin(): string {
  return `cairn/${randomHex(8)}`;
}

export async function newAdminToken(): Promise<string> {
  return `cairn_${randomHex(32)}`;
}

/** The SQLite files of D1. Miniflare makes its own `metadata.sqlite` there at every start. */
export async function databaseFiles(folder: string): Promise<string[]> {
  const d1 = join(folder, "d1", "miniflare-D1DatabaseObject");
  const names = existsSync(d1) ? await readdir(d1) : [];
  return names.filter((name) => name.endsWith(".sqlite")).map((name) => join(d1, name));
}

/** Any other key would be unable to sign the log that the database belongs to. */
async function firstSigningKey(folder: string): Promise<string> {
  if ((await databaseFiles(folder)).every((path) => basename(path) === "metadata.sqlite"))
    return (await generateKey(uniqueOrigin())).signingKey;
  const path = join(folder, SIGNING_KEY_FILE);
  throw new CliError(
    EXIT.usage,
    `${folder} holds a database but no signing key. Put the key back as ${path}, or set CAIRN_SIGNING_KEY to it. ` +
      "If it is lost, start a new log: save the output of `cairn keygen` as that file, readable by you alone, " +
      "start the server, and as an admin POST /v1/log/restart.",
  );
}

export async function keptSecret(path: string, generate: () => Promise<string>): Promise<string> {
  try {
    return (await readFile(path, "utf8")).trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    const value = await generate();
    await writeWhole(path, `${value}\n`, 0o600);
    return value;
  }
}

/** The CAIRN_ settings of the environment, with these secrets generated once where it lacks them. */
export async function localSettings(folder: string): Promise<Record<string, string>> {
  const given = Object.entries(process.env).filter(([name, value]) => name.startsWith("CAIRN_") && value);
  const settings = Object.fromEntries(given) as Record<string, string>;
  settings.CAIRN_SIGNING_KEY ??= await keptSecret(join(folder, SIGNING_KEY_FILE), () => firstSigningKey(folder));
  settings.CAIRN_ADMIN_TOKEN ??= await keptSecret(join(folder, ADMIN_TOKEN_FILE), newAdminToken);
  settings.CAIRN_WEBHOOK_SECRET ??= await keptSecret(
    join(folder, WEBHOOK_SECRET_FILE),
    async () => `whsec_${randomBytes(32).toString("base64")}`,
  );
  return { ...settings, CAIRN_LOCAL: "true" };
}
