/** Prunes a log with `turnfold compact`, which reads the hosts' own files, and words the result. */

import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { cannotRun, program, type Settings } from "./launch.js";

const DOES_NOT_FIT = 3;

export interface Report {
  source: string;
  format: string;
  fits: boolean;
  room: number;
  tokens: { before: number; after: number };
  messageCounts: { before: number; after: number };
  stages: { name: string; savedTokens: number }[];
  warnings: { message: string }[];
  view: unknown;
}

/** The store is a temporary one, so a preview keeps nothing. */
export async function compact(settings: Settings, log: Uint8Array, limit: string, signal?: AbortSignal) {
  const stateDir = await mkdtemp(join(tmpdir(), "turnfold-"));
  try {
    const options = [`--limit=${limit}`, `--tokenizer=${settings.tokenizer}`, `--state-dir=${stateDir}`];
    return JSON.parse(await run(settings, ["compact", "-", "--json", ...options], log, signal)) as Report;
  } finally {
    await rm(stateDir, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** JSON with comments: the report, then the view. */
export function render({ source, format, fits, room, tokens, messageCounts, stages, warnings, view }: Report): string {
  const count = (value: number) => value.toLocaleString("en");
  const lines = [
    `${source}, ${format}: ${count(messageCounts.before)} messages become ${count(messageCounts.after)}.`,
    `${count(tokens.before)} tokens become ${count(tokens.after)}, which ${fits ? "fit" : "do not fit"} in ${count(room)}.`,
    "",
    stages.length > 0 ? "Tokens saved, by stage:" : "Nothing is pruned.",
    ...stages.map((stage) => `${count(stage.savedTokens).padStart(11)}  ${stage.name}`),
    ...warnings.flatMap((warning) => ["", `Warning: ${warning.message.replace(/\s+/g, " ")}`]),
  ];
  return `${lines.map((line) => `// ${line}`.trimEnd()).join("\n")}\n\n${JSON.stringify(view, null, 2)}\n`;
}

async function run(settings: Settings, words: string[], input: Uint8Array, signal?: AbortSignal): Promise<string> {
  const { command, args, options } = program(settings, words);
  const child = spawn(command, args, { ...options, signal, windowsHide: true });
  let failure: Error | undefined;
  child.on("error", (error) => {
    failure = error;
  });
  child.stdin.on("error", () => {}).end(input); // a program that stops reading says why on stderr
  const closed = new Promise((resolve) => child.on("close", resolve));
  const [output, complaint, code] = await Promise.all([text(child.stdout), text(child.stderr), closed]);
  signal?.throwIfAborted();
  if (failure) throw cannotRun(settings, failure);
  if (code !== 0 && code !== DOES_NOT_FIT) throw new Error(complaint.trim() || `turnfold exited with code ${code}.`);
  return output;
}
