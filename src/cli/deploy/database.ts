// What a deployment's database holds, and its migrations.
import { CliError, EXIT } from "../common/output.ts";
import { MIGRATIONS_FOLDER, migrationNames } from "../server/runtime.ts";
import { type Account, ERROR_CODES, onCode } from "./account.ts";
import { wrangler } from "./wrangler.ts";

export interface DatabaseState {
  pendingMigrations: string[];
  hasHistory: boolean;
}

/** Tables of SQLite, D1 and wrangler, which say nothing about whose database it is. */
const SYSTEM_TABLE = /^(sqlite_|_cf_|d1_)/;

export async function inspectDatabase(account: Account, id: string | undefined): Promise<DatabaseState> {
  const known = await migrationNames();
  if (!id) return { pendingMigrations: known, hasHistory: false };
  const names = async (sql: string): Promise<string[]> => {
    const [{ results }] = await account.call<[{ results: { name: string }[] }]>(`/d1/database/${id}/query`, { sql });
    return results.map(({ name }) => name);
  };
  const tables = await names("SELECT name FROM sqlite_master WHERE type = 'table'").catch(
    onCode(ERROR_CODES.noDatabase, undefined),
  );
  if (!tables)
    throw new CliError(
      EXIT.usage,
      `The Worker is bound to the database ${id}, which no longer exists. To get an empty one to restore a backup into, remove the binding DB in Cloudflare's dashboard, and deploy again.`,
    );
  const applied = tables.includes("d1_migrations") ? await names("SELECT name FROM d1_migrations") : [];
  const isCairns = applied.some((name) => known.includes(name));
  if (!isCairns && !tables.every((table) => SYSTEM_TABLE.test(table)))
    throw new CliError(
      EXIT.usage,
      `The database ${id} has tables, but its d1_migrations names no migration of Cairn's. If it is another program's, pass another --name.`,
    );
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown)
    throw new CliError(EXIT.usage, `The database is from a newer Cairn (it has migration ${unknown}). Deploy that.`);
  return {
    pendingMigrations: known.filter((name) => !applied.includes(name)),
    hasHistory: isCairns && (await names("SELECT 'entry' AS name FROM ledger LIMIT 1")).length > 0,
  };
}

export async function applyMigrations(account: Account, name: string, id: string): Promise<void> {
  const database = { binding: "DB", database_name: name, database_id: id, migrations_dir: MIGRATIONS_FOLDER };
  await wrangler(["d1", "migrations", "apply", "DB", "--remote"], {
    config: { account_id: account.id, d1_databases: [database] },
    advice: 'If D1 says "incomplete input", first follow "If a migration rejects a trigger" in the manual.',
  });
}
