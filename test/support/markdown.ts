export const LONGEST = 64 * 1024;
export const filled = (piece) => piece.repeat(Math.floor(LONGEST / piece.length));
export const table = (columns, rows) => `${"|a".repeat(columns)}|\n${"|-".repeat(columns)}|\n${"a\n".repeat(rows)}\n`;
export const REPORT = `## Findings\n\nThe **cache** in \`src/cache.ts\` is stale, as https://example.com/runs/1 shows. ${"It is read before it is written. ".repeat(6)}\n\n- One\n  - Two\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n`;
