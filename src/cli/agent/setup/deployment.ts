// The operator's part of `cairn doctor`: the server's own check of its deployment.
import type { Command } from "commander";
import type { DeploymentReport } from "../../../schema/deployment.ts";
import { callApi, type ServerOptions, serverRoot } from "../../common/api.ts";
import { codeOf } from "../../common/client.ts";

export interface Deployment extends DeploymentReport {
  url: string;
}

/**
 * A flag that names a server or a token asks for the check, and whatever prevents it is an error.
 * A token from the environment or a login may be an agent's, so then only an admin's gets a report.
 */
export async function examineDeployment(command: Command, hasAgents: boolean): Promise<Deployment | undefined> {
  const server = command.opts<ServerOptions>();
  const isAsked = ["url", "token", "data"].some((name) => command.getOptionValueSource(name) === "cli");
  if (!isAsked && !server.token) return undefined;
  try {
    const response = await callApi(server, "GET", "/deployment");
    return { url: serverRoot(server.url).origin, ...((await response.json()) as DeploymentReport) };
  } catch (error) {
    if (isAsked) throw error;
    // Doctor's other checks already report on the server of a login, or of a connected program.
    const isReportedElsewhere = hasAgents || command.getOptionValueSource("token") !== "env";
    if (!isReportedElsewhere && codeOf(error) !== "ERR_FORBIDDEN") throw error;
    return undefined;
  }
}

const LABELS = { ok: "", note: "Note: ", failed: "Problem: " };

export function describeDeployment({ url, checks }: Deployment): string[] {
  return [
    `The deployment at ${url}`,
    ...checks.map(({ name, outcome, message }) => `  ${name.padEnd(13)}  ${LABELS[outcome]}${message}`),
  ];
}
