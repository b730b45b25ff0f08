import { Argument, type Command, Option } from "commander";
import { command, serverCommand, wholeNumber } from "../common/options.ts";
import { PROGRAMS } from "./programs/all.ts";
import { connect } from "./setup/connect.ts";
import { doctor } from "./setup/doctor.ts";
import { login } from "./setup/login.ts";

export function addAgentCommands(program: Command): void {
  command(program, "login <url>", "get an agent's token in the browser, or read one from a pipe, and keep it")
    .option("--browser", "use the browser even if standard input is no terminal")
    .addOption(new Option("--paste", "ask for a token that you already have").conflicts("browser"))
    .option("--timeout <seconds>", "how long to wait for the browser", wholeNumber(3600, 1), 300)
    .action(login);

  serverCommand(program, "connect", "give an agent program Cairn's tools, and record its work on the tasks it claims")
    .addArgument(new Argument("<program>", "the agent program").choices(PROGRAMS.map(({ name }) => name)))
    .option("--remove", "take Cairn out of its settings")
    .action(connect);

  serverCommand(
    program,
    "doctor",
    "check agents' recording, send what waits, and for an admin check the deployment",
  ).action(doctor);
}
