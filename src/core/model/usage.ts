// What agents' models used: how it adds up, and how it reads.

import type { ModelUsage, Usage } from "../../schema/transcripts.ts";
import { groupBy } from "./group-by.ts";

export function addUsage(sum: Usage | null | undefined, more: Omit<ModelUsage, "model"> | Usage): Usage {
  const both = sum ? [sum, more] : [more];
  const total = (name: "input_tokens" | "output_tokens" | "cached_tokens" | "cost_micros"): number =>
    both.reduce((amount, each) => amount + (each[name] ?? 0), 0);
  const isPriced = both.some(({ cost_micros }) => cost_micros !== undefined);
  const lacksPrice = (each: (typeof both)[number]): boolean =>
    "cost_incomplete" in each || (each.cost_micros === undefined && tokensOf(each) > 0);
  return {
    input_tokens: total("input_tokens"),
    output_tokens: total("output_tokens"),
    cached_tokens: total("cached_tokens"),
    ...(isPriced && { cost_micros: total("cost_micros") }),
    ...(isPriced && both.some(({ cost_estimated }) => cost_estimated) && { cost_estimated: true }),
    ...(isPriced && both.some(lacksPrice) && { cost_incomplete: true }),
  };
}

export function sumUsage(all: (Omit<ModelUsage, "model"> | Usage)[]): Usage | undefined {
  return all.reduce<Usage | undefined>(addUsage, undefined);
}

export function usageByModel(all: ModelUsage[]): (Usage & { model: string })[] {
  return groupBy(all, ({ model }) => model).map((own) => ({ model: own[0].model, ...(sumUsage(own) as Usage) }));
}

export function tokensOf({ input_tokens, output_tokens, cached_tokens = 0 }: Omit<ModelUsage, "model">): number {
  return input_tokens + output_tokens + cached_tokens;
}

export function describeCost({ cost_micros, cost_estimated, cost_incomplete }: Usage): string | undefined {
  if (cost_micros === undefined) return undefined;
  // Four places would show a few millionths as nothing.
  const isTiny = cost_micros > 0 && cost_micros < 50;
  const dollars = (cost_micros / 1e6).toFixed(isTiny ? 6 : cost_micros < 100_000 ? 4 : 2);
  return `${cost_incomplete ? "at least " : ""}$${dollars}${cost_estimated ? " (estimated)" : ""}`;
}

/** Like "1,200 tokens in, 50 out, 200 cached, $0.12 (estimated)". */
export function describeUsage(usage: Usage): string {
  const { input_tokens, output_tokens, cached_tokens } = usage;
  return [
    `${input_tokens.toLocaleString("en")} tokens in`,
    `${output_tokens.toLocaleString("en")} out`,
    cached_tokens > 0 && `${cached_tokens.toLocaleString("en")} cached`,
    describeCost(usage),
  ]
    .filter(Boolean)
    .join(", ");
}
