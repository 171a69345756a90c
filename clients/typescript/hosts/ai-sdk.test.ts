import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import {
  experimental_createSteering,
  generateText,
  jsonSchema,
  type ModelMessage,
  stepCountIs,
  streamText,
  ToolLoopAgent,
  tool,
} from "ai";
import { Turnfold } from "turnfold";
import { createPruner, type PrunerOptions } from "turnfold/ai-sdk";
import { tokensOf } from "./support/chat.ts";
import type { Script } from "./support/provider.ts";
import { Sandbox } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

const read: task.Read = (path) => ({ call: "read", args: { path } });

async function open(t: TestContext, script: Script, options: Partial<PrunerOptions> = {}) {
  let client: Turnfold | undefined;
  t.after(() => client?.close());
  const { provider, project, home } = await Sandbox.open(t, script);
  client = new Turnfold({ stateDir: join(home, "state"), tokenizer: "estimate" });
  const model = createOpenAICompatible({ name: "scripted", baseURL: `${provider.origin}/v1`, includeUsage: true })(
    "reader",
  );
  const tools = {
    read: tool({
      inputSchema: jsonSchema<{ path: string }>({ type: "object", properties: { path: { type: "string" } } }),
      execute: ({ path }) => readFile(join(project, path), "utf8"),
    }),
  };
  const bare = { model, tools, stopWhen: stepCountIs(100) };
  const limits = { contextLimit: task.WINDOW, reserveTokens: task.REPLY_TOKENS };
  const pruner = await createPruner({ sessionKey: "book", ...limits, client, ...options });
  const { prepareStep } = pruner;
  const instructions = pruner.instructions("You read books.");
  return {
    client,
    provider,
    pruner,
    bare,
    pruned: { ...bare, tools: { ...tools, ...pruner.tools }, instructions, prepareStep },
  };
}

test("AI SDK: with no adapter, the task fails", async (t) => {
  const { bare, provider } = await open(t, task.wholeTask(read));
  await assert.rejects(generateText({ ...bare, prompt: task.PROMPT }), /maximum context length/);
  assert.deepEqual(provider.faults, []);
});

test("AI SDK: generateText finishes, recalls, keeps an image's bytes and returns whole messages", async (t) => {
  const outcomes: string[] = [];
  const { pruned, provider } = await open(t, task.wholeTask(read), { onView: (view) => outcomes.push(view.outcome) });
  const image = {
    type: "file",
    mediaType: "image/png",
    data: Uint8Array.from(Buffer.from(task.PNG, "base64")),
  } as const;
  const messages: ModelMessage[] = [{ role: "user", content: [{ type: "text", text: task.PROMPT }, image] }];
  const result = await generateText({ ...pruned, messages });
  task.assertPrunedCleanly(provider);
  assert.equal(result.text, task.ANSWER);
  task.assertImageInEvery(provider.accepted);
  assert.ok(JSON.stringify(result.responseMessages).includes(JSON.stringify(task.chapter(1))));
  // A view that was taken for the history would come back unchanged.
  assert.ok(!outcomes.slice(outcomes.indexOf("planned")).includes("unchanged"), outcomes.join());
});

test("AI SDK: streamText finishes, and a steering message stays", async (t) => {
  const outcomes: string[] = [];
  const steering = experimental_createSteering();
  async function* script(): Script {
    yield* task.readChapters(read, 1, 10);
    steering.steer(task.STEERING);
    yield* task.recallAndAnswer(yield* task.readChapters(read, 11));
  }
  const { pruned, provider } = await open(t, script(), { onView: (view) => outcomes.push(view.outcome) });
  const result = streamText({ ...pruned, prompt: task.PROMPT, experimental_steering: steering });
  assert.equal(await result.text, task.ANSWER);
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);
  assert.ok(!outcomes.slice(outcomes.indexOf("planned")).includes("unchanged"), outcomes.join());
});

test("AI SDK: steering that interrupts a step loses none of the history", async (t) => {
  const outcomes: string[] = [];
  const steering = experimental_createSteering();
  function onView({ outcome }: { outcome: string }) {
    if (outcome === "planned" && !outcomes.includes(outcome)) steering.steer(task.STEERING, { interrupt: true });
    outcomes.push(outcome);
  }
  const { pruned, provider } = await open(t, task.wholeTask(read), { onView });
  const { text, steps } = await generateText({ ...pruned, prompt: task.PROMPT, experimental_steering: steering });
  assert.equal(text, task.ANSWER);
  task.assertSteered(provider);
  assert.equal(outcomes.length, steps.length + 1);
  assert.equal(outcomes[outcomes.indexOf("planned") + 1], "replayed");
});

test("AI SDK: the provider's usage is passed on, from step to step and from call to call", async (t) => {
  async function* script(): Script {
    yield read("chapter-1.txt");
  }
  const { pruned, provider, client } = await open(t, script());
  const process = t.mock.method(client, "process");
  await generateText({ ...pruned, prompt: task.PROMPT });
  await streamText({ ...pruned, prompt: "Go on" }).text;
  await generateText({ ...pruned, prompt: "And on" });
  const reported = process.mock.calls.map((call) => call.arguments[0]?.providerReportedTokens);
  assert.deepEqual(reported, [0, ...provider.accepted.slice(0, 3).map(tokensOf)]);
});

test("AI SDK: with the kernel, an agent's model compresses", async (t) => {
  const { pruned, provider } = await open(t, task.compressingTask(read), { kernel: true });
  const { text } = await new ToolLoopAgent(pruned).generate({ prompt: task.PROMPT });
  task.assertPrunedCleanly(provider);
  assert.equal(text, task.ANSWER);
});

test("AI SDK: after an overflow, recover gives the messages to go on with", async (t) => {
  const { pruned, pruner, provider } = await open(t, task.wholeTask(read));
  provider.window = 24_000;
  const { text } = await generateText({ ...pruned, prompt: task.PROMPT }).catch(async (error) => {
    const messages = await pruner.recover<ModelMessage>(error);
    if (!messages) throw error;
    return generateText({ ...pruned, messages });
  });
  assert.equal(text, task.ANSWER);
  assert.deepEqual([provider.faults, provider.oversized.length], [[], 1]);
  assert.equal(await pruner.recover(new Error("Rate limit reached")), undefined);
});

test("AI SDK: with no server, the user is told once and the agent goes on", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 3);
    yield { say: "All read." };
  }
  const warnings: string[] = [];
  const client = new Turnfold({ command: [join(import.meta.dirname, "missing")] });
  const { pruned } = await open(t, script(), { client, onWarning: (message) => warnings.push(message) });
  assert.equal((await generateText({ ...pruned, prompt: task.PROMPT })).text, "All read.");
  assert.equal(warnings.length, 1);
});
