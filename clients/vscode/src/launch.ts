/** How the `turnfold` program is run, and what it must say of itself. */

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

const PROTOCOL_VERSION = 1;

export interface Settings {
  path: string;
  stateDir: string;
  tokenizer: string;
}

export interface Capabilities {
  protocolVersion: number;
  methods: string[];
  formats: string[];
  tokenizer: string;
}

/** The user's setting wins, then a self-contained server packed in the extension, then the one on `PATH`. */
export function programPath(setting: string, extensionFolder: string): string {
  const name = process.platform === "win32" ? "turnfold.exe" : "turnfold";
  const packed = join(extensionFolder, "bin", `${process.platform}-${process.arch}`, name);
  return setting || (existsSync(packed) ? packed : "turnfold");
}

/** Never in the workspace, where Windows would look for the program first. */
export function program(settings: Settings, args: string[]) {
  return { command: settings.path, args, options: { cwd: homedir() } };
}

export function initializationOptions({ stateDir, tokenizer }: Settings) {
  return { stateDir: stateDir || null, tokenizer };
}

export function capabilitiesOf(initialized: { capabilities: { experimental?: unknown } } | undefined): Capabilities {
  const found = (initialized?.capabilities.experimental as { turnfold?: Capabilities } | undefined)?.turnfold;
  if (found?.protocolVersion === PROTOCOL_VERSION) return found;
  throw new Error(
    `The server speaks protocol version ${found?.protocolVersion}, and this extension version ${PROTOCOL_VERSION}.`,
  );
}

export function cannotRun(settings: Settings, cause: unknown): Error {
  const advice = "Install Turnfold, or put the program's path in the setting turnfold.path.";
  return new Error(`Could not run "${settings.path}" (${messageOf(cause)}). ${advice}`, { cause });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
