import { Hono } from "hono";
import type { JSX } from "hono/jsx/jsx-runtime";
import { logKey, logStatus } from "../../core/audit/log-operations.ts";
import { ADVICE } from "../../core/model/advice.ts";
import { counted } from "../../core/model/counted.ts";
import { Failure } from "../../core/model/failure.ts";
import { shellQuoted } from "../../core/model/shell.ts";
import { invoke } from "../../core/operation/operation.ts";
import { pageExport, pageLogFindings, pageRestarts, pageVerify } from "../../core/pages/operations.ts";
import type { WitnessStatus } from "../../schema/witnesses.ts";
import { type AppContext, type AppEnv, callerOf, originOf } from "../context.ts";
import { Advised } from "./advice.tsx";
import { PostForm } from "./forms.tsx";
import { page } from "./layout.tsx";
import { LatestFindings, Restarts } from "./log-history.tsx";
import { Badge, Copyable, Notice, Time } from "./parts.tsx";
import { powersOf } from "./powers.ts";
import { verifierOf } from "./verification.tsx";

const EXPORT_FILE = "cairn-export.jsonl";
const KEY_FILE = "cairn-key.txt";
/** Without the flag, npx would fetch an unrelated package wherever Cairn is not installed. */
const CAIRN = "npx --no-install cairn";

function Witness({ witness, logSize }: { witness: WitnessStatus; logSize: number }): JSX.Element {
  const { name, size, time, outcome, cause } = witness;
  const tone =
    outcome === "cosigned" ? "good" : outcome === null ? "plain" : outcome === "unreachable" ? "warn" : "bad";
  return (
    <li>
      <strong>{name}</strong> <Badge tone={tone}>{outcome ?? "not asked yet"}</Badge>
      <div class="muted small">
        {size !== null && time !== null ? (
          <>
            It vouched for {size} of {counted(logSize, "entry", "entries")} at <Time at={time} />.
          </>
        ) : (
          "It has cosigned nothing yet."
        )}{" "}
        {cause}
      </div>
    </li>
  );
}

function ExportCommand({ c, witnessed }: { c: AppContext; witnessed?: boolean }): JSX.Element {
  return (
    <>
      <Copyable>{`${CAIRN} export --url ${shellQuoted(originOf(c))}${witnessed ? " --witnessed" : ""} -o ${EXPORT_FILE}`}</Copyable>
      <p class="muted small">
        It takes your token from <code>CAIRN_TOKEN</code>, and exports a history of any size.
      </p>
    </>
  );
}

async function logPage(c: AppContext): Promise<Response> {
  const { size, checkpoint, key, warning, isHalted, witnesses } = await invoke(logStatus, callerOf(c), {});
  const { seesEverything } = powersOf(c);
  const findings = seesEverything && (await invoke(pageLogFindings, callerOf(c), {}));
  const restarts = await invoke(pageRestarts, callerOf(c), {});
  return page(
    c,
    <div class="reading stack">
      <h1>Log</h1>
      {warning && (
        <Notice tone="bad">
          <Advised text={warning} />
        </Notice>
      )}
      {findings && (
        <section class="panel">
          <h2>Verify</h2>
          <p>Checks every thought, task, seal and token against the signed log.</p>
          <PostForm c={c} action="/ui/log">
            <button type="submit" class="primary">
              Verify now
            </button>
          </PostForm>
          <LatestFindings c={c} {...findings} isHalted={isHalted} />
        </section>
      )}
      <Restarts restarts={restarts} />
      <section class="panel" id="witnesses">
        <h2>Witnesses</h2>
        <p>
          Witnesses are outside servers that cosign the log, so that not even its operator can rewrite it unseen.{" "}
          {witnesses.length === 0 && (
            <>
              This log has none. An operator names them in <code>CAIRN_WITNESS_POLICY</code>.
            </>
          )}
        </p>
        <ul class="listing">
          {witnesses.map((witness) => (
            <Witness witness={witness} logSize={size} />
          ))}
        </ul>
        {witnesses.some(({ outcome }) => outcome === "refused") && <Notice tone="bad">{ADVICE.refusingWitness}</Notice>}
      </section>
      <section class="panel">
        <h2>Verifier key</h2>
        <p>It checks exports and proofs. Keep a copy somewhere that Cairn cannot write.</p>
        <Copyable>{key}</Copyable>
        <p>
          <a class="button" href="/ui/log/key">
            Download key
          </a>
        </p>
      </section>
      {seesEverything && (
        <section class="panel" id="export">
          <h2>Export</h2>
          <p>
            With the export and the key, anyone can check the whole history offline. Save it in the folder where Cairn
            is installed, and run this there:
          </p>
          <Copyable>{`${CAIRN} verify ${EXPORT_FILE} --key ${shellQuoted(key)}`}</Copyable>
          <p>
            <a class="button" href="/ui/log/export">
              Download export
            </a>{" "}
            {witnesses.length > 0 && (
              <a class="button" href="/ui/log/export?witnessed=true">
                Download witnessed export
              </a>
            )}
          </p>
          <p>
            A download leaves out transcripts' events. This command includes them
            {witnesses.length > 0 && (
              <>
                , and takes <code>--witnessed</code>
              </>
            )}
            :
          </p>
          <div>
            <ExportCommand c={c} />
          </div>
        </section>
      )}
      <section class="panel">
        <h2>Checkpoint</h2>
        <p>
          The signed head of the log, which has {counted(size, "entry", "entries")}. Keep a copy elsewhere: any later
          rewrite of what it covers will show.
        </p>
        <Copyable>{checkpoint}</Copyable>
      </section>
    </div>,
    { title: "Log", section: "Log" },
  );
}

function tooLargePage(c: AppContext, witnessed: boolean): Response | Promise<Response> {
  const title = "This history is too large to download here";
  return page(
    c,
    <section class="panel form-page stack">
      <h1>{title}</h1>
      <p role="alert">Run this in the folder where Cairn is installed:</p>
      <ExportCommand c={c} witnessed={witnessed} />
      <a href="/ui/log">Back to the log</a>
    </section>,
    { title, section: "Log", status: 413 },
  );
}

export const log = new Hono<AppEnv>()
  .get("/", (c) => logPage(c))
  .post("/", async (c) => {
    await invoke(pageVerify, verifierOf(c), { cursor: c.get("form").get("cursor") });
    // A browser cannot go back to the answer to a form.
    return c.redirect("/ui/log", 303);
  })
  .get("/key", async (c) =>
    c.text(await invoke(logKey, callerOf(c), {}), 200, { "Content-Disposition": `attachment; filename="${KEY_FILE}"` }),
  )
  .get("/export", async (c) => {
    const witnessed = c.req.query("witnessed") === "true";
    const exported = await invoke(pageExport, callerOf(c), { witnessed }).catch((error: unknown) => {
      if (!(error instanceof Failure && error.code === "ERR_TOO_LARGE")) throw error;
    });
    if (!exported) return tooLargePage(c, witnessed);
    return c.body(exported, 200, {
      "Content-Type": "application/x-ndjson; charset=utf-8",
      "Content-Disposition": `attachment; filename="${EXPORT_FILE}"`,
    });
  });
