import assert from "node:assert/strict";
import { test } from "node:test";
import { allText, imagesOf, lastResult } from "./support/chat.ts";
import { openOhMyPi } from "./support/oh-my-pi.ts";
import type { Rpc } from "./support/pi.ts";
import { HOST_SUMMARY, type Script } from "./support/provider.ts";
import { PACKAGE, TURNFOLD } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

const read: task.Read = (path) => ({ call: "read", args: { path } });
const installed = { isSetUp: true, compaction: { keepRecentTokens: 8000 } };

test("Oh My Pi: linked from the npm package, the task finishes, recalls, keeps the image and never summarises", async (t) => {
  const { command, print, provider, sandbox } = await openOhMyPi(t, task.wholeTask(read), {});
  sandbox.env.TURNFOLD_COMMAND = TURNFOLD;
  assert.equal((await command("plugin", "link", PACKAGE)).code, 0);
  const { code, stdout, stderr } = await print("-p", "@cover.png", task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.deepEqual([code, stdout.trim()], [0, task.ANSWER], stderr);
  assert.ok(provider.accepted.every((request) => imagesOf(request).length === 1));
  assert.ok(provider.accepted.every((request) => allText(request).split("Nothing is lost").length === 2));
});

test("Oh My Pi: with the kernel, the model compresses, and its malformed ranges are repaired", async (t) => {
  const { print, provider } = await openOhMyPi(t, task.compressingTask(read), installed);
  const { stdout } = await print("--turnfold-kernel", "-p", task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.equal(stdout.trim(), task.ANSWER);
});

test("Oh My Pi: a model that repeats a malformed compress call is told to STOP", async (t) => {
  const results: string[] = [];
  const { print, provider } = await openOhMyPi(t, task.stubbornTask(read, results), installed);
  await print("--turnfold-kernel", "-p", task.PROMPT);
  assert.deepEqual(provider.faults, []);
  task.assertToldToStop(results);
});

for (const input of [["text", "image"], ["text"]]) {
  test(`Oh My Pi: after an overflow the real window is learnt, with a model that takes ${input}`, async (t) => {
    const { print, provider } = await openOhMyPi(t, task.wholeTask(read), installed, input);
    provider.window = 36_000;
    const { stdout, stderr } = await print("-p", task.PROMPT);
    assert.deepEqual(provider.faults, []);
    assert.equal(stdout.trim(), task.ANSWER, stderr);
    assert.deepEqual([provider.oversized.length, provider.summaryRequests.length], [1, 0]);
  });
}

test("Oh My Pi: steering comes through, /compact needs no model, and with instructions it summarises", async (t) => {
  let rpc: Rpc;
  async function* script(): Script {
    yield* task.readChapters(read, 1, 2);
    await rpc.send("steer", { message: task.STEERING });
    yield* task.readChapters(read, 3);
    yield { say: "All read." };
    yield* task.recallAndAnswer(yield* task.readChapters(read, 2, 12));
  }
  const { interact, provider } = await openOhMyPi(t, script(), installed);
  rpc = interact();
  assert.equal(await rpc.prompt(task.PROMPT), "All read.");
  const { summary } = await rpc.send("compact");
  assert.ok(summary.includes(task.PROMPT) && summary.includes(task.STEERING), summary);
  const answer = await rpc.prompt("So what was it?");
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);
  assert.equal(answer, task.ANSWER);

  const own = await rpc.send("compact", { customInstructions: "Dwell on the geese." });
  assert.ok(own.summary.includes(HOST_SUMMARY));
  assert.deepEqual([provider.faults, provider.oversized], [[], []]);
});

test("Oh My Pi: its own recall stays, and Turnfold's takes another name", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 14);
    const hits = lastResult(yield { call: "search_context", args: { query: "ferryman rowed" } });
    const [, handle, offset] = /(h\d{15}) \(at offset (\d+)\)/.exec(hits) ?? assert.fail(hits);
    assert.match(lastResult(yield { call: "recall", args: { query: handle } }), /turnfold_recall/);
    assert.match(lastResult(yield { call: "recall", args: { query: "geese" } }), /memories/);
    const page = yield { call: "turnfold_recall", args: { handle, offset: Number(offset) } };
    assert.match(lastResult(page), /marmalade/);
    yield { say: "Done." };
  }
  const mnemopi = { noEmbeddings: true, llmMode: "none", autoRecall: false, autoRetain: false };
  const { print, provider } = await openOhMyPi(t, script(), { ...installed, memory: { backend: "mnemopi" }, mnemopi });
  const { stdout, stderr } = await print("-p", task.PROMPT);
  assert.deepEqual([provider.faults, stdout.trim()], [[], "Done."], stderr);
});

test("Oh My Pi: if it compacts by itself while the view is small, the user is told once", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 10);
    yield { say: "All read." };
  }
  const compaction = { keepRecentTokens: 4000, thresholdTokens: 22_000, methodOrder: ["shake"] };
  const { print, provider } = await openOhMyPi(t, script(), { ...installed, compaction });
  const { stderr } = await print("-p", task.PROMPT);
  assert.deepEqual([provider.faults, stderr.match(/Raise `compaction.thresholdTokens`/g)?.length], [[], 1], stderr);
});

test("Oh My Pi: with no server, the user is told once and the agent goes on", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 3);
    yield { say: "All read." };
  }
  const { print, provider, sandbox } = await openOhMyPi(t, script(), installed);
  sandbox.env.TURNFOLD_COMMAND = `${sandbox.home}/missing`;
  const { stdout, stderr } = await print("-p", task.PROMPT);
  assert.deepEqual([stdout.trim(), provider.faults], ["All read.", []]);
  assert.equal(stderr.match(/Could not run the Turnfold server/g)?.length, 1);
});
