// Each of these lacks one part, and must fail to compile.
import { defineKind } from "../../../src/core/model/kind.ts";

const base = { subject: "ledger" as const, shape: {}, prose: [] };
const [fold, rule, describe, changesTask] = [() => undefined, () => undefined, () => ["did"], false];

defineKind({ ...base, rule, describe, changesTask });
defineKind({ ...base, fold, describe, changesTask });
defineKind({ ...base, fold, rule, changesTask });
defineKind({ ...base, fold, rule, describe });
