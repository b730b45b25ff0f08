import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { gemini } from "./gemini.ts";
import type { Program } from "./program.ts";

export const PROGRAMS: Program[] = [claude, codex, gemini];

export function programNamed(name: string | undefined): Program {
  const program = PROGRAMS.find((known) => known.name === name);
  if (!program) throw new Error(`There is no adapter for the program "${name}".`);
  return program;
}
