import { ServerUnavailableError } from "./errors.js";

export type Command = readonly [program: string, ...args: string[]];

/** `TURNFOLD_COMMAND` is the path of the `turnfold` program, or a whole command as a JSON array. No shell reads it. */
export function serverCommand(option: readonly string[] | undefined): Command {
  if (option !== undefined) return checked(option, "The `command` option");
  const setting = process.env.TURNFOLD_COMMAND?.trim() || "turnfold";
  if (!setting.startsWith("[")) return [setting, "serve"];
  return checked(parsed(setting), "TURNFOLD_COMMAND");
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
