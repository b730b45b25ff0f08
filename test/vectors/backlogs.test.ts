// Parts of real backlogs. CAIRN_VECTORS names a folder with a copy: see docs/development.md.
import { resolve } from "node:path";
import { beforeAll, expect, it } from "vitest";
import { imported, logSize } from "../support/backlogs.ts";
import { startServer } from "../support/node.ts";

const folder = process.env.CAIRN_VECTORS;
if (!folder) throw new Error("Set CAIRN_VECTORS to the folder that holds the outside test vectors.");

let server;

beforeAll(async () => {
  server = await startServer();
});

it.each([
  ["beads", "beads", { created: 18, closed: 14 }, "bd-hlsw.4", { parent_id: "bd-hlsw", status: "DONE" }],
  ["taskmaster", "taskmaster", { created: 30, closed: 11 }, "23.4", { parent_id: "23", depends_on: ["23.2", "23.3"] }],
  ["backlog", "backlogmd", { created: 17, closed: 12 }, "BACK-4.3", { parent_id: "BACK-4", depends_on: ["BACK-4.2"] }],
])("imports the %s sample, once", async (format, name, counts, id, fields) => {
  // Absolute, because the command runs in another folder.
  const path = resolve(folder, "backlogs", name);
  const report = await imported(server, format, path, format);
  expect(report).toMatchObject(counts);
  expect(report.stored[id]).toMatchObject(fields);
  const size = await logSize(server);
  await imported(server, format, path, format);
  expect([await logSize(server), (await server.admin.verify()).valid]).toEqual([size, true]);
});
