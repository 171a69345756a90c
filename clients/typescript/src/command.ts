import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { ServerUnavailableError } from "./errors.js";

export type Command = readonly [program: string, ...args: string[]];

/** `TURNFOLD_COMMAND` is the path of the `turnfold` program, or a whole command as a JSON array. No shell reads it. */
export function serverCommand(option: readonly string[] | undefined): Command {
  if (option !== undefined) return checked(option, "The `command` option");
  const setting = process.env.TURNFOLD_COMMAND?.trim() || packedProgram() || "turnfold";
  if (!setting.startsWith("[")) return [setting, "serve"];
  return checked(parsed(setting), "TURNFOLD_COMMAND");
}

/** The self-contained server in `bin/`, beside the folder that this code runs from, if there is one. */
function packedProgram(): string | undefined {
  if (!import.meta.url?.startsWith("file:")) return undefined; // A bundler that writes CommonJS leaves no URL.
  const name = process.platform === "win32" ? "turnfold.exe" : "turnfold";
  const relative = `../bin/${process.platform}-${process.arch}/${name}`;
  const path = fileURLToPath(new URL(relative, import.meta.url));
  return existsSync(path) ? path : undefined;
}

export function launch(command: Command, env: Record<string, string> | undefined): ChildProcessWithoutNullStreams {
  const [program, ...args] = command;
  // In its own group, the server is spared the Ctrl-C that is meant to end one call. On Windows it would get a console.
  const detached = process.platform !== "win32";
  try {
    return spawn(program, args, { env: { ...process.env, ...env }, detached, windowsHide: true });
  } catch (error) {
    throw notFound(command, error as Error); // Node throws some failures, and emits the others
  }
}

/** The command may be a wrapper, which would leave the server behind, so its whole group goes. */
export function kill(child: ChildProcessWithoutNullStreams): void {
  if (child.pid === undefined || child.exitCode !== null || child.signalCode !== null) return;
  try {
    process.kill(-child.pid, "SIGKILL");
  } catch {
    child.kill("SIGKILL"); // Windows has no groups
  }
}

export function notFound([program]: Command, cause: Error): ServerUnavailableError {
  const message =
    `Could not run the Turnfold server \`${program}\` (${cause.message}). ` +
    "Install it with `pipx install PATH` or `uv tool install PATH`, where PATH is a clone of Turnfold or its git URL, " +
    "or set TURNFOLD_COMMAND to the path of the `turnfold` program.";
  return new ServerUnavailableError("not-found", message, { cause });
}

function parsed(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}

function checked(command: unknown, source: string): Command {
  if (Array.isArray(command) && command[0] && command.every((word) => typeof word === "string")) {
    return [command[0], ...command.slice(1)];
  }
  const message = `${source} is not a valid array of strings, such as ["turnfold", "serve"].`;
  throw new ServerUnavailableError("not-found", message);
}
