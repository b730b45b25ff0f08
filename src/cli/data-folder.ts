// The local data folder. Its layout is a stored format: later releases must open it as it is.
import { mkdir, readFile } from "node:fs/promises";
import { join } from "node:path";
import { lock } from "proper-lockfile";
import { randomHex } from "../core/proof/hash.ts";
import { generateKey } from "../core/proof/note.ts";
import { writeWhole } from "./files.ts";
import { CliError, EXIT } from "./output.ts";

export const DEFAULT_DATA = ".cairn";
export const ADMIN_TOKEN_FILE = "admin-token";
const SIGNING_KEY_FILE = "signing-key";

export function uniqueOrigin(): string {
  return `cairn/${randomHex(8)}`;
}

/** Two servers on one folder would run two copies of each Durable Object. Returns the function that unlocks. */
export async function lockFolder(folder: string): Promise<() => Promise<void>> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  // A killed server leaves its lock behind, which goes stale within the time of these retries.
  const retries = { retries: 16, factor: 1, minTimeout: 250 };
  const options = { lockfilePath: join(folder, "lock"), stale: 2000, retries, onCompromised: () => undefined };
  return lock(folder, options).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "ELOCKED") throw error;
    throw new CliError(EXIT.usage, `Another server is using ${folder}. Stop it, or pass another --data.`);
  });
}

async function keptSecret(path: string, generate: () => Promise<string>): Promise<string> {
  try {
    return (await readFile(path, "utf8")).trim();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "ENOENT") throw error;
    const value = await generate();
    await writeWhole(path, `${value}\n`, 0o600);
    return value;
  }
}

/** The CAIRN_ settings of the environment, with the two required secrets generated once where it lacks them. */
export async function localSettings(folder: string): Promise<Record<string, string>> {
  const given = Object.entries(process.env).filter(([name, value]) => name.startsWith("CAIRN_") && value);
  const settings = Object.fromEntries(given) as Record<string, string>;
  settings.CAIRN_ADMIN_TOKEN ??= await keptSecret(join(folder, ADMIN_TOKEN_FILE), async () => `cairn_${randomHex(32)}`);
  settings.CAIRN_SIGNING_KEY ??= await keptSecret(
    join(folder, SIGNING_KEY_FILE),
    async () => (await generateKey(uniqueOrigin())).signingKey,
  );
  return { ...settings, CAIRN_LOCAL: "true" };
}
