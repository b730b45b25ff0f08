// The wire shapes of search and activity.
import * as z from "zod";
import * as field from "./fields.ts";
import { historyPage } from "./tasks.ts";
import { THOUGHT_TYPES } from "./vocabulary.ts";

const type = z.enum(THOUGHT_TYPES);

function cursorLike(pattern: RegExp): z.ZodOptional<z.ZodString> {
  // A refinement, so that the pattern takes no room in the list of tools.
  return z
    .string()
    .refine((text) => pattern.test(text), "must be the next_cursor of an earlier page")
    .optional();
}

const filters = {
  project_id: field.label.optional(),
  task_id: field.label.optional(),
  actor: field.label.optional(),
};

export const searchHistory = z.strictObject({
  query: field.title,
  ...filters,
  type: type.optional(),
  limit: field.limit,
  cursor: cursorLike(/^s\d{1,15}(-\d{1,15}){3}$/),
});

export const searchResult = z.object({
  task_id: z.string(),
  log_index: z.int(),
  kind: z.string(),
  record_id: z.string().optional(),
  type: type.optional(),
  actor: z.string(),
  at: z.string(),
  snippet: z.string(),
  superseded_by: z.string().optional().describe("The latest record that replaces this one"),
});

export const searchPage = z.object({
  results: z.array(searchResult),
  ...field.continued,
  building: z.literal(true).optional().describe("The index has not reached the newest entries"),
  warning: z.string().optional().describe("Says the same in a sentence, with how far it has come"),
});

export const listActivity = z.strictObject({
  cursor: cursorLike(/^c(-1|\d{1,15})$/),
  since: field.time.optional(),
  until: field.time.optional(),
  ...filters,
  kind: field.label.optional(),
  order: z.enum(["oldest", "newest"]).optional(),
  limit: field.limit,
  wait_seconds: field.waitSeconds,
});

export const activityPage = historyPage.extend({
  has_more: z.boolean().describe("The page ended before the ledger did, even if it is empty"),
});

export type SearchHistory = z.infer<typeof searchHistory>;
export type SearchResult = z.infer<typeof searchResult>;
export type SearchPage = z.infer<typeof searchPage>;
export type ListActivity = z.infer<typeof listActivity>;
