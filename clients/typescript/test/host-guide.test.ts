/** Runs the host guide's examples, in order, as one program that has only vscode-jsonrpc. */
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";

const guide = readFileSync(new URL("../../../../docs/host-guide.md", import.meta.url), "utf8");
const examples = [...guide.matchAll(/^```js\r?\n(.*?)^```/gms)].map(([, code]) => code);

/** What the examples take as given: a history that is over the window, one more step, and the model's call. */
const GIVEN = `
const step = (n) => [
  { role: "assistant", content: [{ type: "tool_use", id: "t" + n, name: "bash", input: { command: "make unit_" + n } }] },
  { role: "user", content: [{ type: "tool_result", tool_use_id: "t" + n, content: ("built unit_" + n + " well\\n").repeat(900) }] },
];
const history = [{ role: "user", content: "Fix the build" }, ...Array.from({ length: 50 }, (_, n) => step(n)).flat()];
const newMessages = step(50);
const call = { name: "search_context", input: { query: "unit_7" } };
`;

const REPORT = `
const whole = await server.sendRequest("compact/process", { ...chat, messages: [...history, ...newMessages] });
await server.sendRequest("shutdown");
await server.sendNotification("exit");
const exitCode = await new Promise((resolve) => child.on("exit", resolve));
console.log(JSON.stringify({ first, delta, view, whole, tools, systemPrompt, text, isError, turn, refusal, exitCode }));
`;

test("the host guide's examples work as written, with plain vscode-jsonrpc", async (t) => {
  const home = mkdtempSync(join(tmpdir(), "turnfold-guide-"));
  t.after(() => rmSync(home, { recursive: true, maxRetries: 10 }));
  const env = { PATH: process.env.PATH, HOME: home, LOCALAPPDATA: home, TIKTOKEN_CACHE_DIR: home };
  const program = ["--input-type=module", "--eval", [GIVEN, ...examples, REPORT].join("\n")];
  const options = { env, cwd: new URL(".", import.meta.url), maxBuffer: 2 ** 26 };
  const { stdout, stderr } = await promisify(execFile)(process.execPath, program, options);
  const seen = JSON.parse(stdout);

  assert.deepEqual([stderr, seen.exitCode], ["", 0]);
  assert.deepEqual([seen.first.outcome, seen.first.warnings], ["planned", []]);
  assert.deepEqual([seen.delta.keep, seen.delta.origins], [seen.first.messages.length, [101, 102]]);
  assert.deepEqual(seen.view, seen.whole.messages);
  assert.deepEqual(
    seen.tools.map(({ name }: { name: string }) => name),
    ["recall", "search_context"],
  );
  assert.match(seen.systemPrompt, /recall/);
  assert.equal(seen.isError, false);
  assert.match(seen.text, /built unit_7 well/);
  assert.deepEqual([seen.turn.messages, seen.turn.nudge.shouldInject], [seen.first.messages, false]);
  assert.equal(seen.refusal.text, "Not during a review.");
});
