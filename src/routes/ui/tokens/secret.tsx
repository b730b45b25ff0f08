// A new secret or invitation, which a page shows once.

import type { JSX } from "hono/jsx/jsx-runtime";
import type { Caller } from "../../../core/operation/operation.ts";
import { mac } from "../../../core/platform/keys.ts";
import type { CreatedToken } from "../../../schema/access.ts";
import { type AppContext, callerOf } from "../../context.ts";
import { onceOnly } from "../forms.tsx";
import { Copyable, Notice } from "../parts.tsx";

/** A double click shows only its second answer, so both requests must come to the same secret. */
export async function seededCaller(c: AppContext): Promise<Caller> {
  const [caller, { idempotency_key }] = [callerOf(c), await onceOnly(c)];
  const secretSeed = idempotency_key && (await mac(await caller.workspace.keys(), "form", `secret ${idempotency_key}`));
  return { ...caller, secretSeed };
}

export function Issued({ issued }: { issued: CreatedToken }): JSX.Element {
  const { name, holder, token, invite_url } = issued;
  if (holder === "job")
    return <Notice tone="good">The job {name} can now send its own JWT as the bearer. It needs no secret.</Notice>;
  if (!token && !invite_url)
    return <Notice tone="warn">This form was sent before. What it gave {name} has since been used or replaced.</Notice>;
  return (
    <Notice tone="good">
      <p>
        {token ? `Copy the token for ${name} now.` : `Send this link to ${name} alone. It works once, within a week.`}{" "}
        Cairn does not keep it.
      </p>
      <Copyable>{token ?? invite_url}</Copyable>
    </Notice>
  );
}
