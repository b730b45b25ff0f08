import { pipeline } from "node:stream/promises";
import { counted } from "../../core/model/counted.ts";
import { callApi, refusal, type ServerOptions } from "../common/api.ts";
import { taskPath } from "../common/client.ts";
import { readLines, writeWhole } from "../common/files.ts";
import { CliError, EXIT, type JsonOption, printResult, withProgress } from "../common/output.ts";

export interface ExportOptions extends ServerOptions, JsonOption {
  output?: string;
  witnessed?: boolean;
  task?: string;
  transcripts: boolean;
}

/** The server names its operation, which whoever typed the command has never heard of. */
function inOwnWords(error: Error): never {
  if (error.message.includes("ledger_export")) {
    error.message = `${error.message.replace("ledger_export", "A whole export")} For one task, use --task ID.`;
  }
  throw error;
}

/** Yields the export's text, asking again wherever the server ran out of its budget for one request. */
export async function* download(
  options: ServerOptions,
  pathFrom: (index: number) => string,
  tally: { entries: number },
  start = 0,
): AsyncGenerator<string> {
  const brokeOff = new CliError(EXIT.unanswered, "The export broke off before its checkpoint. Run it again.");
  for (let from: number | undefined = start, isWhole = false; !isWhole; ) {
    if (from === undefined) throw brokeOff;
    const response = await callApi(options, "GET", pathFrom(from)).catch(inOwnWords);
    from = undefined;
    try {
      for await (const lines of readLines(response.body as AsyncIterable<Uint8Array>)) {
        let text = "";
        for (const line of lines.filter(Boolean)) {
          if (line.startsWith('{"error"')) {
            const { error } = JSON.parse(line);
            if (error.next_from === undefined) throw refusal(error);
            from = error.next_from;
            continue;
          }
          if (line.startsWith('{"index"')) tally.entries++;
          isWhole = line.startsWith('{"checkpoint"') && line.endsWith("}");
          text += `${line}\n`;
        }
        yield text;
      }
    } catch (error) {
      throw error instanceof CliError ? error : brokeOff;
    }
  }
}

async function exportTaskProof(id: string, options: ExportOptions): Promise<void> {
  const { output = "-", witnessed } = options;
  const response = await callApi(options, "GET", `${taskPath(id)}/proof${witnessed ? "?witnessed=true" : ""}`);
  const text = `${await response.text()}\n`;
  if (output === "-") return pipeline([text], process.stdout);
  await writeWhole(output, text);
  printResult(options, { file: output, task_id: id }, [
    `Wrote the proof of task ${id} to ${output}. Check it with \`cairn verify\`.`,
  ]);
}

/** Saves what a route streams in the format of an export. */
export async function saveExport(
  options: Omit<ExportOptions, "transcripts">,
  pathFrom: (index: number) => string,
): Promise<void> {
  const { output = "-" } = options;
  const tally = { entries: 0 };
  const entries = (): string => counted(tally.entries, "entry", "entries");
  await withProgress(
    () => `Exporting: ${entries()}`,
    () =>
      output === "-"
        ? pipeline(download(options, pathFrom, tally), process.stdout)
        : writeWhole(output, download(options, pathFrom, tally)),
  );
  if (output !== "-")
    printResult(options, { file: output, ...tally }, [
      `Wrote ${entries()} to ${output}. Check it with \`cairn verify\`.`,
    ]);
}

export function exportHistory(options: ExportOptions): Promise<void> {
  if (options.task !== undefined) return exportTaskProof(options.task, options);
  const query = `${options.witnessed ? "&witnessed=true" : ""}${options.transcripts ? "" : "&transcripts=false"}`;
  return saveExport(options, (index) => `/export?from=${index}${query}`);
}
