// What a deployment's database holds, and its migrations.
import { CliError, EXIT } from "../common/output.ts";
import { MIGRATIONS_FOLDER, migrationNames } from "../server/runtime.ts";
import type { Account } from "./account.ts";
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
  const tables = await names("SELECT name FROM sqlite_master WHERE type = 'table'");
  const hasLedger = tables.includes("ledger");
  if (!hasLedger && !tables.every((table) => SYSTEM_TABLE.test(table)))
    throw new CliError(EXIT.usage, `The database ${id} has tables that are not Cairn's. Pass another --name.`);
  const applied = tables.includes("d1_migrations") ? await names("SELECT name FROM d1_migrations") : [];
  const unknown = applied.find((name) => !known.includes(name));
  if (unknown)
    throw new CliError(EXIT.usage, `The database is from a newer Cairn (it has migration ${unknown}). Deploy that.`);
  return {
    pendingMigrations: known.filter((name) => !applied.includes(name)),
    hasHistory: hasLedger && (await names("SELECT 'entry' AS name FROM ledger LIMIT 1")).length > 0,
  };
}

export async function applyMigrations(account: Account, name: string, id: string): Promise<void> {
  const database = { binding: "DB", database_name: name, database_id: id, migrations_dir: MIGRATIONS_FOLDER };
  const config = { account_id: account.id, d1_databases: [database] };
  await wrangler(["d1", "migrations", "apply", "DB", "--remote"], { "wrangler.json": config });
}
