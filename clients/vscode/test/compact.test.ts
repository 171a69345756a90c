import assert from "node:assert/strict";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, afterEach, test } from "node:test";
import { compact, render } from "../src/compact.js";

const folder = mkdtempSync(join(tmpdir(), "turnfold-test-"));
process.env.TMPDIR = process.env.TEMP = folder;
const settings = { path: "turnfold", stateDir: join(folder, "state"), tokenizer: "estimate" };

afterEach(() => assert.deepEqual(readdirSync(folder), [], "a preview keeps nothing"));
after(() => rmSync(folder, { recursive: true }));

function log(steps: number, request = "Fix the build 🙂"): Buffer {
  const step = (id: string) => [
    { role: "assistant", tool_calls: [{ id, type: "function", function: { name: "bash", arguments: "{}" } }] },
    { role: "tool", tool_call_id: id, content: "cc -c util.c: warning: unused variable\n".repeat(300) },
  ];
  const calls = Array.from({ length: steps }, (_, number) => step(`c${number}`));
  return Buffer.from(JSON.stringify([{ role: "user", content: request }, ...calls.flat()]));
}

test("a preview gives the figures as comments, then the view", async () => {
  const report = await compact(settings, log(10), "16k");
  const text = render({ ...report, warnings: [{ message: "two\nlines" }] });
  assert.match(text, /21 messages become \d+\.\n.*which fit in 16,000\./);
  assert.match(text, /^\/\/ +[\d,]+ {2}old-tools$/m);
  const view = JSON.parse(text.replace(/^\/\/.*/gm, ""));
  assert.equal(view[0].content, "Fix the build 🙂");
  assert.deepEqual(view, report.view);
});

test("a view that does not fit is still shown", async () => {
  const text = render(await compact(settings, log(1, "A long request. ".repeat(2000)), "1000"));
  assert.match(text, /do not fit in 1,000/);
  assert.match(text, /^\/\/ Warning: /m);
});

test("the program's own complaint is passed on, and no shell reads the limit", async () => {
  await assert.rejects(compact(settings, Buffer.from("Dear diary"), "16k"), /stdin/);
  await assert.rejects(compact(settings, log(100), "$(echo 16k)"), /not '\$\(echo 16k\)'/);
});

test("a missing program says what to do", async () => {
  await assert.rejects(compact({ ...settings, path: "turnfold-absent" }, log(1), "16k"), /ENOENT.*turnfold\.path/);
});

test("a preview can be cancelled", async () => {
  await assert.rejects(compact(settings, log(10), "16k", AbortSignal.abort()), { name: "AbortError" });
});
