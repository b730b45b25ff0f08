/** The runner's environment without Cairn's secrets, for the command and for git, whose hooks a command can edit. */
export function inheritedEnvironment(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("CAIRN_")));
}
