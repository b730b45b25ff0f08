// Stores a command's output and commits as its transcript, where no hook recorded a better one.
import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import { parseReflog, REFLOG } from "../agent/capture/commits.ts";
import { knownSecrets, scrubText } from "../agent/capture/scrub.ts";
import { wasRecorded } from "../agent/capture/session.ts";
import { drain } from "../agent/capture/spool.ts";
import { codeOf, taskPath } from "../common/client.ts";
import type { Claimed } from "./briefing.ts";
import { insist } from "./outage.ts";
import { git } from "./repository.ts";
import type { Runner } from "./runner.ts";
import type { Worktree } from "./worktree.ts";

/** Both ends fit in one part, however JSON escapes them. */
const END_BYTES = 50_000;
/** Whole lines, up to the length that scrubbing keeps uncut, or else one longer line. A cut line could split a secret. */
const PIECE = /[\s\S]{1,8000}(?:(?<=\n)|$)|[^\n]+\n?/g;

/** Keeps the start and the end of any amount of output. */
export class Output {
  private head = Buffer.alloc(0);
  private tail = Buffer.alloc(0);
  private bytes = 0;

  add(chunk: Buffer): void {
    const room = END_BYTES - this.head.length;
    if (room > 0) this.head = Buffer.concat([this.head, chunk.subarray(0, room)]);
    this.tail = Buffer.concat([this.tail, chunk.subarray(room)]).subarray(-END_BYTES);
    this.bytes += chunk.length;
  }

  text(): string {
    const leftOut = this.bytes - 2 * END_BYTES;
    if (leftOut <= 0) return Buffer.concat([this.head, this.tail]).toString();
    // The words at the cut go too, since half a secret would not be recognised.
    const head = this.head.toString().replace(/\S{0,200}$/, "");
    const tail = this.tail.toString().replace(/^\S{0,200}/, "");
    return `${head}\n[about ${leftOut} bytes left out]\n${tail}`;
  }
}

/** Every commit that was made in the worktree. A command can leave it with no reflog to read. */
export async function commitsMadeIn(worktree: Worktree | undefined): Promise<string[]> {
  const reflog = worktree ? await git(worktree.path, REFLOG).catch(() => "") : "";
  return [...new Set(parseReflog(reflog.split("\n")).map(({ hash }) => hash))];
}

export async function storeOutput(
  runner: Runner,
  { task, claim }: Claimed,
  output: Output,
  commits: string[],
): Promise<void> {
  if (wasRecorded(claim.claim_id)) return;
  const secrets = knownSecrets([runner.server.token, claim.claim_id]);
  const at = new Date().toISOString();
  const pieces = output.text().match(PIECE) ?? [];
  const events = await Promise.all(
    pieces.map(async (piece) => ({ at, type: "output" as const, text: await scrubText(piece, secrets) })),
  );
  const transcript = { transcript_id: `output-${randomUUID()}`, program: basename(runner.executable) };
  try {
    for (const [part, content] of [...drain({ events, usage: [], commits: [...commits] })].entries())
      await insist(runner, "POST", `${taskPath(task.id)}/transcripts`, { ...transcript, part, ...content });
  } catch (error) {
    if (codeOf(error) !== "ERR_TRANSCRIPTS_OFF") throw error;
  }
}
