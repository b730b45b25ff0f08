import type { Child } from "hono/jsx";
import { ADVICE } from "../../core/model/advice.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageKnownDamage } from "../../core/pages/operations.ts";
import { type AppContext, callerOf } from "../context.ts";
import { Advised } from "./advice.tsx";
import { Notice } from "./parts.tsx";
import { powersOf } from "./powers.ts";

export async function KnownDamage({ c }: { c: AppContext }): Promise<Child> {
  const { isHalted, isWrongKey, isDamaged } = await invoke(pageKnownDamage, callerOf(c), {});
  if (isWrongKey) {
    return (
      <Notice tone="bad">
        <strong>The signing key is not the key of this log, so writes are stopped.</strong>{" "}
        <Advised text={ADVICE.putKeyBack} /> <a href="/ui/log">Open the log</a> to see more.
      </Notice>
    );
  }
  if (!isHalted && !(isDamaged && powersOf(c).seesEverything)) return null;
  return (
    <Notice tone="bad">
      <strong>
        {isHalted
          ? "The database and the signed log disagree, so writes are stopped."
          : "Verification has found damage."}
      </strong>{" "}
      <a href="/ui/log">Open the log</a> to find where. <Advised text={ADVICE.repair} />
    </Notice>
  );
}
