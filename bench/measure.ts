export type Work = (turn: number, client: number) => Promise<unknown>;

export function median(values: number[]): number {
  return values.toSorted((left, right) => left - right)[Math.floor(values.length / 2)] as number;
}

export async function milliseconds(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export async function inPool(clients: number, total: number, work: Work): Promise<void> {
  let next = 0;
  await Promise.all(
    Array.from({ length: clients }, async (_, client) => {
      while (next < total) await work(next++, client);
    }),
  );
}

/** Runs the cases in turn, round after round, so that noise falls on all alike. Returns each one's median time. */
export async function interleaved<Name extends string>(
  rounds: number,
  cases: Record<Name, (round: number) => Promise<unknown>>,
): Promise<Record<Name, number>> {
  const warmUp = Math.ceil(rounds / 4);
  const timed = Object.entries<(round: number) => Promise<unknown>>(cases).map(([name, run]) => ({
    name,
    run,
    times: [] as number[],
  }));
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const { run, times } of timed) times.push(await milliseconds(() => run(round)));
  }
  return Object.fromEntries(timed.map(({ name, times }) => [name, median(times.slice(warmUp))])) as Record<
    Name,
    number
  >;
}

export const asTime = (ms: number): string => `${ms.toFixed(2)} ms`;
export const asRate = (perSecond: number): string => `${Math.round(perSecond).toLocaleString("en")}/s`;

export function printRow(...cells: string[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export function printHeader(...cells: string[]): void {
  console.log();
  printRow(...cells);
  printRow(...cells.map(() => "---"));
}

export type Target = { atMost: number } | { atLeast: number };

export function verdict(target: string, isMet: boolean): string {
  return `${target}: ${isMet ? "met" : "**missed**"}`;
}

export function printComparison(
  name: string,
  format: (value: number) => string,
  reference: number,
  value: number,
  target?: Target,
): void {
  const ratio = value / reference;
  const isMet = target && ("atMost" in target ? ratio <= target.atMost : ratio >= target.atLeast);
  const bound = target && ("atMost" in target ? `≤ ${target.atMost}` : `≥ ${target.atLeast}`);
  printRow(name, format(reference), format(value), ratio.toFixed(2), bound ? verdict(bound, Boolean(isMet)) : "none");
}
