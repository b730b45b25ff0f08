// Who is behind an actor's name, as far as the entries of its token say.

import type { Replay } from "../../core/model/replay.ts";
import type { LineWithText } from "../../core/proof/verify-task-proof.ts";
import { entriesOf } from "./proven-lines.ts";

export interface Standing {
  role?: string;
  /** The person whose token it is. */
  owner?: string;
  /** The provider that vouched for the person or the job. */
  issuer?: string;
}

/** A person can be invited again and come back another way, so what counts is how they got in before the entry. */
export function standingsIn(lines: LineWithText[], replay: Replay): (actor: string, index: number) => Standing {
  const arrivals = entriesOf(lines, "token.accepted");
  return (actor, index) => {
    const token = replay.stateOf("token", actor);
    const proof =
      token?.holder === "person" ? arrivals.findLast((each) => each.name === actor && each.index < index) : token;
    return { role: token?.role, owner: token?.owner ?? undefined, issuer: proof?.issuer ?? undefined };
  };
}

export function withStanding({ actor, role, owner, issuer }: Standing & { actor: string }): string {
  return role ? `${actor} (${role}${owner ? ` of ${owner}` : ""}${issuer ? `, vouched for by ${issuer}` : ""})` : actor;
}
