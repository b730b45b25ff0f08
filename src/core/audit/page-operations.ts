// What the web view reads. Each operation checks what it returns, so that no page shows damaged history as sound.

import * as z from "zod";
import * as shape from "../../schema/pages.ts";
import { listSessions } from "../../schema/sessions.ts";
import { taskId } from "../../schema/tasks.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { pinLog } from "../log/client.ts";
import { defineInternal } from "../operation/operation.ts";
import { readProjectIds } from "../projects/names.ts";
import { fitsOneRequest } from "./export.ts";
import { readSignedCards } from "./shown/cards.ts";
import { readShown } from "./shown/entries.ts";
import { readCardLists } from "./shown/lists.ts";
import { readOpenQuestions } from "./shown/outlook.ts";
import { readShownProjects } from "./shown/projects.ts";
import { Reader } from "./shown/reader.ts";
import { readSignedRowProblems } from "./shown/rows.ts";
import { readNewestSessions, readShownSession } from "./shown/session.ts";
import { readLatestChange, readShownTask } from "./shown/task.ts";

export type { TaskCard } from "./shown/cards.ts";
export type { Place, ShownEntry } from "./shown/entries.ts";
export type { CardList } from "./shown/lists.ts";
export type { ShownProject } from "./shown/projects.ts";
export type { CheckedSession, ShownSession } from "./shown/session.ts";
export type { ShownTask, SoundTask, TimelineItem } from "./shown/task.ts";

const taskIds = z.strictObject({ ids: z.array(z.string()).max(LIMITS.pageItems) });

export const pageCardLists = defineInternal({
  name: "page_card_lists",
  role: "auditor",
  input: shape.listCards,
  handler: ({ workspace }, input) => readCardLists(workspace, input),
});

export const pageCards = defineInternal({
  name: "page_cards",
  role: "auditor",
  input: taskIds,
  handler: ({ workspace }, { ids }) => readSignedCards(new Reader(workspace), ids, { withDescription: true }),
});

export const pageTask = defineInternal({
  name: "page_task",
  role: "auditor",
  input: shape.showTask,
  handler: readShownTask,
});

export const pageLatestEntry = defineInternal({
  name: "page_latest_entry",
  role: "auditor",
  input: taskId,
  handler: ({ workspace }, { id }) => readLatestChange(workspace, id),
});

export const pageQuestions = defineInternal({
  name: "page_questions",
  role: "auditor",
  input: taskIds,
  handler: async ({ workspace }, { ids }) => readShown(new Reader(workspace), await readOpenQuestions(workspace, ids)),
});

export const pageEntries = defineInternal({
  name: "page_entries",
  role: "auditor",
  input: shape.showEntries,
  handler: ({ workspace }, { indexes }) => readShown(new Reader(workspace), indexes),
});

export const pageSessions = defineInternal({
  name: "page_sessions",
  role: "auditor",
  input: listSessions.pick({ cursor: true }),
  handler: ({ workspace }, { cursor }) => readNewestSessions(workspace, cursor),
});

export const pageSession = defineInternal({
  name: "page_session",
  role: "auditor",
  input: shape.showSession,
  handler: ({ workspace }, input) => readShownSession(workspace, input),
});

export const pageProjects = defineInternal({
  name: "page_projects",
  role: "auditor",
  input: shape.showProjects,
  async handler({ workspace }, { id, after = "" }) {
    const named = id === undefined ? await readProjectIds(workspace, after, LIMITS.pageItems + 1) : [id];
    const ids = named.slice(0, LIMITS.pageItems);
    return {
      projects: await readShownProjects(new Reader(workspace), ids),
      later: named.length > ids.length ? ids.at(-1) : undefined,
    };
  },
});

export const pageTokenProblems = defineInternal({
  name: "page_token_problems",
  role: "admin",
  input: z.strictObject({ names: z.array(z.string()) }),
  handler: ({ workspace }, { names }) => readSignedRowProblems(new Reader(workspace), "token", names),
});

/** Whether the log knows of damage anywhere. It verifies nothing itself. */
export const pageKnownDamage = defineInternal({
  name: "page_known_damage",
  role: "auditor",
  input: z.strictObject({}),
  async handler({ workspace }) {
    const { divergence, audit } = await pinLog(workspace);
    return {
      isHalted: divergence !== null,
      isWrongKey: divergence?.isWrongKey === true,
      isDamaged: audit.damaged.length > 0,
    };
  },
});

export const pageExportFits = defineInternal({
  name: "page_export_fits",
  role: "auditor",
  isUnscoped: true,
  input: z.strictObject({}),
  handler: ({ workspace }) => fitsOneRequest(workspace),
});
