export interface Location {
  index?: number;
  task_id?: string;
}

/** What every check in this folder throws when an export, proof or checkpoint is not what was signed. */
export class DamageFound extends Error {
  override readonly name = "DamageFound";

  constructor(
    message: string,
    readonly location: Location = {},
  ) {
    super(message);
  }
}

/** The cosignatures that a policy asks for are missing. That fails a check, but does not show that anything was changed. */
export class Unwitnessed extends DamageFound {}

/** The checkpoint has no signature of the key that was given, which may only be the wrong key. */
export class OtherKey extends DamageFound {}

/** The log signed two checkpoints that cannot both be true. */
export class Contradiction extends DamageFound {}

/** An export ends before a checkpoint that was kept. It may only be the older of the two. */
export class ShorterExport extends DamageFound {}
