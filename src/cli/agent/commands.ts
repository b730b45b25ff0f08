import { Argument, type Command } from "commander";
import { command, serverCommand } from "../common/options.ts";
import { PROGRAMS } from "./programs/all.ts";
import { connect } from "./setup/connect.ts";
import { doctor } from "./setup/doctor.ts";
import { login } from "./setup/login.ts";

export function addAgentCommands(program: Command): void {
  command(program, "login <url>", "keep an agent's or an auditor's token, read from standard input").action(login);

  serverCommand(program, "connect", "give an agent program Cairn's tools, and record its work on the tasks it claims")
    .addArgument(new Argument("<program>", "the agent program").choices(PROGRAMS.map(({ name }) => name)))
    .option("--remove", "take Cairn out of its settings")
    .action(connect);

  command(program, "doctor", "check that agents' work is recorded, and send what waits").action(doctor);
}
