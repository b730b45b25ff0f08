import { interceptD1, useSettings } from "./workerd.ts";

/** Runs `work` on a database that counts the rows which its selects read: in all, and in the costliest one. */
export async function countRowsRead(work) {
  const read = { total: 0, most: 0, costliest: "" };
  const DB = interceptD1(async (run, _sql, statements) => {
    for (const { real, sql } of statements.filter(({ sql }) => /^\s*(select|with)/i.test(sql))) {
      // Only `all` reports its cost, and a select can be run twice.
      const { rows_read } = (await real.all()).meta;
      read.total += rows_read;
      if (rows_read > read.most) Object.assign(read, { most: rows_read, costliest: sql });
    }
    return run();
  });
  useSettings({ DB });
  const result = await work(DB);
  useSettings({});
  return { ...read, result };
}
