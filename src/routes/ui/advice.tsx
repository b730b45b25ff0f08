// A page that shows damage says what to do about it, and says so once, however many of its parts show some.

import { type Child, createContext, useContext } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { ADVICE } from "../../core/model/advice.ts";
import { Badge, Notice } from "./parts.tsx";

/** Filled in while one page's content is rendered. */
export interface PageNotes {
  showsDamage: boolean;
  said: Set<string>;
}

export const NotesOfPage = createContext<PageNotes>({ showsDamage: false, said: new Set() });

function withCommands(advice: string): Child[] {
  return advice.split("`").map((piece, position) => (position % 2 ? <code>{piece}</code> : piece));
}

/** Shows `text`, less any advice that the page has given already. */
export function Advised({ text }: { text: string }): JSX.Element {
  const { said } = useContext(NotesOfPage);
  const held = Object.values(ADVICE).filter((advice) => text.includes(advice));
  const cause = held.reduce((rest, advice) => rest.replace(advice, ""), text).trim();
  const fresh = held.filter((advice) => !said.has(advice)).sort((a, b) => text.indexOf(a) - text.indexOf(b));
  for (const advice of fresh) said.add(advice);
  return (
    <>
      {cause}
      {fresh.map((advice) => [" ", withCommands(advice)])}
    </>
  );
}

/** Every mark of damage is one of these, so that no page can show one without the advice. */
export function DamageBadge({ children }: { children: Child }): JSX.Element {
  useContext(NotesOfPage).showsDamage = true;
  return <Badge tone="bad">{children}</Badge>;
}

/** For a page that marks damage and has no notice of its own about it. */
export function MissingAdvice({ showsDamage, said }: PageNotes): JSX.Element | null {
  if (!showsDamage || said.has(ADVICE.repair)) return null;
  return (
    <Notice tone="bad">
      <strong>Something on this page is damaged.</strong> {withCommands(ADVICE.repair)}
    </Notice>
  );
}
