// A form makes a new project, label or check only once its reader has said that they mean to.

import type { JSX } from "hono/jsx/jsx-runtime";
import { Failure, quote } from "../../core/model/failure.ts";
import { invoke } from "../../core/operation/operation.ts";
import {
  type NameKind,
  type Names,
  type NewName,
  pageKnownNames,
  pageNewNames,
} from "../../core/pages/name-operations.ts";
import { type AppContext, callerOf } from "../context.ts";
import { NameList } from "./forms.tsx";

const keyOf = ({ kind, name }: NewName): string => `${kind} ${encodeURIComponent(name)}`;

export function knownNames(c: AppContext, kind: NameKind): Promise<string[]> {
  return invoke(pageKnownNames, callerOf(c), { kind });
}

export async function requireNamesMeant(c: AppContext, names: Names): Promise<void> {
  const confirmed = c.get("form").getAll("confirmed");
  const new_names = (await invoke(pageNewNames, callerOf(c), { names })).filter(
    (each) => !confirmed.includes(keyOf(each)),
  );
  if (new_names.length === 0) return;
  const causes = new_names.map(({ kind, name, doubt }) => `The ${kind} ${quote(name)} is new. ${doubt ?? ""}`.trim());
  throw new Failure("ERR_CONFLICT", `${causes.join(" ")} Correct the form, or confirm at its end.`, { new_names });
}

/** Goes in the form that `failure` refused. What was confirmed before stays confirmed. */
export function NewNames({ c, failure }: { c: AppContext; failure?: Failure }): JSX.Element | null {
  if (!failure) return null;
  const asked = (failure.fields.new_names ?? []) as NewName[];
  return (
    <>
      {c
        .get("form")
        .getAll("confirmed")
        .map((key) => (
          <input type="hidden" name="confirmed" value={key} />
        ))}
      {asked.map((each) => (
        <label class="choice">
          <input type="checkbox" name="confirmed" value={keyOf(each)} />
          <span>
            Yes, I mean the new {each.kind} <NameList names={[each.name]} />
          </span>
        </label>
      ))}
    </>
  );
}
