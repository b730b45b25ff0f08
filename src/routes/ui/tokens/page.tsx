import { Hono } from "hono";
import type { Child } from "hono/jsx";
import { endOf } from "../../../core/access/accounts.ts";
import { tokenCreate } from "../../../core/access/operations.ts";
import type { Failure } from "../../../core/model/failure.ts";
import { parseInput } from "../../../core/operation/input.ts";
import { invoke } from "../../../core/operation/operation.ts";
import { pageTokenProblems } from "../../../core/pages/operations.ts";
import { type AppContext, type AppEnv, callerOf } from "../../context.ts";
import { onceOnly } from "../forms.tsx";
import { page } from "../layout.tsx";
import { knownNames, requireNamesMeant } from "../new-names.tsx";
import { Empty } from "../parts.tsx";
import { Refusal, refusalOf } from "../refusal.tsx";
import { NewToken, wantedToken } from "./form.tsx";
import { shownTokens, TokenLists } from "./list.tsx";
import { Issued, seededCaller } from "./secret.tsx";

export async function tokensPage(
  c: AppContext,
  { notice, failure }: { notice?: Child; failure?: Failure } = {},
): Promise<Response> {
  const tokens = await shownTokens(c);
  const problems = await invoke(pageTokenProblems, callerOf(c), { names: tokens.map(({ name }) => name) });
  const people = tokens.filter((token) => token.holder === "person" && !endOf(token)).map(({ name }) => name);
  return page(
    c,
    <div class="reading stack">
      <h1>Tokens</h1>
      {notice}
      <Refusal failure={failure} />
      <NewToken c={c} people={people} projects={await knownNames(c, "project")} failure={failure} />
      {tokens.length === 0 && (
        <Empty title="No tokens yet">
          Give each agent, person and job their own: all that they do is recorded under its name.
        </Empty>
      )}
      <TokenLists c={c} tokens={tokens} problems={problems} />
    </div>,
    { title: "Tokens", section: "Tokens", status: failure?.status },
  );
}

export const overview = new Hono<AppEnv>()
  .get("/", (c) => tokensPage(c))
  .post("/", async (c) => {
    let notice: Child;
    const failure = await refusalOf(c, async () => {
      await requireNamesMeant(c, { project: parseInput(tokenCreate.input, wantedToken(c)).projects ?? [] });
      const issued = await invoke(tokenCreate, await seededCaller(c), { ...wantedToken(c), ...(await onceOnly(c)) });
      notice = <Issued issued={issued} />;
    });
    return tokensPage(c, { notice, failure });
  });
