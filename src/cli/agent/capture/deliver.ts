// Turns what a session recorded into parts, and sends them.
import { rmSync, statSync } from "node:fs";
import { basename } from "node:path";
import { callApi } from "../../common/api.ts";
import { codeOf, taskPath } from "../../common/client.ts";
import { namesIn, readKept, statePath } from "../../common/user-files.ts";
import { takeSettled } from "./attempts.ts";
import { connectionOf, leaveSign } from "./connection.ts";
import { schedule, unschedule, unsentSessions } from "./schedule.ts";
import { readSession, withSession } from "./session.ts";
import { drain, KEEP_MS, type SpooledPart, spool, spooled, trimSpool } from "./spool.ts";
import { readUsage, takeUncounted } from "./usage.ts";

/** These refuse one part, so the next is still worth a try. */
const OWN_FAULTS = ["INVALID_PARAMS", "ERR_CONFLICT", "ERR_TOO_LARGE", "ERR_NOT_FOUND", "ERR_FORBIDDEN"];

/** Returns the session's spooled parts. None is sent before the session's file counts it, so a crash here loses nothing. */
async function seal(key: string): Promise<string[]> {
  const snapshot = readSession(key);
  if (!snapshot) return spooled(`${key}.`);
  // Logs can be long, and hooks must not wait for the lock meanwhile.
  const totals = await readUsage(snapshot);
  return withSession(key, ({ program, recordings }) => {
    for (const recording of recordings) {
      const { url, taskId, transcriptId, events, commits, counted } = recording;
      const usage = takeUncounted(counted, totals.get(transcriptId) ?? []);
      for (const content of drain({ events: takeSettled(events), commits, usage }))
        spool(key, {
          url,
          taskId,
          body: { transcript_id: transcriptId, part: recording.parts++, program, ...content },
        });
    }
    const paths = spooled(`${key}.`);
    if (paths.length > 0) schedule(key);
    return paths;
  });
}

async function sendPart(path: string): Promise<void> {
  const part = readKept<SpooledPart>(path);
  if (!part) return;
  const { url, taskId, body } = part;
  const connection = connectionOf(body.program);
  if (connection?.url !== url) throw new Error(`It is for ${url}, to which ${body.program} is no longer connected.`);
  await (await callApi({ ...connection, answerSeconds: 20 }, "POST", `${taskPath(taskId)}/transcripts`, body)).json();
  rmSync(path, { force: true });
  leaveSign(body.program, "delivered");
}

/** Returns why parts still wait, if any do. */
export async function deliver(key: string): Promise<string | undefined> {
  let cause: string | undefined;
  for (const path of await seal(key)) {
    try {
      await sendPart(path);
    } catch (error) {
      cause = (error as Error).message;
      if (!OWN_FAULTS.includes(codeOf(error) ?? "")) break;
    }
  }
  if (cause) return cause;
  if (!readSession(key)) return void unschedule(key);
  await withSession(key, ({ recordings }) => {
    const hasMore = recordings.some(({ events, commits }) => events.length + commits.length > 0);
    if (!hasMore && spooled(`${key}.`).length === 0) unschedule(key);
  });
  return undefined;
}

/** Keeps the spool within its bounds, and forgets sessions that have long been idle. */
export function tidy(): void {
  for (const path of trimSpool())
    leaveSign(basename(path).split("-")[0] as string, "failed", "Parts that could not be sent were dropped.");
  const unsent = unsentSessions();
  for (const key of namesIn(statePath("sessions")).filter((name) => !unsent.includes(name))) {
    const folder = statePath("sessions", key);
    const usedAt = statSync(folder, { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - usedAt > KEEP_MS) rmSync(folder, { recursive: true, force: true });
  }
}
