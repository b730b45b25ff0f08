// Runs the built command again and again in one process, so that Node and the command load only once.
// Each run gets its own arguments, environment, folder and standard streams.
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { pathToFileURL } from "node:url";

const [node, , cli] = process.argv;
let command;

/** Like a standard stream, it stays open when a pipeline into it fails. */
function newOutput() {
  const chunks = [];
  const stream = new Writable({ write: (chunk, _encoding, done) => done(void chunks.push(chunk)) });
  return Object.assign(stream, { destroy: () => stream, text: () => Buffer.concat(chunks).toString() });
}

process.on("message", async ({ args, env, cwd, input }) => {
  const [stdout, stderr] = [newOutput(), newOutput()];
  const stdin = Readable.from([Buffer.from(input ?? "")], { objectMode: false });
  for (const [name, value] of Object.entries({ stdin, stdout, stderr }))
    Object.defineProperty(process, name, { value, configurable: true });
  Object.assign(process, { argv: [node, cli, ...args], env, exitCode: 0 });
  process.chdir(cwd);

  // Loading the command also runs it.
  if (command) await command.run();
  else command = await import(pathToFileURL(cli));
  // The run lasts as long as a process of its own would, so a timer or socket that is left open still shows.
  setImmediate(() => process.channel.unref());
  await once(process, "beforeExit");
  process.channel.ref();

  process.send({ code: process.exitCode, stdout: stdout.text(), stderr: stderr.text() });
});

process.on("disconnect", () => process.exit());
