import { setTimeout as sleep } from "node:timers/promises";
import { Webhook } from "standardwebhooks";
import { send, serverRoot } from "../common/api.ts";
import { CliError, EXIT, type JsonOption, printResult } from "../common/output.ts";

const RETRY_DELAYS_MS = [500, 2000];

export interface CiReport {
  commit: string;
  name: string;
  status: string;
  attempt?: number;
  url?: string;
}

export interface ReportOptions extends Omit<CiReport, "url">, JsonOption {
  url: string;
  link?: string;
}

export function sendCiReport(server: string, secret: string, report: CiReport): Promise<Response> {
  const [id, sentAt, body] = [`msg_${crypto.randomUUID()}`, new Date(), JSON.stringify(report)];
  let signature: string;
  try {
    signature = new Webhook(secret).sign(id, sentAt, body);
  } catch {
    throw new CliError(EXIT.usage, "Set CAIRN_WEBHOOK_SECRET to the server's secret: whsec_ followed by base64.");
  }
  const headers = {
    "Content-Type": "application/json",
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(sentAt.getTime() / 1000)),
    "webhook-signature": signature,
  };
  return send(new URL("/webhooks/ci", serverRoot(server)), { method: "POST", headers, body });
}

export async function reportCi(options: ReportOptions): Promise<void> {
  const { commit, name, status, attempt, link } = options;
  const report = (): Promise<Response> =>
    sendCiReport(options.url, process.env.CAIRN_WEBHOOK_SECRET ?? "", { commit, name, status, attempt, url: link });
  // A lost report holds a task open, and the server stores a repeated one once.
  let sent = report();
  for (const delay of RETRY_DELAYS_MS) {
    sent = sent.catch(async (error: CliError) => {
      if (!["ERR_UNAVAILABLE", undefined].includes((error.fields as { code?: string }).code)) throw error;
      await sleep(delay);
      return report();
    });
  }
  const result = await (await sent).json();
  printResult(options, result, [
    `${result.status === "duplicate" ? "Already reported" : "Reported"}: ${name} is ${status} on ${commit}.`,
  ]);
}
