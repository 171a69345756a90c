import assert from "node:assert/strict";
import { test } from "node:test";
import { allText } from "./support/chat.ts";
import { MODEL, openOpenCode } from "./support/opencode.ts";
import { HOST_SUMMARY, type Script } from "./support/provider.ts";
import { PACKAGE } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

const read: task.Read = (filePath) => ({ call: "read", args: { filePath } });
const installed = { plugin: [PACKAGE] };
const said = (text: string) => ({ parts: [{ type: "text", text }] });

test("OpenCode: with no adapter and no compaction, the task fails", async (t) => {
  const { run, provider } = await openOpenCode(t, task.wholeTask(read), { compaction: { auto: false } });
  const { stdout, stderr } = await run(task.PROMPT);
  assert.match(stderr, /maximum context length/);
  assert.ok(!stdout.includes(task.ANSWER));
  assert.deepEqual(provider.faults, []);
  assert.ok(provider.accepted.length < task.CHAPTERS);
});

test("OpenCode: with the adapter it finishes, recalls, keeps the image and never summarises", async (t) => {
  const { run, provider } = await openOpenCode(t, task.wholeTask(read), installed);
  const { code, stdout } = await run(task.PROMPT, "--file", "cover.png");
  task.assertPrunedCleanly(provider);
  assert.deepEqual([code, stdout.trim()], [0, task.ANSWER]);
  task.assertImageInEvery(provider.accepted);
  assert.ok(provider.accepted.every((request) => allText(request).includes("Nothing is lost")));
  const recall = provider.accepted[0]?.tools?.find((tool) => tool.function.name === "recall");
  assert.deepEqual(recall?.function.parameters.required, ["handle"]);
});

test("OpenCode: with the kernel, the model compresses", async (t) => {
  const { run, provider } = await openOpenCode(t, task.compressingTask(read), {
    plugin: [[PACKAGE, { kernel: true }]],
  });
  const { stdout } = await run(task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.equal(stdout.trim(), task.ANSWER);
});

test("OpenCode: steering comes through, /compact reads messages that fit, and recall outlives it", async (t) => {
  let post: (action: string, body: object) => Promise<{ parts: { text?: string }[] }>;
  async function* script(): Script {
    yield* task.readChapters(read, 1, 2);
    await post("message", { ...said(task.STEERING), noReply: true });
    yield* task.readChapters(read, 3);
    const request = yield { say: "All read." };
    assert.ok(allText(request).includes(HOST_SUMMARY));
    yield* task.recallAndAnswer(request);
  }
  const { serve, provider } = await openOpenCode(t, script(), installed);
  post = await serve();
  await post("message", said(task.PROMPT));
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);

  await post("summarize", MODEL);
  assert.match(provider.summaryRequests.map(allText).join(), /h\d{15}/);
  const { parts } = await post("message", said("So what was it?"));
  assert.deepEqual([provider.faults, provider.oversized], [[], []]);
  assert.ok(parts.some(({ text }) => text === task.ANSWER));
});

test("OpenCode: after an overflow it compacts once, and the real window is learnt", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read);
    yield { say: "All read." };
  }
  const { run, provider } = await openOpenCode(t, script(), installed);
  provider.window = 26_000;
  const { stdout } = await run(task.PROMPT);
  assert.deepEqual(provider.faults, []);
  assert.match(stdout, /All read\./);
  assert.deepEqual([provider.oversized.length, provider.summaryRequests.length], [1, 1]);
});

test("OpenCode: with no server, the user is told once and the agent goes on", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 3);
    yield { say: "All read." };
  }
  const { run, provider, sandbox } = await openOpenCode(t, script(), installed);
  sandbox.env.TURNFOLD_COMMAND = `${sandbox.home}/missing`;
  const { stdout, stderr } = await run("--print-logs", task.PROMPT);
  assert.equal(stdout.trim(), "All read.");
  assert.equal(stderr.match(/Could not run the Turnfold server/g)?.length, 1);
  assert.deepEqual(provider.faults, []);
});
