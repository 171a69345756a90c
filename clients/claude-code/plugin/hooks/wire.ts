/** One run of `turnfold call`, which takes the params on stdin and gives the result on stdout. */
import { PROGRAM } from "./program.ts";

/** `setting` is `TURNFOLD_COMMAND`: the path of the `turnfold` program, or the command of its server as a JSON array. */
export function commandFor(method: string, setting: string | undefined): string[] {
  const call = ["call", method, "--host", "claude-code"];
  const given = setting?.trim();
  if (!given?.startsWith("[")) return [...(given ? [given] : PROGRAM), ...call];
  const words: string[] = JSON.parse(given);
  const at = words.lastIndexOf("serve");
  if (at < 1) throw new Error('TURNFOLD_COMMAND must have the word "serve" after the program.');
  return words.toSpliced(at, 1, ...call);
}

export function resultOf<Result>({ stdout, stderr }: { stdout: string; stderr: string }): Result {
  if (stdout) return JSON.parse(stdout);
  const complaint = stderr.trim().split("\n").at(-1);
  throw new Error(complaint?.replace(/^turnfold: /, "") || "Turnfold ended without an answer.");
}
