import { hasRole } from "../../core/model/roles.ts";
import type { AppContext } from "../context.ts";

interface Powers {
  /** May create, edit and decide on tasks. */
  leads: boolean;
  comments: boolean;
  /** May export and verify the whole history. */
  seesEverything: boolean;
  setsPolicy: boolean;
  managesTokens: boolean;
  /** May make tokens, for anyone or for themselves. */
  makesTokens: boolean;
}

/** What pages offer to the person who is signed in. The operations enforce it. */
export function powersOf(c: AppContext): Powers {
  const principal = c.get("principal");
  const leads = hasRole(principal, "lead");
  const seesEverything = principal.projects === undefined;
  return {
    leads,
    comments: hasRole(principal, "agent"),
    seesEverything,
    setsPolicy: leads && seesEverything,
    managesTokens: hasRole(principal, "admin"),
    makesTokens: hasRole(principal, "admin") || principal.isPerson === true,
  };
}
