import assert from "node:assert/strict";
import { test } from "node:test";
import { allText, textOf } from "./support/chat.ts";
import { MODEL, openOpenCode } from "./support/opencode.ts";
import { HOST_SUMMARY, type Script } from "./support/provider.ts";
import { PACKAGE, TURNFOLD } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

const read: task.Read = (filePath) => ({ call: "read", args: { filePath } });
const installed = { isSetUp: true };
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
  const { run, provider, sandbox } = await openOpenCode(t, task.compressingTask(read), {
    plugin: [[PACKAGE, { kernel: true }]],
  });
  sandbox.env.TURNFOLD_COMMAND = TURNFOLD;
  const { stdout } = await run(task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.equal(stdout.trim(), task.ANSWER);
});

test("OpenCode: steering comes through, /compact twice needs no summary, and recall outlives it", async (t) => {
  let post: (action: string, body: object) => Promise<{ parts: { text?: string }[] }>;
  async function* script(): Script {
    yield* task.readChapters(read, 1, 2);
    await post("message", { ...said(task.STEERING), noReply: true });
    yield* task.readChapters(read, 3, 18);
    yield { say: "Nearly all read." };
    yield* task.readChapters(read, 19);
    const request = yield { say: "All read." };
    const handovers = request.messages.filter((message) => textOf(message).includes("shortened by turnfold"));
    assert.deepEqual(
      handovers.map(({ role }) => role),
      ["user"],
    );
    yield* task.recallAndAnswer(request);
  }
  const { serve, provider } = await openOpenCode(t, script(), installed);
  post = await serve();
  await post("message", said(task.PROMPT));
  await post("summarize", MODEL);
  await post("message", said("Read on."));
  await post("summarize", MODEL);
  const { parts } = await post("message", said("So what was it?"));
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);
  assert.ok(parts.some(({ text }) => text === task.ANSWER));
});

test("OpenCode: when prose alone is too much, its summariser takes over, on messages that fit", async (t) => {
  async function* script(): Script {
    for (let number = 2; number < 12; number++) yield { say: task.chapter(number) };
  }
  const { serve, provider } = await openOpenCode(t, script(), installed);
  const post = await serve();
  for (let turn = 0; turn < 10 && !provider.summaryRequests.length; turn++) await post("message", said("Write on."));
  await post("message", said("Write on."));
  assert.deepEqual([provider.faults, provider.oversized], [[], []]);
  assert.ok(allText(provider.accepted.at(-1) ?? assert.fail()).includes(HOST_SUMMARY));
});

test("OpenCode: an overflow is answered with a handover, and the real window is learnt", async (t) => {
  // The first chapter comes after the overflow, or the handover would quote it.
  async function* script(): Script {
    yield* task.readChapters(read, 2, 8);
    assert.equal(provider.oversized.length, 1);
    yield read("chapter-1.txt");
    yield* task.recallAndAnswer(yield* task.readChapters(read, 9));
  }
  const { run, provider } = await openOpenCode(t, script(), installed);
  provider.window = 26_000;
  const { stdout } = await run(task.PROMPT);
  assert.deepEqual(provider.faults, []);
  assert.ok(stdout.includes(task.ANSWER), stdout);
  assert.deepEqual([provider.oversized.length, provider.summaryRequests.length], [1, 0]);
});

test("OpenCode: if it compacts while the view is small, the user is told once", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 8);
    yield { say: "All read." };
  }
  const config = { ...installed, compaction: { reserved: 22_000 } };
  const { run, provider } = await openOpenCode(t, script(), config, task.WINDOW);
  const { stderr } = await run("--print-logs", task.PROMPT);
  assert.deepEqual([provider.faults, stderr.match(/although Turnfold's view was only/g)?.length], [[], 1]);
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
