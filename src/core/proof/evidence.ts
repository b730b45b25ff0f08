export interface Location {
  index?: number;
  task_id?: string;
}

/** What every check in this folder throws when the evidence does not hold. */
export class BrokenEvidence extends Error {
  override readonly name = "BrokenEvidence";

  constructor(
    message: string,
    readonly location: Location = {},
  ) {
    super(message);
  }
}

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
