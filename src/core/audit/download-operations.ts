import * as z from "zod";
import { defineInternal } from "../operation/operation.ts";
import { streamMeasuredExport } from "./export.ts";

/** The export for a browser, which does not look at a file's last line before it calls the download complete. */
export const pageExport = defineInternal({
  name: "page_export",
  role: "auditor",
  isUnscoped: true,
  input: z.strictObject({}),
  handler: ({ workspace, requestId }) => streamMeasuredExport(workspace, requestId),
});
