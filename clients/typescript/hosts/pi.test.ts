import assert from "node:assert/strict";
import { test } from "node:test";
import { allText } from "./support/chat.ts";
import { openPi, type Rpc } from "./support/pi.ts";
import { HOST_SUMMARY, type Script } from "./support/provider.ts";
import { PACKAGE, TURNFOLD } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

const read: task.Read = (path) => ({ call: "read", args: { path } });
const installed = { isSetUp: true };

test("pi: with no adapter and no compaction, the task fails", async (t) => {
  const { print, provider } = await openPi(t, task.wholeTask(read), { compaction: { enabled: false } });
  const { code } = await print("-p", task.PROMPT);
  assert.notEqual(code, 0);
  // As the window fills, pi lowers the limit on the reply, down to one token.
  const refusals = [...provider.faults, ...provider.oversized.map(() => "too large")];
  assert.match(refusals.join(), /^(no reply fits in \d+ tokens|too large)$/);
  assert.ok(provider.accepted.length < task.CHAPTERS);
});

test("pi: with the adapter it finishes, recalls, keeps the image and never summarises", async (t) => {
  const { print, provider } = await openPi(t, task.wholeTask(read), installed);
  const { code, stdout, stderr } = await print("-p", "@cover.png", task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.deepEqual({ code, stdout: stdout.trim(), stderr }, { code: 0, stdout: task.ANSWER, stderr: "" });
  task.assertImageInEvery(provider.accepted);
  assert.ok(provider.accepted.every((request) => allText(request).includes("Nothing is lost")));
});

test("pi: after a large result is pruned to fit, the model still has room to reply", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 6);
    yield read("appendix.txt");
    yield { say: "All read." };
  }
  const { print, provider, sandbox } = await openPi(t, script(), installed);
  sandbox.write("project/appendix.txt", [2, 3, 4].map(task.chapter).join("\n"));
  const { stdout } = await print("-p", task.PROMPT);
  assert.deepEqual([stdout.trim(), provider.faults, provider.summaryRequests], ["All read.", [], []]);
});

test("pi: with the kernel, the model compresses, and its malformed ranges are repaired", async (t) => {
  const { print, provider } = await openPi(t, task.compressingTask(read), installed);
  const { stdout } = await print("--turnfold-kernel", "-p", task.PROMPT);
  task.assertPrunedCleanly(provider);
  assert.equal(stdout.trim(), task.ANSWER);
});

test("pi: a model that repeats a malformed compress call is told to STOP", async (t) => {
  const results: string[] = [];
  const { print, provider, sandbox } = await openPi(t, task.stubbornTask(read, results), {});
  const adapter = JSON.stringify(`${PACKAGE}/dist/adapters/pi.js`);
  const withOptions = `import { createExtension } from ${adapter};\nexport default createExtension({ kernel: true });`;
  sandbox.write("agent/extensions/turnfold.js", withOptions);
  sandbox.env.TURNFOLD_COMMAND = TURNFOLD;
  await print("-p", task.PROMPT);
  assert.deepEqual(provider.faults, []);
  task.assertToldToStop(results);
});

test("pi: an overflow is answered with a handover, and the real window is learnt", async (t) => {
  const { print, provider } = await openPi(t, task.wholeTask(read), {
    ...installed,
    compaction: { keepRecentTokens: 8000 },
  });
  provider.window = 24_000;
  const { stdout, stderr } = await print("-p", task.PROMPT);
  assert.deepEqual(provider.faults, []);
  assert.equal(stdout.trim(), task.ANSWER, stderr);
  assert.equal(provider.oversized.length, 1);
  assert.equal(provider.summaryRequests.length, 0);
});

test("pi: steering comes through, /compact needs no model, and a fork can still recall", async (t) => {
  let rpc: Rpc;
  async function* script(): Script {
    yield* task.readChapters(read, 1, 2);
    await rpc.send("steer", { message: task.STEERING });
    yield* task.readChapters(read, 3);
    yield* task.recallAndAnswer(yield { say: "All read." });
  }
  const { interact, provider } = await openPi(t, script(), installed);
  rpc = interact();
  assert.equal(await rpc.prompt(task.PROMPT), "All read.");
  const { summary } = await rpc.send("compact");
  assert.ok(summary.includes(task.PROMPT) && summary.includes(task.STEERING), summary);
  await rpc.send("clone");
  const answer = await rpc.prompt("So what was it?");
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);
  assert.equal(answer, task.ANSWER);
});

test("pi: /compact with instructions goes to pi's summariser, with messages that fit", async (t) => {
  const { interact, provider } = await openPi(t, task.wholeTask(read), installed);
  const rpc = interact();
  await rpc.prompt(task.PROMPT);
  const { summary } = await rpc.send("compact", { customInstructions: "Dwell on the geese." });
  assert.ok(summary.includes(HOST_SUMMARY));
  assert.deepEqual([provider.faults, provider.oversized], [[], []]);
  assert.match(provider.summaryRequests.map(allText).join(), /h\d{15}/);
});

test("pi: with no server, the user is told once and pi compacts for itself", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 12);
    yield { say: "All read." };
  }
  const { print, provider, sandbox } = await openPi(t, script(), {
    ...installed,
    compaction: { keepRecentTokens: 8000 },
  });
  sandbox.env.TURNFOLD_COMMAND = `${sandbox.home}/missing`;
  const { stdout, stderr } = await print("-p", task.PROMPT);
  assert.equal(stdout.trim(), "All read.");
  assert.equal(stderr.match(/Could not run the Turnfold server/g)?.length, 1);
  assert.ok(provider.summaryRequests.length > 0);
  assert.deepEqual(provider.faults, []);
});
