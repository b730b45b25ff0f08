// A turn's prompt waits here, since the agent may claim a task later in that turn.
import { rmSync, statSync } from "node:fs";
import type { TranscriptEvent } from "../../../schema/transcripts.ts";
import { keep, namesIn, readKept, statePath } from "../../common/user-files.ts";

const DAY_MS = 24 * 60 * 60 * 1000;

const promptPath = (key: string): string => statePath("prompts", key);

export const keepPrompt = (key: string, prompt: TranscriptEvent): void => keep(promptPath(key), prompt);

export const waitingPrompt = (key: string): TranscriptEvent | undefined => readKept(promptPath(key));

export const forgetPrompt = (key: string): void => rmSync(promptPath(key), { force: true });

/** A program that is killed never ends its turn. */
export function forgetOldPrompts(): void {
  for (const key of namesIn(statePath("prompts"))) {
    const keptAt = statSync(promptPath(key), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    if (Date.now() - keptAt > DAY_MS) forgetPrompt(key);
  }
}
