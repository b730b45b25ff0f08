// What the web view reads. Each operation checks what it returns, so that no page shows damaged history as sound.

import * as z from "zod";
import { verifyChain } from "../../schema/log.ts";
import * as shape from "../../schema/pages.ts";
import { listSessions } from "../../schema/sessions.ts";
import { taskId } from "../../schema/tasks.ts";
import { LIMITS } from "../../schema/vocabulary.ts";
import { witnessOption } from "../../schema/witnesses.ts";
import { streamMeasuredExport } from "../audit/export.ts";
import { readSignedRestarts } from "../audit/verify/restarts.ts";
import { readActors } from "../history/activity.ts";
import { pinLog } from "../log/client.ts";
import { taskNotFound } from "../model/task.ts";
import { defineInternal } from "../operation/operation.ts";
import { readProjectIds } from "../projects/names.ts";
import { readSignedCards } from "./cards.ts";
import { nameOwners, readShown } from "./entries.ts";
import { readLandmarks } from "./landmarks.ts";
import { readCardLists } from "./lists.ts";
import { readLogFindings, verifyAndKeep } from "./log.ts";
import { PageCheck } from "./page-check.ts";
import { readShownProjects } from "./projects.ts";
import { readSignedRowProblems } from "./rows.ts";
import { readNewestSessions, readShownSession } from "./session.ts";
import { readShownTask } from "./task.ts";

export type { Restart } from "../audit/verify/restarts.ts";
export type { TaskCard } from "./cards.ts";
export type { EntryLink, ShownEntry } from "./entries.ts";
export type { CardList } from "./lists.ts";
export type { LogFindings } from "./log.ts";
export type { ShownProject } from "./projects.ts";
export type { CheckedSession, ShownSession } from "./session.ts";
export type { ShownTask, SoundTask, TimelineItem } from "./task.ts";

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
  handler: ({ workspace }, { ids }) => readSignedCards(new PageCheck(workspace), ids, { withDescription: true }),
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
  async handler({ workspace }, { id }) {
    const { landmarks } = await readLandmarks(workspace, [id]);
    const latest = [...(landmarks.get(id)?.changes.values() ?? [])].at(-1);
    if (latest === undefined) throw taskNotFound(id);
    return latest;
  },
});

export const pageQuestions = defineInternal({
  name: "page_questions",
  role: "auditor",
  input: taskIds,
  async handler({ workspace }, { ids }) {
    const { landmarks } = await readLandmarks(workspace, ids);
    return readShown(
      new PageCheck(workspace),
      [...landmarks.values()].flatMap(({ questions }) => questions.slice(-1)),
    );
  },
});

export const pageEntries = defineInternal({
  name: "page_entries",
  role: "auditor",
  input: shape.showEntries,
  async handler({ workspace }, { indexes }) {
    const shown = await readShown(new PageCheck(workspace), indexes);
    await nameOwners(workspace, shown);
    return shown;
  },
});

export const pageActors = defineInternal({
  name: "page_actors",
  role: "auditor",
  input: z.strictObject({}),
  handler: ({ workspace }) => readActors(workspace),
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
      projects: await readShownProjects(new PageCheck(workspace), ids),
      later: named.length > ids.length ? ids.at(-1) : undefined,
    };
  },
});

export const pageTokenProblems = defineInternal({
  name: "page_token_problems",
  role: "admin",
  isOpenToPeople: true,
  input: z.strictObject({ names: z.array(z.string()).describe("From the caller's own list of tokens") }),
  handler: ({ workspace }, { names }) => readSignedRowProblems(new PageCheck(workspace.unscoped()), "token", names),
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

export const pageRestarts = defineInternal({
  name: "page_restarts",
  role: "auditor",
  input: z.strictObject({}),
  handler: ({ workspace }) => readSignedRestarts(workspace),
});

export const pageLogFindings = defineInternal({
  name: "page_log_findings",
  role: "auditor",
  isUnscoped: true,
  input: z.strictObject({}),
  handler: ({ workspace }) => readLogFindings(workspace),
});

export const pageVerify = defineInternal({
  name: "page_verify",
  role: "auditor",
  isUnscoped: true,
  input: verifyChain.pick({ cursor: true }),
  handler: verifyAndKeep,
});

/** The export for a browser, which does not look at a file's last line before it calls the download complete. */
export const pageExport = defineInternal({
  name: "page_export",
  role: "auditor",
  isUnscoped: true,
  input: z.strictObject(witnessOption),
  handler: ({ workspace, requestId }, { witnessed }) => streamMeasuredExport(workspace, requestId, witnessed),
});
