// Tokens and cost, from the program's own logs.
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { ModelUsage } from "../../../schema/transcripts.ts";
import { namesIn } from "../../common/user-files.ts";
import { programNamed } from "../programs/all.ts";
import type { Program, Tokens, UsageRecord } from "../programs/program.ts";
import type { Session } from "./session.ts";

const COUNTS = ["input", "output", "cached"] as const;

/** A line that is half written, or in a format that has changed, costs only its own tokens. */
function recordsIn(program: Program, line: string): UsageRecord[] {
  try {
    return program
      .usageIn(JSON.parse(line))
      .filter(
        (record) => record.model && COUNTS.every((count) => Number.isInteger(record[count]) && record[count] >= 0),
      );
  } catch {
    return [];
  }
}

async function readRecords({ program: name, id, logs }: Session): Promise<UsageRecord[]> {
  const program = programNamed(name);
  const folders = logs.flatMap((log) => program.subagentLogs?.(log, id) ?? []);
  const ofSubagents = folders.flatMap((folder) => namesIn(folder).map((file) => join(folder, file)));
  const records = new Map<string, UsageRecord>();
  for (const log of [...logs, ...ofSubagents].filter((path) => path.endsWith(".jsonl") && existsSync(path))) {
    for await (const line of createInterface({ input: createReadStream(log) }))
      for (const record of recordsIn(program, line))
        records.set(record.id, { ...record, at: records.get(record.id)?.at ?? record.at });
  }
  return [...records.values()];
}

/** Each answer is priced alone, since some rates depend on the length of a request. */
async function estimate(answers: UsageRecord[]): Promise<number | undefined> {
  const { calcPrice } = await import("@pydantic/genai-prices");
  let dollars = 0;
  for (const { model, input, output, cached, cacheWrites = 0 } of answers) {
    const usage = { input_tokens: input + cached, output_tokens: output };
    const price = calcPrice({ ...usage, cache_read_tokens: cached, cache_write_tokens: cacheWrites }, model);
    if (!price) return undefined;
    dollars += price.total_price;
  }
  return dollars;
}

async function sumUp(model: string, answers: UsageRecord[], bills: UsageRecord[]): Promise<ModelUsage> {
  const sum = (count: keyof Tokens): number => answers.reduce((total, answer) => total + (answer[count] ?? 0), 0);
  // A bill is for a whole session, so it is this transcript's only if it is for the same tokens.
  const bill = bills.find((bill) => bill.model === model && COUNTS.every((count) => bill[count] === sum(count)));
  const dollars = bill?.dollars ?? (await estimate(answers));
  return {
    ...{ model, input_tokens: sum("input"), output_tokens: sum("output"), cached_tokens: sum("cached") },
    ...(dollars !== undefined && { cost_micros: Math.round(dollars * 1e6), ...(!bill && { cost_estimated: true }) }),
  };
}

/** All that each of the session's transcripts has used so far, by its id. */
export async function readUsage(session: Session): Promise<Map<string, ModelUsage[]>> {
  const records = await readRecords(session);
  const bills = records.filter(({ dollars }) => dollars !== undefined);
  const ownerOf = ({ at }: UsageRecord): string | undefined =>
    session.spans.findLast(({ from }) => Date.parse(from) <= Date.parse(at ?? ""))?.transcriptId;
  const totals = new Map<string, ModelUsage[]>();
  for (const { transcriptId } of session.recordings) {
    const answers = records.filter((record) => ownerOf(record) === transcriptId);
    const models = [...new Set(answers.map(({ model }) => model))];
    const ofModel = (model: string): UsageRecord[] => answers.filter((answer) => answer.model === model);
    totals.set(transcriptId, await Promise.all(models.map((model) => sumUp(model, ofModel(model), bills))));
  }
  return totals;
}

const AMOUNTS = ["input_tokens", "output_tokens", "cached_tokens", "cost_micros"] as const;

/** What `totals` holds beyond `counted`, which is then raised to it. */
export function takeUncounted(counted: ModelUsage[], totals: ModelUsage[]): ModelUsage[] {
  return totals.flatMap((total) => {
    const known = counted.find(({ model }) => model === total.model);
    const before = known ?? { model: total.model, input_tokens: 0, output_tokens: 0 };
    if (!known) counted.push(before);
    const added = { ...total };
    for (const amount of AMOUNTS.filter((name) => total[name] !== undefined)) {
      added[amount] = Math.max((total[amount] ?? 0) - (before[amount] ?? 0), 0);
      before[amount] = (before[amount] ?? 0) + added[amount];
    }
    return AMOUNTS.some((amount) => added[amount]) ? added : [];
  });
}
