// Takes one Markdown file of Backlog.md apart.
import { parseDocument } from "yaml";
import { isObject, type JsonObject } from "../../core/proof/json.ts";
import { isTooDeep, MAX_NESTING, type SourceComment } from "./item.ts";

const FRONT_MATTER = /^\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)/s;
const MARKER = /^<!-- [A-Z_:]+:(?:BEGIN|END) -->[ \t]*(?:\n|$)/gm;
const COMMENTS = /(?:^## Comments\s*)?^<!-- COMMENTS:BEGIN -->(.*?)^<!-- COMMENTS:END -->/ms;
const COMMENT =
  /^((?:(?:author|created):.*\n)*)---[ \t]*\n([\s\S]*?)\n---[ \t]*$(?=\s*(?:author:|created:|---|(?![\s\S])))/gm;

export interface BacklogFile {
  fields: JsonObject;
  body: string;
  comments: SourceComment[];
}

/** Every value is read as text, so that the id 4.10 does not become 4.1. */
export function parseYaml(text: string): JsonObject {
  const document = parseDocument(text, { schema: "failsafe", customTags: ["null"], uniqueKeys: false });
  // Backlog.md writes `@name` without quotes. The parser objects, and reads it as meant.
  const fault = document.errors.find(({ code }) => code !== "BAD_SCALAR_START");
  if (fault) throw new Error(`Its YAML is not valid: ${fault.message.split(":\n")[0]}.`);
  const fields: unknown = document.toJS();
  if (isTooDeep(fields)) throw new Error(`Its YAML is nested more than ${MAX_NESTING} deep.`);
  return isObject(fields) ? fields : {};
}

/** A block that holds anything but comments is left in the body, so that no text is lost. */
function takeComments(body: string): Omit<BacklogFile, "fields"> {
  const block = COMMENTS.exec(body)?.[1] ?? "";
  if (block.replace(COMMENT, "").trim() !== "") return { body, comments: [] };
  const comments = [...block.matchAll(COMMENT)].map(([, header = "", text = ""]) => ({
    author: /^author:(.*)/m.exec(header)?.[1]?.trim() ?? "",
    date: /^created:(.*)/m.exec(header)?.[1]?.trim() ?? "",
    text: text.trim(),
  }));
  return { body: body.replace(COMMENTS, ""), comments };
}

export function parseBacklogFile(content: string): BacklogFile {
  const text = content.replace(/\r\n?/g, "\n");
  const [frontMatter, yaml] = FRONT_MATTER.exec(text) ?? [];
  if (frontMatter === undefined) throw new Error("It does not start with front matter between two --- lines.");
  const { body, comments } = takeComments(text.slice(frontMatter.length));
  return {
    // The empty line stands for the first ---, so that an error names the file's own line.
    fields: parseYaml(`\n${yaml}`),
    body: body
      .replace(MARKER, "")
      .replace(/^\s*## Description[ \t]*\n/, "")
      .trim(),
    comments,
  };
}
