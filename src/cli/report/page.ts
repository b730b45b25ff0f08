// A report's index.html: one file, with no script and nothing to fetch.

import { counted } from "../../core/model/counted.ts";
import { describeCost, describeUsage } from "../../core/model/usage.ts";
import { withStanding } from "../audit/standing.ts";
import { TASK_PROOF_LIMITS } from "../audit/task-story.ts";
import { printable } from "../common/output.ts";
import { type Contents, countTasks, type ReportedTask } from "./contents.ts";
import { EXCEPTIONS } from "./exceptions.ts";
import { describeCompleteness, describePeriod, FILES, nameOf, proofPath } from "./folder.ts";

const STYLE = `
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }
h1, h2, h3 { line-height: 1.2; break-after: avoid; }
h2 { margin-top: 2.5rem; }
table { width: 100%; border-collapse: collapse; table-layout: fixed; margin: 0.75rem 0; }
th, td { padding: 0.3rem 0.6rem 0.3rem 0; border-bottom: 1px solid #8886; text-align: left; vertical-align: top; }
th:last-child { width: 50%; }
td, dd { white-space: pre-wrap; }
tr { break-inside: avoid; }
dl { display: grid; grid-template-columns: 7rem minmax(0, 1fr); gap: 0.2rem 1rem; }
dt { grid-column: 1; font-weight: 600; }
dd { grid-column: 2; margin: 0; }
article { margin-top: 2rem; border-top: 2px solid #888; }
@page { margin: 15mm; }
@media print { :root { color-scheme: light; font-size: 9pt; } body { max-width: none; margin: 0; } a { color: inherit; text-decoration: none; } }
`;

interface Markup {
  markup: string;
}
type Part = Markup | string | number | Part[];

function rendered(part: Part): string {
  if (Array.isArray(part)) return part.map(rendered).join("");
  if (typeof part === "object") return part.markup;
  return String(part)
    .toWellFormed()
    .replaceAll("\r\n", "\n")
    .replace(/[^\n\t]+/g, printable)
    .replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Escapes each value that this function did not make. */
function html(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return { markup: String.raw({ raw: strings }, ...parts.map(rendered)) };
}

function table(headings: string[], rows: Part[][]): Markup {
  const body = rows.map((row) => html`<tr>${row.map((cell) => html`<td>${cell}</td>`)}</tr>\n`);
  return html`<table><thead><tr>${headings.map((name) => html`<th scope="col">${name}</th>`)}</tr></thead><tbody>\n${body}</tbody></table>\n`;
}

const linkTo = (id: string): Markup => html`<a href="#${nameOf(id)}">${id}</a>`;
const stateOf = ({ status, deleted }: ReportedTask): string => `${status}${deleted ? ", then deleted" : ""}`;

function exceptionsPart({ exceptions }: Contents): Part {
  const groups = Object.entries(EXCEPTIONS).map(([kind, name]) => ({
    kind,
    name,
    own: exceptions.filter((exception) => exception.kind === kind),
  }));
  const counts = groups.map(({ kind, name, own }) =>
    own.length > 0 ? [html`<a href="#${kind}">${name}</a>`, countTasks(own)] : [name, "None"],
  );
  const lists = groups.map(({ kind, name, own }) => {
    const rows = own.map(({ task_id, detail }) => [kind === "too_large" ? task_id : linkTo(task_id), detail]);
    return rows.length > 0 ? html`<h3 id="${kind}">${name}</h3>\n${table(["Task", "What was found"], rows)}` : [];
  });
  return [table(["Exception", "Tasks"], counts), lists];
}

function taskPart(task: ReportedTask): Markup {
  const { id, usage, ci, proof } = task;
  const facts: Record<string, Part[]> = {
    State: [`${stateOf(task)}, finished at ${task.finished_at}`],
    Gates: [task.gates.join(", ") || "None"],
    "Worked by": task.contributors.map((each) => [withStanding(each), ...each.programs, ...each.models].join(", ")),
    Decisions: task.decisions.map(({ actor, log_index, content }) => `${actor} (#${log_index}): ${content}`),
    Commit: task.commit ? [task.commit] : [],
    CI: ci ? [ci.status, ...ci.checks.map(({ name, status }) => `${name}: ${status}`)] : [],
    "Approved by": task.approvals.map((each) => `${withStanding(each)} at ${each.at}`),
    "Pull requests": task.pull_requests.map(({ repository, number, state }) => `${repository}#${number}, ${state}`),
    Usage: [usage ? `${describeUsage(usage)}${describeCost(usage) ? "" : ", cost unknown"}` : "Unknown"],
    Proof: [html`<a href="${proofPath(id)}">${proofPath(id)}</a>, in the log ${proof.origin} at ${proof.size} entries`],
  };
  const terms = Object.entries(facts).map(([name, values]) =>
    values.length > 0 ? html`<dt>${name}</dt>${values.map((value) => html`<dd>${value}</dd>`)}\n` : [],
  );
  const steps = task.story.map((step) => [
    `#${step.index}\n${step.at.replace("T", " ")}`,
    withStanding(step),
    step.did,
  ]);
  return html`<article id="${nameOf(id)}"><h3>${id}: <bdi>${task.title}</bdi></h3>
<dl>${terms}</dl>
${table(["Entry", "Who", "What"], steps)}</article>\n`;
}

export function renderPage(contents: Contents): string {
  const { manifest, tasks } = contents;
  const done = tasks.filter(({ status }) => status === "DONE").length;
  const overview = tasks.map((task) => [
    linkTo(task.id),
    stateOf(task),
    String(task.finished_at).slice(0, 10),
    task.title,
  ]);
  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Cairn report: ${manifest.project_id}, ${describePeriod(manifest)}</title>
<style>${{ markup: STYLE }}</style></head><body><main>
<h1>Project ${manifest.project_id}</h1>
<p>This report has the proofs of ${counted(tasks.length, "task")} that finished ${describePeriod(manifest)}: ${done} DONE and ${tasks.length - done} CANCELLED.</p>
<p>${describeCompleteness(manifest)}</p>
<h2>Exceptions</h2>
${exceptionsPart(contents)}<h2>How to check this report</h2>
<p>Run <code>cairn verify FOLDER --key KEY</code>, with the log's verifier key from a source that you trust. It needs no network. It checks each proof, and that this page and <a href="${FILES.table}">${FILES.table}</a> say what the proofs do.</p>
<p>Each task has one proof. ${TASK_PROOF_LIMITS} A proof holds the hashes and totals of transcripts, so their events were not checked.</p>
<h2>Tasks</h2>
${tasks.length > 0 ? table(["Task", "State", "Finished", "Title"], overview) : html`<p>None.</p>\n`}${tasks.map(taskPart)}</main></body></html>
`.markup;
}
