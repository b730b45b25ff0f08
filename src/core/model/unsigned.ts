// A file may carry fields that no signature covers. They are named, unless a reader could take one for a signed field.

import type { Location } from "../proof/damage.ts";
import { DamageFound } from "../proof/damage.ts";
import type { JsonObject } from "../proof/json.ts";
import { isObject } from "../proof/json.ts";
import { quote } from "./failure.ts";
import { KINDS } from "./registry.ts";

const MAX_NAMED = 20;

const simplified = (name: string): string => name.toLowerCase().replace(/[^a-z0-9]/g, "");

const SIGNED_NAMES = new Set(
  [
    ...[
      "index",
      "entry",
      "content",
      "detail",
      "checkpoint",
      "record",
      "seal",
      "redaction",
      "origin",
      "size",
      "entries",
      "related",
    ],
    ...["v", "kind", "at", "actor", "rules", "detail_hash", "salt", "log_index", "record_id"],
    ...Object.values(KINDS).flatMap(({ shape, prose }) => [...Object.keys(shape), ...prose]),
  ].map(simplified),
);

export class UnsignedFields {
  private readonly names = new Set<string>();

  get found(): string[] {
    return [...this.names];
  }

  /** `known` are the fields that the format gives `value`. */
  check(value: JsonObject, known: readonly string[], location: Location = {}): void {
    for (const name of Object.keys(value)) {
      if (known.includes(name)) continue;
      const ownFields = isObject(value.entry) ? Object.keys(value.entry) : [];
      // Outside ASCII, a name can look like any other.
      const isDisguised =
        /[^ -~]/.test(name) ||
        SIGNED_NAMES.has(simplified(name)) ||
        ownFields.some((own) => simplified(own) === simplified(name));
      if (isDisguised) {
        throw new DamageFound(`the field ${quote(name)} is not signed, and could pass for one that is`, {
          ...location,
        });
      }
      if (this.names.size < MAX_NAMED) this.names.add(name.slice(0, 100));
    }
  }
}
