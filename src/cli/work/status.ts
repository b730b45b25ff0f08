// A terminal keeps one line for each slot under the outcomes. A log gets a line for each change.
import { type JsonOption, printable, printResult } from "../common/output.ts";

export interface Status {
  /** What a slot is doing now. */
  show(slot: number, text: string): void;
  /** What should stay on the screen. */
  note(text: string, slot?: number): void;
}

export function statusBoard(count: number, options: JsonOption): Status {
  const { stdout } = process;
  const isLive = stdout.isTTY && !options.json && count < stdout.rows;
  const texts: string[] = Array(count).fill("idle");
  let drawn = 0;

  function log(text: string, slot?: number): void {
    const at = new Date().toISOString();
    printResult(options, { at, slot, text }, [`${at} ${slot ? `[${slot}] ` : ""}${text}`]);
  }

  function redraw(above?: () => void): void {
    if (drawn > 0) stdout.write(`\r\x1b[${drawn}A\x1b[J`);
    above?.();
    // Wrapping is off meanwhile, so that each slot takes exactly one row.
    stdout.write(`\x1b[?7l${texts.map((text, index) => `[${index + 1}] ${printable(text)}\n`).join("")}\x1b[?7h`);
    drawn = count;
  }

  // A closed terminal or pipe must not keep the claims from being released.
  stdout.on("error", () => undefined);
  if (isLive) redraw();
  return {
    show(slot, text) {
      if (texts[slot - 1] === text) return;
      texts[slot - 1] = text;
      if (isLive) redraw();
      else log(text, slot);
    },
    note: (text, slot) => (isLive ? redraw(() => log(text, slot)) : log(text, slot)),
  };
}
