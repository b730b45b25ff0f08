// The parts of forms, and the reading of what they send.

import type { Child } from "hono/jsx";
import type { JSX } from "hono/jsx/jsx-runtime";
import { randomHex, sha256Hex } from "../../core/proof/hash.ts";
import type { Gate } from "../../schema/vocabulary.ts";
import { GATES } from "../../schema/vocabulary.ts";
import type { AppContext } from "../context.ts";

export const GATE_MEANINGS: Record<Gate, string> = {
  stepwise: "one state at a time",
  reflection: "the agent looks back on its work",
  ci: "CI passes on its commit",
  approval: "a lead approves it",
  merged: "its pull request is merged",
  independent: "a lead approves it who had no part in it, nor did their agents",
};

interface PostFormProps {
  c: AppContext;
  action: string;
  layout?: "row" | "stack";
  hidden?: Record<string, string | number>;
  /** What typed text would be about. By default, all that is hidden. */
  about?: (string | number)[];
  children: Child;
}

/**
 * On Back, a browser fetches the page afresh and puts typed text into it, but not the hidden fields that went with it.
 * It knows a form by the names of its first fields. So the first name says what the text was about, and text is not
 * put into a form about something else.
 */
export function PostForm({ c, action, layout = "row", hidden = {}, about, children }: PostFormProps): JSX.Element {
  return (
    <form method="post" action={action} class={layout}>
      <input type="hidden" name={`about ${(about ?? Object.values(hidden)).join(" ")}`} disabled />
      {Object.entries({ csrf: c.get("formToken"), nonce: randomHex(16), ...hidden }).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      {children}
    </form>
  );
}

/** The same for each sending of one form with one content, so that a double click is one write. */
export async function onceOnly(c: AppContext, step = ""): Promise<{ idempotency_key?: string }> {
  const form = new URLSearchParams(c.get("form"));
  // Confirming a new name does not make it another write.
  form.delete("confirmed");
  return form.has("nonce") ? { idempotency_key: `ui-${await sha256Hex(`${c.req.path} ${step} ${form}`)}` } : {};
}

/** Applies to the list as it is `now` what a reader added to, and removed from, the list that they were `shown`. */
export function mergeLists(shown: string[], sent: string[], now: string[]): string[] {
  const kept = now.filter((item) => sent.includes(item) || !shown.includes(item));
  return [...new Set([...kept, ...sent.filter((item) => !shown.includes(item))])];
}

/** Shows each name apart and exactly, so that one with a comma in it cannot pass for two. */
export function NameList({ names }: { names: readonly string[] }): JSX.Element {
  return (
    <span class="names">
      {names.map((name) => (
        <>
          <bdi>{name}</bdi>{" "}
        </>
      ))}
    </span>
  );
}

/** Browsers send each line break as CRLF. */
export function textIn(form: URLSearchParams, name: string): string {
  return (form.get(name) ?? "").replace(/\r\n?/g, "\n");
}

export function linesOf(text: string): string[] {
  return text.split("\n").flatMap((line) => line.trim() || []);
}

interface FieldProps {
  label: string;
  name: string;
  value?: string;
  /** Any rule that the value must keep, said before it is broken. */
  hint?: string;
  /** Makes it a text area. */
  rows?: number;
  type?: string;
  required?: boolean;
  placeholder?: string;
  /** Names that exist already. */
  offers?: string[];
}

const MAX_LISTED_OFFERS = 30;

export function Field({ label, hint, rows, value = "", offers = [], ...attributes }: FieldProps): JSX.Element {
  const id = `field-${randomHex(4)}`;
  const shared = { ...attributes, id, "aria-describedby": hint && `${id}-hint` };
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {hint && <small id={`${id}-hint`}>{hint}</small>}
      {/* HTML drops a text area's first line break. */}
      {rows ? (
        <textarea {...shared} rows={rows}>{`\n${value}`}</textarea>
      ) : (
        <input {...shared} value={value} list={offers.length > 0 ? `${id}-offers` : undefined} />
      )}
      {offers.length > 0 &&
        (rows ? (
          <small>
            In use: <NameList names={offers.slice(0, MAX_LISTED_OFFERS)} />
            {offers.length > MAX_LISTED_OFFERS && "and more"}
          </small>
        ) : (
          <datalist id={`${id}-offers`}>
            {offers.map((offer) => (
              <option value={offer} />
            ))}
          </datalist>
        ))}
    </div>
  );
}

interface ChoiceProps {
  label: string;
  name: string;
  /** What each value is called. */
  options: Record<string, string>;
  value?: string;
  hint?: string;
  /** What the empty choice is called, if there is one. */
  none?: string;
}

export function Choice({ label, name, options, value, hint, none }: ChoiceProps): JSX.Element {
  const id = `field-${randomHex(4)}`;
  const all = value && !Object.hasOwn(options, value) ? { ...options, [value]: value } : options;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {hint && <small>{hint}</small>}
      <select id={id} name={name}>
        {none && <option value="">{none}</option>}
        {Object.entries(all).map(([option, text]) => (
          <option value={option} selected={option === value}>
            {text}
          </option>
        ))}
      </select>
    </div>
  );
}

export function asOptions(values: readonly string[]): Record<string, string> {
  return Object.fromEntries(values.map((value) => [value, value]));
}

export function GateChoices({ legend, chosen }: { legend: string; chosen: readonly string[] }): JSX.Element {
  return (
    <fieldset>
      <legend>{legend}</legend>
      {GATES.map((gate) => (
        <label class="choice">
          <input type="checkbox" name="gates" value={gate} checked={chosen.includes(gate)} />
          <span>
            <strong>{gate}</strong> <span class="muted">{GATE_MEANINGS[gate]}</span>
          </span>
        </label>
      ))}
    </fieldset>
  );
}

/** `isFirst` is false where the page offers a better way in. */
export function TokenField({
  isFirst = true,
  isRequired = true,
}: {
  isFirst?: boolean;
  isRequired?: boolean;
}): JSX.Element {
  return (
    <label class="field">
      Cairn token
      <input type="password" name="token" required={isRequired} autofocus={isFirst} autocomplete="off" />
    </label>
  );
}
