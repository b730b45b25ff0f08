// A report's tasks.csv.

import { groupBy } from "../../core/model/group-by.ts";
import { printable } from "../common/output.ts";
import type { Contents, ReportedTask } from "./contents.ts";
import { proofPath } from "./folder.ts";

type Cell = string | number | boolean | null | undefined;

/** Where the list separator is a semicolon, a spreadsheet starts a new cell after one, even inside these quotes. */
const BEFORE_FORMULA = /(?<=^|;)(?=[\s"]*[=+\-@＝＋－＠])/g;
/** A spreadsheet would turn "007" into 7, and "1-2" into a date. */
const LOOKS_LIKE_VALUE = /^\s*(true|false|[\d\s.,:/%$()]*\d[\d\s.,:/%$()e+-]*)\s*$/i;

function written(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = printable(cell);
  const marked = LOOKS_LIKE_VALUE.test(text) ? `'${text}` : text.replace(BEFORE_FORMULA, "'");
  return `"${marked.replaceAll('"', '""')}"`;
}

const listed = (values: (string | undefined)[]): string => [...new Set(values.filter(Boolean))].join(", ");

const COLUMNS: Record<string, (task: ReportedTask) => Cell> = {
  title: ({ title }) => title,
  status: ({ status }) => status,
  deleted: ({ deleted }) => deleted,
  created_at: ({ created_at }) => created_at,
  started_at: ({ started_at }) => started_at,
  finished_at: ({ finished_at }) => finished_at,
  worked_by: ({ contributors }) => listed(contributors.map(({ actor }) => actor)),
  owners: ({ contributors }) => listed(contributors.map(({ owner }) => owner)),
  models: ({ contributors }) => listed(contributors.flatMap(({ models }) => models)),
  gates: ({ gates }) => listed(gates),
  approved_by: ({ approvals }) => listed(approvals.map(({ actor }) => actor)),
  commit: ({ commit }) => commit,
  ci: ({ ci }) => ci?.status,
  pull_requests: ({ pull_requests }) =>
    listed(pull_requests.map((pull) => `${pull.repository}#${pull.number} ${pull.state}`)),
  input_tokens: ({ usage }) => usage?.input_tokens,
  output_tokens: ({ usage }) => usage?.output_tokens,
  cached_tokens: ({ usage }) => usage?.cached_tokens,
  cost_micros: ({ usage }) => usage?.cost_micros,
  cost_note: ({ usage }) =>
    usage?.cost_micros === undefined
      ? "unknown"
      : listed([usage.cost_incomplete && "at least", usage.cost_estimated && "estimated"]),
  proof: ({ id }) => proofPath(id),
};

export function renderTable({ manifest, tasks, exceptions }: Contents): string {
  const kinds = new Map(
    groupBy(exceptions, ({ task_id }) => task_id).map((own) => [own[0].task_id, listed(own.map(({ kind }) => kind))]),
  );
  const columns = Object.values(COLUMNS);
  const rows: Cell[][] = [
    ["id", "exceptions", ...Object.keys(COLUMNS)],
    ...tasks.map((task) => [task.id, kinds.get(task.id), ...columns.map((read) => read(task))]),
    ...manifest.too_large.map((id) => [id, kinds.get(id), ...columns.map(() => null)]),
  ];
  // Excel reads UTF-8 only after a byte order mark.
  return `\uFEFF${rows.map((row) => `${row.map(written).join(",")}\r\n`).join("")}`;
}
