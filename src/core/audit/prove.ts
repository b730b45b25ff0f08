import type { Proof } from "../../schema/log.ts";
import { type StoredLine, textOf } from "../history/lines.ts";
import { askLog, divergedFailure, pinSoundLog, reportDivergence, witnessedHead } from "../log/client.ts";
import type { SignedHead } from "../log/store.ts";
import { unavailable } from "../model/failure.ts";
import type { Entry } from "../model/registry.ts";
import type { Workspace } from "../platform/workspace.ts";

/** An entry with its text and its inclusion proof, as `openIncluded` reads it. */
export type ProvenLine = Proof["record"];

export type LineToProve = Pick<StoredLine, "index" | "entry" | "content" | "detail">;

async function witnessLines(workspace: Workspace, lines: LineToProve[]): Promise<SignedHead> {
  // First, so that damage is not reported as a lack of witnesses.
  await pinSoundLog(workspace);
  const size = lines.reduce((most, { index }) => Math.max(most, index + 1), 0);
  return witnessedHead(workspace, size);
}

/** Proves all of `lines`, in their order, under one checkpoint: the newest, or a cosigned one that covers them. */
export async function proveLines(
  workspace: Workspace,
  lines: LineToProve[],
  { witnessed }: { witnessed?: boolean } = {},
): Promise<{ checkpoint: string; proven: ProvenLine[] }> {
  const head = witnessed ? await witnessLines(workspace, lines) : undefined;
  const asked = lines.map(({ index, entry }) => ({ index, entry }));
  const { state, paths } = await askLog(workspace, (log) => log.prove(asked, head?.size));
  if (state.divergence) throw divergedFailure(state.divergence);
  if (head && head.key !== state.key) throw unavailable("The log restarted while the proof was made.");

  const proven: ProvenLine[] = [];
  for (const [position, line] of lines.entries()) {
    const inclusion = paths[position];
    if (!inclusion) throw await reportDivergence(workspace, line.index);
    const entry = JSON.parse(line.entry) as Entry;
    proven.push({ index: line.index, entry: { ...entry }, ...textOf(line, entry), inclusion });
  }
  return { checkpoint: (head ?? state).checkpoint, proven };
}
