// The server's half of `cairn login`. The browser carries only a code, which is useless without the command's verifier.

import { Hono } from "hono";
import * as z from "zod";
import { type Identity, identifyFingerprint } from "../../core/access/authenticate.ts";
import { tokenCreate } from "../../core/access/operations.ts";
import { isNameTaken } from "../../core/access/token-writes.ts";
import { Failure, quote } from "../../core/model/failure.ts";
import { hasRole, type Principal } from "../../core/model/roles.ts";
import { invoke } from "../../core/operation/operation.ts";
import { openValue, signValue } from "../../core/platform/keys.ts";
import { workspaceOf } from "../../core/platform/workspace.ts";
import { sha256Hex } from "../../core/proof/hash.ts";
import { newId } from "../../schema/fields.ts";
import { readForm } from "../body.ts";
import { type AppContext, type AppEnv, callerOf } from "../context.ts";
import { admit } from "../guards.ts";
import { problemResponse } from "../problem.ts";
import { Field, PostForm } from "./forms.tsx";
import { page } from "./layout.tsx";
import { withQuery } from "./links.ts";
import { Notice } from "./parts.tsx";
import { powersOf } from "./powers.ts";
import { requireSignIn } from "./sign-in/cookie.ts";

const CODE_MS = 60_000;

const loginRequest = z.object({
  port: z.coerce.number().int().min(1).max(65_535),
  state: z.string().regex(/^[0-9a-f]{32}$/),
  /** The SHA-256 of the verifier. */
  challenge: z.string().regex(/^[0-9a-f]{64}$/),
  machine: z.string().default(""),
});
type LoginRequest = z.infer<typeof loginRequest>;

interface Code {
  fingerprint: string;
  name: string;
  challenge: string;
  expires: number;
}

const roleFor = (maker: Principal): "agent" | "auditor" => (hasRole(maker, "agent") ? "agent" : "auditor");

/** Throws unless the address is whole, and whoever is signed in may make a token. */
function requestOf(c: AppContext): LoginRequest {
  const { data } = loginRequest.safeParse(c.req.query());
  if (!data) throw new Failure("INVALID_PARAMS", "That is not the whole address that cairn login printed.");
  if (powersOf(c).makesTokens) return data;
  throw new Failure(
    "ERR_FORBIDDEN",
    `You are signed in with the token ${c.get("principal").actor}, and only a person can own a token. Ask an admin for an invitation.`,
  );
}

async function faultIn(c: AppContext, name: string): Promise<string | undefined> {
  const { error } = newId.safeParse(name);
  if (error) return `The name ${error.issues[0]?.message}.`;
  const isTaken = await isNameTaken(workspaceOf(c.env), name);
  return isTaken ? `The name ${quote(name)} is taken, and names are never reused. Choose another.` : undefined;
}

function loginPage(c: AppContext, request: LoginRequest, name: string, fault?: string): Response | Promise<Response> {
  const principal = c.get("principal");
  return page(
    c,
    <section class="panel narrow stack">
      <h1>Make a token for your terminal?</h1>
      <Notice tone="warn">
        It goes to a program on your own computer. Go on only if you just ran <code>cairn login</code>.
      </Notice>
      <p>
        It will have the {roleFor(principal)} role{principal.projects && `, in ${principal.projects.join(", ")}`}.{" "}
        {principal.isPerson
          ? `You, ${principal.actor}, will own it, and it ends when your access does.`
          : "Nobody will own it, since you are signed in with an admin's token and not as a person."}
      </p>
      {fault && <Notice tone="bad">{fault}</Notice>}
      <PostForm c={c} action={withQuery("/ui/login", request)} layout="stack">
        <Field label="Its name" name="name" value={name} hint="All that it does is recorded under this." required />
        <div class="row">
          <button type="submit" class="primary">
            Make the token
          </button>
          <button type="submit" name="cancel" value="yes" formnovalidate>
            Cancel
          </button>
        </div>
      </PostForm>
    </section>,
    { title: "Log in a terminal", status: fault && c.req.method === "POST" ? 400 : 200, redirectsAway: true },
  );
}

/** Called by the command, which has no cookie and reads errors as JSON. A code works once, as its name is then taken. */
const exchange = new Hono<AppEnv>()
  .post("/", async (c) => {
    const [workspace, form] = [workspaceOf(c.env), await readForm(c)];
    const code = await openValue<Code>(await workspace.keys(), "sign-in", form.get("code") ?? "");
    if (code?.challenge !== (await sha256Hex(form.get("verifier") ?? "")))
      throw new Failure("ERR_UNAUTHORIZED", "That code was not made for this login. Run `cairn login` again.");
    if (code.expires <= Date.now())
      throw new Failure("ERR_UNAUTHORIZED", "That code has expired. Run `cairn login` again.");
    const identify = (): Promise<Identity> => identifyFingerprint(workspace, code.fingerprint);
    const maker = await identify();
    c.set("identify", identify);
    await admit(c, maker);
    return c.json(await invoke(tokenCreate, callerOf(c), { name: code.name, role: roleFor(maker) }), 201);
  })
  .onError(problemResponse);

export const login = new Hono<AppEnv>()
  .route("/token", exchange)
  .get("/", requireSignIn, async (c) => {
    const request = requestOf(c);
    const machine = request.machine.match(/[a-z0-9]+/gi)?.join("-") ?? "agent";
    const name = `${c.get("principal").actor}-${machine.slice(0, 32).toLowerCase()}`;
    return loginPage(c, request, name, await faultIn(c, name));
  })
  .post("/", requireSignIn, async (c) => {
    const [request, form] = [requestOf(c), c.get("form")];
    const { port, state, challenge } = request;
    const sendBack = (code?: string): Response =>
      c.redirect(withQuery(`http://127.0.0.1:${port}/`, { state, code }), 303);
    if (form.has("cancel")) return sendBack();
    const name = form.get("name")?.trim() ?? "";
    const fault = await faultIn(c, name);
    if (fault) return loginPage(c, request, name, fault);
    // A cookie's principal is always an identity.
    const { fingerprint } = c.get("principal") as Identity;
    const code: Code = { fingerprint, name, challenge, expires: Date.now() + CODE_MS };
    return sendBack(await signValue(await workspaceOf(c.env).keys(), "sign-in", code));
  });
