import * as z from "zod";
import * as shape from "../../schema/backups.ts";
import { streamPieces } from "../audit/export.ts";
import { defineOperation, READS } from "../operation/operation.ts";
import { backupPieces, listBackups } from "./read.ts";

const FOR_ADMINS = { role: "admin", isUnscoped: true, tool: false, hints: READS } as const;

export const backupList = defineOperation({
  ...FOR_ADMINS,
  name: "backup_list",
  title: "List backups",
  description: "Lists the backups in the bucket, one for each log, also those that an earlier deployment made.",
  rest: { method: "GET", path: "/backups" },
  input: z.strictObject({}),
  output: shape.backupList,
  handler: async ({ workspace }) => ({ backups: await listBackups(workspace) }),
});

export const backupGet = defineOperation({
  ...FOR_ADMINS,
  name: "backup_get",
  title: "Download a backup",
  description: "Streams one log's backup as an export, for `cairn verify` and `cairn restore`.",
  rest: { method: "GET", path: "/backups/export", mediaType: "application/x-ndjson" },
  input: shape.backupRange,
  output: z.custom<ReadableStream<Uint8Array>>(),
  handler: ({ workspace, requestId }, { log, from }) => streamPieces(backupPieces(workspace, log, from), requestId),
});
