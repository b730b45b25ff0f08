// A program's settings file, in JSON with comments or in TOML. An edit leaves the rest of its text as it is.
import { existsSync, mkdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { isDeepStrictEqual } from "node:util";
import * as toml from "@decimalturn/toml-patch";
import * as jsonc from "jsonc-parser";
import { writeWhole } from "../../common/files.ts";
import { CliError, EXIT } from "../../common/output.ts";
import type { Foreign } from "../programs/program.ts";

type Path = (string | number)[];

const valueAt = (root: Foreign, path: Path): Foreign => path.reduce((value, key) => value?.[key], root);

function parseJson(text: string): Foreign {
  const errors: jsonc.ParseError[] = [];
  const value = jsonc.parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true }) ?? {};
  const [error] = errors;
  if (error) throw new Error(`${jsonc.printParseErrorCode(error.error)} at character ${error.offset}`);
  if (typeof value !== "object" || Array.isArray(value)) throw new Error("it holds no object");
  return value;
}

/** Cuts out an entry and one comma. The library's own removal would take the comments before the entry too. */
function cutJson(text: string, path: Path): string {
  const value = jsonc.findNodeAtLocation(jsonc.parseTree(text) as jsonc.Node, path) as jsonc.Node;
  const entry = value.parent?.type === "property" ? value.parent : value;
  const siblings = entry.parent?.children ?? [];
  const commaAfter = ({ offset, length }: jsonc.Node): jsonc.Edit[] => {
    const scanner = jsonc.createScanner(text, true);
    scanner.setPosition(offset + length);
    scanner.scan();
    const next = scanner.getTokenOffset();
    return text[next] === "," ? [{ offset: next, length: 1, content: "" }] : [];
  };
  const previous = siblings[siblings.indexOf(entry) - 1];
  const commas = [...commaAfter(entry), ...(previous ? commaAfter(previous) : [])];
  const end = entry.offset + entry.length;
  // The line goes too, unless that would join what follows to a comment on the line above.
  const offset = /^,?[\r\n]/.test(text.slice(end)) ? text.slice(0, entry.offset).trimEnd().length : entry.offset;
  return jsonc.applyEdits(text, [{ offset, length: end - offset, content: "" }, ...commas.slice(0, 1)]);
}

function editJson(text: string, path: Path, value: unknown): string {
  if (value === undefined) return cutJson(text, path);
  const indent = /^[ \t]+(?=")/m.exec(text)?.[0] ?? "  ";
  const formattingOptions = { insertSpaces: indent[0] === " ", tabSize: indent.length };
  return jsonc.applyEdits(text, jsonc.modify(text, path, value, { formattingOptions }));
}

function editToml(text: string, path: Path, value: unknown): string {
  const root = toml.parse(text);
  // The library could put a new table between another one and its comment.
  if (valueAt(root, path) === undefined)
    return `${text}\n[${path.join(".")}]\n${toml.stringify(value, { inlineTableStart: 0 })}`;
  const parent = valueAt(root, path.slice(0, -1));
  if (value === undefined) delete parent[path.at(-1) as string];
  else parent[path.at(-1) as string] = value;
  return toml.patch(text, root);
}

export class SettingsFile {
  private readonly original: string;
  private text: string;

  constructor(readonly path: string) {
    this.original = existsSync(path) ? new TextDecoder().decode(readFileSync(path)) : "";
    this.text = this.original;
  }

  get isChanged(): boolean {
    return this.text !== this.original;
  }

  get(...path: Path): Foreign {
    try {
      return structuredClone(valueAt(this.path.endsWith(".toml") ? toml.parse(this.text) : parseJson(this.text), path));
    } catch (error) {
      // Further lines of the message would quote the file, which can hold secrets.
      const [cause] = (error as Error).message.split("\n");
      throw new CliError(EXIT.usage, `${this.path} cannot be read: ${cause}. It was left as it is.`);
    }
  }

  set(path: Path, value: unknown): void {
    if (isDeepStrictEqual(this.get(...path), value)) return;
    this.text = (this.path.endsWith(".toml") ? editToml : editJson)(this.text, path, value);
    // Throws, before anything is saved, if the edit broke the file.
    this.get();
  }

  /** Also removes the lists and tables that this leaves empty. */
  remove(path: Path): void {
    if (this.get(...path) === undefined) return;
    const parent = path.slice(0, -1);
    if (parent.length > 0 && Object.keys(this.get(...parent)).length === 1) this.remove(parent);
    else this.set(path, undefined);
  }

  /** Writes through a symbolic link. A file with a token in it becomes private. */
  async save({ holdsToken }: { holdsToken: boolean }): Promise<void> {
    if (!this.isChanged) return;
    mkdirSync(dirname(this.path), { recursive: true });
    const exists = existsSync(this.path);
    const mode = exists && !holdsToken ? statSync(this.path).mode : 0o600;
    await writeWhole(exists ? realpathSync(this.path) : this.path, this.text, mode);
  }
}
