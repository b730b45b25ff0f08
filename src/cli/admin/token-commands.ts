import { type Command, InvalidArgumentError } from "commander";
import { serverCommand } from "../common/options.ts";
import { createToken, listTokens, revokeToken, rotateToken } from "./tokens.ts";

function addClaim(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value] = /^([^=]+)=(.+)$/s.exec(text) ?? [];
  if (!name || !value) throw new InvalidArgumentError("It must be NAME=VALUE, like repository_id=123.");
  return { ...earlier, [name]: value };
}

export function addTokenCommands(program: Command): void {
  const token = program.command("token").description("manage tokens, as an admin, or your own as a person");
  serverCommand(token, "create <name>", "create a token and print its secret, invite a person, or let in a job")
    .option("--role <role>", "auditor, agent, lead or admin", "agent")
    .option("--expires-at <time>", "an ISO time, like 2030-01-31T12:00:00Z")
    .option("--project <id>", "limit it to this project; repeat for more", (id, earlier: string[] = []) => [
      ...earlier,
      id,
    ])
    .option("--invite", "for a person: print a link that works once, in place of a secret")
    .option("--owner <person>", "the person whom it is revoked with")
    .option("--issuer <url>", "for a job: who signs its JWTs")
    .option("--claim <name=value>", "for a job: a claim that its JWTs must have; repeat for more", addClaim)
    .action(createToken);
  serverCommand(token, "list", "list tokens").action(listTokens);
  serverCommand(token, "rotate <name>", "print a new secret, or a person's new invitation, and end the old one").action(
    rotateToken,
  );
  serverCommand(token, "revoke <name>", "revoke a token, and all that it owns").action(revokeToken);
}
