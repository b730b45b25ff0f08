// Who is behind an actor's name, as far as the entries of its token say.

import type { Replay } from "../../core/model/replay.ts";

export interface Standing {
  role?: string;
  /** The person whose token it is. */
  owner?: string;
  /** The provider that vouches for the person or the job. */
  issuer?: string;
}

export function standingOf(replay: Replay, actor: string): Standing {
  const { role, owner, issuer } = replay.stateOf("token", actor) ?? {};
  return { role, owner: owner ?? undefined, issuer: issuer ?? undefined };
}

export function withStanding({ actor, role, owner, issuer }: Standing & { actor: string }): string {
  return role ? `${actor} (${role}${owner ? ` of ${owner}` : ""}${issuer ? `, vouched for by ${issuer}` : ""})` : actor;
}
