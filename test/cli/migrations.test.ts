import { expect, it, onTestFinished } from "vitest";
import { runSql } from "../../src/cli/server/control.ts";
import { launch, migrate, runtimeOptions } from "../../src/cli/server/runtime.ts";
import { newFolder } from "../support/node.ts";

it("names a migration that fails, and keeps none of it", async () => {
  const runtime = launch(await runtimeOptions({ port: 0, data: newFolder(), settings: {} }));
  onTestFinished(() => runtime.dispose());
  await runSql(runtime, { sql: "CREATE TABLE tokens (in_the_way)" });
  await expect(migrate(runtime)).rejects.toThrow(/^Migration 0000_tables.sql failed.*`tokens` already exists/);
  const left = "SELECT name FROM d1_migrations UNION SELECT name FROM sqlite_master WHERE name = 'ledger'";
  expect((await runSql(runtime, { sql: left })).results).toEqual([]);
});
