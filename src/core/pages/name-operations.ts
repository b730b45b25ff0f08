// What forms offer, and what they ask about before they make a new name.

import * as z from "zod";
import { defineInternal } from "../operation/operation.ts";
import { findNewNames, NAME_KINDS, readKnownNames } from "../projects/known-names.ts";

export type { NameKind, Names, NewName } from "../projects/known-names.ts";

export const pageKnownNames = defineInternal({
  name: "page_known_names",
  role: "auditor",
  input: z.strictObject({ kind: z.enum(NAME_KINDS) }),
  handler: (call, { kind }) => readKnownNames(call, kind),
});

export const pageNewNames = defineInternal({
  name: "page_new_names",
  role: "auditor",
  input: z.strictObject({ names: z.partialRecord(z.enum(NAME_KINDS), z.array(z.string())) }),
  handler: (call, { names }) => findNewNames(call, names),
});
