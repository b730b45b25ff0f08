// Finds the lines that a repair asks for, in an export or in the backups. The server checks each, so no copy is trusted.

import { createReadStream } from "node:fs";
import { DamageFound } from "../../core/proof/damage.ts";
import { canonicalJson } from "../../core/proof/hash.ts";
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import { EXPORT_HEADER } from "../../core/proof/verify-export.ts";
import type { OfferedLine, RepairProgress, RepairStep } from "../../schema/repair.ts";
import { REPAIR_BATCH_LINES } from "../../schema/repair.ts";
import type { ServerOptions } from "../common/api.ts";
import { codeOf } from "../common/client.ts";
import { readJsonValues, requirePlainExport } from "../common/files.ts";
import { CliError, EXIT } from "../common/output.ts";
import { backupPath, fetchBackups } from "./backup.ts";
import { download } from "./export.ts";

const BATCH_BYTES = 1_000_000;
/** A backup that is further than this from the wanted line is asked again from there. */
const MAX_SKIPPED_LINES = 10_000;

type Line = JsonObject & { index: number };

/** Reads one copy forwards, and opens it again when an earlier line is wanted. */
class Copy {
  private values: AsyncGenerator<unknown> | undefined;
  private line: Line | undefined;
  private asked = -1;

  constructor(
    private readonly name: string,
    private readonly open: (from: number) => AsyncGenerator<unknown>,
    /** Whether `open` begins at `from`, and not at the first line. */
    private readonly canSeek: boolean,
    private readonly warnings: Set<string>,
  ) {}

  async lineAt(index: number): Promise<Line | undefined> {
    if (index < this.asked || (this.canSeek && index - this.asked > MAX_SKIPPED_LINES)) await this.close();
    const isFresh = !this.values;
    this.values ??= this.open(index);
    this.asked = index;
    try {
      while (!this.line || this.line.index < index) {
        const { done, value } = await this.values.next();
        if (done) return undefined;
        if (isObject(value) && Number.isInteger(value.index)) this.line = value as Line;
      }
    } catch (error) {
      // Any other fault may pass, and must not be taken for a copy that lacks the line.
      if (!(error instanceof DamageFound) && codeOf(error) !== "ERR_HISTORY_DAMAGED") throw error;
      this.warnings.add(`${this.name} cannot be read whole: ${(error as Error).message}`);
      if (!this.canSeek) return undefined;
      // The damage may lie before the line.
      await this.close();
      return isFresh ? undefined : this.lineAt(index);
    }
    return this.line.index === index ? this.line : undefined;
  }

  async close(): Promise<void> {
    await this.values?.return(undefined);
    [this.values, this.line] = [undefined, undefined];
  }
}

export type Copies = Copy[];

export async function openExport(path: string, warnings: Set<string>): Promise<Copies> {
  await requirePlainExport(path, "repair");
  const open = (): AsyncGenerator<unknown> => readJsonValues(createReadStream(path));
  const opening = open();
  const { value: header } = await opening.next().catch((error: Error) => {
    if (!(error instanceof DamageFound)) throw error;
    throw new CliError(EXIT.usage, `${path} cannot be read as an export: ${error.message}. Nothing was changed.`);
  });
  await opening.return(undefined);
  if (!isObject(header) || header.format !== EXPORT_HEADER.format)
    throw new CliError(EXIT.usage, `${path} does not begin as an export does. Nothing was changed.`);
  return [new Copy(path, open, false, warnings)];
}

/** Older logs' backups are read too, since a restart keeps the entries that they have. */
export async function openBackups(server: ServerOptions, warnings: Set<string>): Promise<Copies> {
  const backups = await fetchBackups(server).catch((error: Error) => {
    if (codeOf(error) !== "ERR_BACKUP_OFF") throw error;
    return [];
  });
  const whole = backups.filter(({ size }) => size > 0);
  if (whole.length === 0) warnings.add("There is no backup, so only what the database still holds could be used.");
  for (const { fault } of backups) if (fault) warnings.add(fault);
  return whole.map(({ log, size }) => {
    async function* open(from: number): AsyncGenerator<unknown> {
      if (from >= size) return;
      for await (const text of download(server, (index) => backupPath(log, index), { entries: 0 }, from))
        yield* text.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
    }
    return new Copy(`The backup of ${log}`, open, true, warnings);
  });
}

function toOffer(line: Line, stage: RepairProgress["stage"]): OfferedLine | undefined {
  const { index, entry, content, detail, transcript_events: events, transcript_salt: salt } = line;
  try {
    // No text is sent before the server knows that it was not redacted.
    if (stage === "entries") return { index, entry: canonicalJson(entry as object) };
    return {
      index,
      content: typeof content === "string" && content.isWellFormed() ? content : undefined,
      detail: detail ? canonicalJson(detail) : undefined,
      events: events ? canonicalJson({ events, salt }) : undefined,
    };
  } catch {
    // What has no canonical form was never signed.
    return undefined;
  }
}

/** What the copies have at the first of the wanted indexes: as many as one request can carry. */
export async function gatherLines(copies: Copies, { stage, wanted }: RepairProgress): Promise<RepairStep> {
  const offers = new Map<string, OfferedLine>();
  let [bytes, looked_below]: [number, number | undefined] = [0, undefined];
  for (const index of wanted) {
    if (bytes > BATCH_BYTES || offers.size >= REPAIR_BATCH_LINES) break;
    for (const copy of copies) {
      const line = await copy.lineAt(index);
      const offer = line && toOffer(line, stage);
      if (!offer) continue;
      const text = JSON.stringify(offer);
      if (!offers.has(text)) bytes += Buffer.byteLength(text);
      offers.set(text, offer);
    }
    looked_below = index + 1;
  }
  return { lines: [...offers.values()], looked_below };
}
