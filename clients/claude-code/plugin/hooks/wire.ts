/** One call to `turnfold serve`, as the text of its stdin and stdout. It answers what it has read before it exits. */

const CALL_ID = 2;
/** Claude Code does not let the model read outside the project unasked, so views cite no file. */
const OPTIONS = { recovery: { files: false } };

/** `setting` is `TURNFOLD_COMMAND`: the path of the `turnfold` program, or a whole command as a JSON array. */
export function serverCommand(setting: string | undefined): string[] {
  const command = setting?.trim() || "turnfold";
  return command.startsWith("[") ? JSON.parse(command) : [command, "serve"];
}

export function framesFor(method: string, params: object): string {
  const messages = [
    { id: 1, method: "initialize", params: { capabilities: {}, initializationOptions: OPTIONS } },
    { method: "initialized", params: {} },
    { id: CALL_ID, method, params },
  ];
  return messages
    .map((message) => JSON.stringify({ jsonrpc: "2.0", ...message }))
    .map((body) => `Content-Length: ${new TextEncoder().encode(body).length}\r\n\r\n${body}`)
    .join("");
}

/** The output is already decoded, so it is split at the headers. No body has a raw line break. */
export function resultOf<Result>({ stdout, stderr }: { stdout: string; stderr: string }): Result {
  for (const body of stdout.split(/Content-Length: \d+\r\n\r\n/).slice(1)) {
    const { id, result, error } = JSON.parse(body);
    if (error) throw new Error(error.message);
    if (id === CALL_ID) return result;
  }
  throw new Error(`The server ended without an answer. ${stderr.trim().split("\n").at(-1)}`);
}
