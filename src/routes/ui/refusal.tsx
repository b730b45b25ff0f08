// Refusals are worded for programs. This says them to people, and always with a way back.

import type { JSX } from "hono/jsx/jsx-runtime";
import type { Issue } from "../../core/model/failure.ts";
import { Failure } from "../../core/model/failure.ts";
import { CATALOGUE } from "../../core/service/catalogue.ts";
import type { AppContext } from "../context.ts";
import { noteFailure } from "../problem.ts";
import { Advised } from "./advice.tsx";
import { textIn } from "./forms.tsx";
import { page } from "./layout.tsx";
import { previousPage } from "./links.ts";
import { Notice, Typed } from "./parts.tsx";
import { fieldName } from "./words.ts";

const API_WORDS = [...CATALOGUE.map(({ name }) => name), "idempotency_key", "claim_id", "next_cursor", "/v1/"];
const FIELD_NAMES = /\b(depends_on|parent_id|project_id|expires_at|required_checks)\b/g;

/** The validator's own phrases, and what people are told in their place. The first that matches is used. */
const CAUSES: [pattern: RegExp, cause: string][] = [
  [/^Too big: expected \w+ to have <=(\d+) (\w+)/, "can have at most $1 $2"],
  [/^Too small: expected \w+ to have >=1 .*/, "cannot be empty"],
  [/^Too small: expected \w+ to have >=(\d+) (\w+)/, "must have at least $1 $2"],
  [/^Too big: expected \w+ to be <=(\d+)/, "must be at most $1"],
  [/^Too small: expected \w+ to be >=(-?\d+)/, "must be at least $1"],
  [/^expected (number|int).*/, "must be a whole number"],
  [/^expected \w+, received (null|undefined)/, "is required"],
  [/^must be an ISO time.*/, "must be a date"],
  [/^must be at most \d+ bytes \((.+)\) of UTF-8/, "is too long. The most is $1"],
  [/^must be non-empty.*/, "cannot be empty"],
  [/^Invalid URL.*/, "must be a web address"],
  [/^(Too big|Too small|Invalid|expected)\b.*/, "is not valid"],
];

/** Only a lead's forms can meet a refusal that says this. */
const ASK_A_LEAD = /\b(A|a)sk a lead to (\w)/g;

function describeIssue({ path, message }: Issue): string {
  if (message.includes("next_cursor")) return "That link to a page is not one that Cairn gave, or is out of date.";
  const field = path.findLast((part) => typeof part === "string");
  const known = CAUSES.find(([pattern]) => pattern.test(message));
  const cause = known ? message.replace(...known) : message;
  if (field === undefined) return known ? `What was sent ${cause}.` : `${cause}.`;
  return `${fieldName(field).replace(/^./, (first) => first.toUpperCase())}: ${cause}.`;
}

/** Keeps the cause, and drops each sentence that tells a program what to call. */
export function inPlainWords({ message, fields }: Failure): string {
  const { issues } = (fields.details ?? {}) as { issues?: Issue[] };
  if (issues) return [...new Set(issues.map(describeIssue))].join(" ");
  if (fields.new_names) return message;
  if (fields.required_role) return `That needs the ${fields.required_role} role. Ask someone who has it.`;
  if (Array.isArray(fields.projects))
    return `Your token is limited to these projects: ${fields.projects.join(", ")}. That is beyond them.`;
  const sentences = message.split(/(?<=\.) /).filter((sentence) => !API_WORDS.some((word) => sentence.includes(word)));
  return (
    sentences
      .join(" ")
      .replace(ASK_A_LEAD, (_all, a: string, first: string) => (a === "A" ? first.toUpperCase() : first))
      .replace(FIELD_NAMES, (name) => `“${fieldName(name)}”`) || "Cairn refused that."
  );
}

/** Returns a refusal, for the page to show beside its form. Any other failure leaves the outcome open, and is thrown. */
export async function refusalOf(c: AppContext, action: () => Promise<unknown>): Promise<Failure | undefined> {
  try {
    await action();
    return undefined;
  } catch (error) {
    if (!(error instanceof Failure) || error.status >= 500) throw error;
    return noteFailure(error, c);
  }
}

export function Refusal({ failure }: { failure?: Failure }): JSX.Element | null {
  if (!failure) return null;
  return (
    <Notice tone="bad">
      <strong>Nothing was done.</strong> <Advised text={inPlainWords(failure)} />
    </Notice>
  );
}

export function errorPage(error: unknown, c: AppContext): Response | Promise<Response> {
  const failure = noteFailure(error, c);
  const { status, code, fields } = failure;
  if (fields.retry_after !== undefined) c.header("Retry-After", String(fields.retry_after));
  const isPost = c.req.method === "POST";
  const title = isPost && status < 500 ? "Nothing was done" : status === 404 ? "Not found" : "That did not work";
  const form: URLSearchParams | undefined = c.get("form");
  const typed = form && ["title", "description", "text"].flatMap((name) => textIn(form, name) || []).join("\n\n");
  const back = previousPage(c);
  return page(
    c,
    <section class="panel narrow stack">
      <h1>{title}</h1>
      <p role="alert">
        <Advised text={inPlainWords(failure)} />
      </p>
      {isPost && status >= 500 && <p>It may have been stored all the same, so look before you try again.</p>}
      {code === "HANDLER_ERROR" && (
        <p>
          Damaged data can cause this. The <a href="/ui/log">Log page</a> looks for it.
        </p>
      )}
      <Typed text={typed} />
      <p class="row">
        {back !== "/ui" && (
          <a class="button" href={back}>
            Go back
          </a>
        )}
        <a class="button" href="/ui">
          Open the inbox
        </a>
      </p>
      <p class="muted small">
        For an operator: <code>{code}</code>, request <code>{c.get("requestId")}</code>
      </p>
    </section>,
    { title, status },
  );
}
