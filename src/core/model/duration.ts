const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
] as const;

/** Like "3.5 h". */
export function describeDuration(seconds: number): string {
  const [unit, length] = UNITS.find(([, each]) => seconds >= each) ?? ["s", 1];
  return `${Number((seconds / length).toFixed(1))} ${unit}`;
}
