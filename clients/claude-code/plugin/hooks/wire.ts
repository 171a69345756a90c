/** One run of `turnfold call`, which takes the params on stdin and gives the result on stdout. */
import type { Host } from "./api.ts";
import { PROGRAM } from "./program.ts";

export const HOST = "claude-code";
const TIMEOUT_MS = 120_000;

/** A hook can keep no server between events, so each call is a process. `$.process.run` would truncate a large view. */
export async function call<Result>($: Host, method: string, params: object): Promise<Result> {
  const argv = commandFor(method, await $.env.get("TURNFOLD_COMMAND"));
  const output = { stdout: "", stderr: "" };
  await new Promise<void>((resolve, reject) => {
    const timer = $.clock.after(TIMEOUT_MS, () => reject(new Error(`No answer in ${TIMEOUT_MS} ms.`)));
    read($.process.spawn({ argv, input: JSON.stringify(params) }), output)
      .then(resolve, (cause) => reject(notFound(argv, cause)))
      .finally(() => timer.cancel());
  });
  return resultOf(output);
}

async function read(chunks: ReturnType<Host["process"]["spawn"]>, output: { stdout: string; stderr: string }) {
  for await (const { stream, text } of chunks) output[stream] += text;
}

function notFound([program]: string[], cause: Error): Error {
  return new Error(
    `Could not run \`${program}\` (${cause.message}). Run \`turnfold setup\` again, or check TURNFOLD_COMMAND.`,
  );
}

/** `setting` is `TURNFOLD_COMMAND`: the path of the `turnfold` program, or the command of its server as a JSON array. */
export function commandFor(method: string, setting: string | undefined): string[] {
  const request = ["call", method, "--host", HOST];
  const given = setting?.trim();
  if (!given?.startsWith("[")) return [...(given ? [given] : PROGRAM), ...request];
  const words: string[] = JSON.parse(given);
  const at = words.lastIndexOf("serve");
  if (at < 1) throw new Error('TURNFOLD_COMMAND must have the word "serve" after the program.');
  return words.toSpliced(at, 1, ...request);
}

export function resultOf<Result>({ stdout, stderr }: { stdout: string; stderr: string }): Result {
  if (stdout) return JSON.parse(stdout);
  const complaint = stderr.trim().split("\n").at(-1);
  throw new Error(complaint?.replace(/^turnfold: /, "") || "Turnfold ended without an answer.");
}
