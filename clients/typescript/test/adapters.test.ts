/** What the real hosts in hosts/ cannot be made to show. */
import assert from "node:assert/strict";
import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { type TestContext, test } from "node:test";
import { createPruner } from "../src/adapters/ai-sdk.js";
import { Bridge } from "../src/adapters/bridge.js";
import opencode from "../src/adapters/opencode.js";
import { createExtension } from "../src/adapters/pi.js";
import type { CompactAnswer, Message } from "../src/adapters/pi-api.js";
import { type AdapterOptions, Turnfold, type Unpruned, type View } from "../src/index.js";
import { CHAT, chat, fixture, open, output } from "./support.js";

function openBridge(t: TestContext, options: AdapterOptions = {}) {
  const opened = open(t);
  const told: string[] = [];
  const bridge = new Bridge(CHAT.format, { client: opened.turnfold, ...options }, (message) => told.push(message));
  return { ...opened, bridge, told };
}

test("usage is passed only for the view that it measures", async (t) => {
  const { bridge, sent } = openBridge(t);
  const request = { ...CHAT, messages: chat(1) };
  await bridge.view({ ...request, lastReply: { at: 1, promptTokens: 2000 } });
  const second = await bridge.view({ ...request, lastReply: { at: 1, promptTokens: 2000 } });
  await bridge.view({ ...request, lastReply: { at: Date.now(), promptTokens: 2100 } });
  await bridge.view({ ...request, contextLimit: undefined });
  await bridge.view({ ...request, lastReply: { at: Date.now(), promptTokens: 90_000 } });
  assert.deepEqual(
    sent("compact/process").map((params) => [params.providerReportedTokens, params.reportedFor]),
    [
      [2000, undefined],
      [undefined, undefined],
      [2100, second?.revision],
      [undefined, undefined],
    ],
  );
});

test("a pause longer than the cache lasts is reported, if the user has said how long that is", async (t) => {
  const seen = [];
  for (const { bridge, sent } of [openBridge(t), openBridge(t, { cacheMinutes: 5 })]) {
    const request = { ...CHAT, messages: chat(1), lastReply: { at: Date.now() - 6 * 60_000 } };
    await bridge.view(request);
    await bridge.view(request);
    seen.push(sent("compact/process").map((params) => params.cacheExpired));
  }
  assert.deepEqual(seen, [
    [undefined, undefined],
    [true, undefined],
  ]);
});

test("summaries are bypassed unless the user says otherwise, and the user's settings win", async (t) => {
  const usual = openBridge(t);
  const custom = openBridge(t, { bypassSummaries: false, contextLimit: 9000, preset: "max" });
  const seen = [];
  for (const { bridge, sent } of [usual, custom]) {
    await bridge.view({ ...CHAT, messages: chat(1), reserveTokens: 20_000 });
    const [{ bypassSummaries, contextLimit, reserveTokens, preset }] = sent("compact/process");
    seen.push([bypassSummaries, contextLimit, reserveTokens, preset]);
  }
  assert.deepEqual(seen, [
    [true, 20_000, 10_000, undefined],
    [false, 9000, 4500, "max"],
  ]);
});

test("each problem is told once, and a cancelled request is none", async (t) => {
  const { bridge, told } = openBridge(t, { presett: "max" } as AdapterOptions);
  const request = { ...CHAT, messages: chat(1), model: "local" };
  for (let round = 0; round < 2; round++) {
    assert.ok(await bridge.view(request));
    assert.equal(await bridge.view({ ...request, contextLimit: 0 }), undefined);
    assert.equal(await bridge.view({ ...request, signal: AbortSignal.abort() }), undefined);
  }
  assert.equal(told.length, 2);
  assert.match(told.join(), /presett.*window of local is not known/);
});

test("the agent does not wait for ever on a server that hangs", async (t) => {
  const { turnfold } = open(t, { command: fixture("faulty", "hangs") });
  const onUnpruned = t.mock.fn((_: Unpruned) => undefined);
  const { bridge, told } = openBridge(t, { client: turnfold, timeoutMs: 50, onUnpruned });
  assert.equal(await bridge.view({ ...CHAT, messages: chat(1) }), undefined);
  assert.equal(onUnpruned.mock.calls[0]?.arguments[0].reason, "timeout");
  await assert.rejects(bridge.runTool({ sessionKey: "chat", name: "recall", arguments: {} }), /not available/);
  assert.deepEqual(told, ["Turnfold is not pruning this conversation. No answer in 50 ms."]);
});

test("when the server is lost, each request is reported, and gets the last view while the history continues it", async (t) => {
  const unpruned: Unpruned[] = [];
  const { bridge, turnfold, told } = openBridge(t, { onUnpruned: (request) => unpruned.push(request) });
  const last = await bridge.view({ ...CHAT, messages: chat(30) });
  assert.equal(last?.outcome, "planned");
  t.mock.method(turnfold, "process", () => Promise.reject(new Error("Out of order.")));

  const marked = chat(32).with(60, { ...chat(30)[60], cache_control: {} } as never);
  const extended = await bridge.view({ ...CHAT, messages: marked });
  assert.deepEqual(extended?.messages, [...last.messages.slice(0, -1), ...marked.slice(60)]);
  const edited = chat(32).with(0, { role: "user", content: "Fix the tests" });
  for (const messages of [edited, chat(2)]) assert.equal(await bridge.view({ ...CHAT, messages }), undefined);

  const common = { sessionKey: "chat", reason: "error", message: "Out of order." };
  const expected = ["last-view", "history", "history"].map((sent) => ({ ...common, sent }));
  assert.deepEqual([unpruned, told.length], [expected, 1]);
});

/** A host with the events of Oh My Pi, which has no `reason` and no projection. */
async function openOhMyPi(t: TestContext, prose: string) {
  const handlers = new Map<string, (event: object, context: object) => unknown>();
  const { turnfold, sent } = open(t);
  createExtension({ client: turnfold, onWarning: () => undefined })({
    on: handlers.set.bind(handlers),
    registerTool: () => undefined,
    registerFlag: () => undefined,
    getFlag: () => undefined,
    getActiveTools: () => [],
    getAllTools: () => [],
  });
  const emit = (name: string, event = {}) =>
    handlers.get(name)?.(event, {
      model: { id: "local", contextWindow: 20_000, maxTokens: 2000 },
      getSystemPrompt: () => ["Be brief."],
      sessionManager: { getSessionId: () => "one", getHeader: () => null },
    });
  const work = Array.from({ length: 30 }, (_, number) => [
    {
      role: "assistant",
      content: [
        { type: "text", text: prose },
        { type: "toolCall", id: `c${number}`, name: "bash", arguments: {} },
      ],
    },
    {
      role: "toolResult",
      toolCallId: `c${number}`,
      toolName: "bash",
      content: [{ type: "text", text: output(number) }],
    },
  ]);
  const said = [{ role: "user", content: "Fix the build" }, ...work.flat()];
  const messages: Message[] = said.map((message, timestamp) => ({ ...message, timestamp }));
  const preparation = {
    messagesToSummarize: messages.slice(0, 55),
    turnPrefixMessages: [],
    recentMessages: messages.slice(55),
  };
  const branchEntries = messages.map((message, at) => ({ id: `e${at}`, type: "message", message }));
  async function compact(reason: string) {
    await emit("auto_compaction_start", { reason });
    return (await emit("session_before_compact", { preparation, branchEntries })) as CompactAnswer | undefined;
  }
  await emit("session_start");
  return { compact, preparation, messages, emit, sent };
}

test("pi: usage from before a prune never limits the reply, on a retry either", async (t) => {
  const { messages, emit } = await openOhMyPi(t, "Next.");
  const usage = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, totalTokens: 19_000 };
  Object.assign(messages.at(-2) as Message, { usage });
  for (const attempt of ["first", "retry"]) {
    const view = (await emit("context", { messages })) as { messages: Message[] };
    assert.ok((view.messages.at(-2)?.usage?.totalTokens as number) < 12_000, attempt);
  }
});

test("pi: an error that the host takes for an overflow is one, whatever its words", async (t) => {
  const { compact, emit, messages, sent } = await openOhMyPi(t, "Next.");
  const refused = () => ({ role: "assistant", model: "local", timestamp: Date.now(), errorMessage: "Bad request" });
  await emit("message_end", { message: refused() });
  await emit("context", { messages });
  await emit("message_end", { message: refused() });
  assert.match((await compact("overflow"))?.compaction?.summary ?? "", /Fix the build/);
  await emit("context", { messages });
  const calls = sent("compact/process");
  assert.deepEqual(
    calls.map(({ overflowError }) => overflowError),
    [{ message: "Bad request" }, { message: "Bad request", isOverflow: true }, undefined],
  );
  assert.deepEqual([calls[0].system, calls[0].overheadTokens], [["Be brief."], undefined]);
});

test("Oh My Pi: when prose alone is too much, its summariser takes over, on messages that fit", async (t) => {
  const { compact, preparation } = await openOhMyPi(t, "I will think about this at some length. ".repeat(100));
  assert.equal(await compact("threshold"), undefined);
  assert.ok(JSON.stringify(preparation.messagesToSummarize).length < 80_000);
});

test("OpenCode: an input limit is the window, its overflows are known, and deleting a session deletes its record", async (t) => {
  const { turnfold, sent } = open(t);
  const providers = [{ id: "p", models: { m: { limit: { context: 400_000, input: 272_000, output: 128_000 } } } }];
  const quiet = async () => undefined;
  const client = {
    config: { providers: async () => ({ data: { providers } }) },
    session: { messages: async () => ({}) },
    tui: { showToast: quiet },
    app: { log: quiet },
  };
  const hooks = await opencode.server({ client }, { client: turnfold });
  const info = {
    id: "m",
    role: "user",
    sessionID: "s",
    time: { created: 1 },
    model: { providerID: "p", modelID: "m" },
  };
  const message = { info, parts: [{ type: "text", text: "Hello" }] };
  await hooks["experimental.chat.messages.transform"]({}, { messages: [message] });
  const error = { name: "ContextOverflowError", data: { message: "Bad request" } };
  await hooks.event({ event: { type: "session.error", properties: { sessionID: "s", error } } });
  await hooks["experimental.chat.messages.transform"]({}, { messages: [message] });
  await hooks.event({ event: { type: "session.deleted", properties: { info: { id: "s" } } } });
  const [{ model, contextLimit, reserveTokens }, { overflowError }] = sent("compact/process");
  assert.deepEqual(overflowError, { message: "Bad request", isOverflow: true });
  assert.deepEqual([model, contextLimit, reserveTokens], ["m", 272_000, 33_600]);
  assert.deepEqual(sent("session/delete"), [{ sessionKey: "opencode:s" }]);
});

function sdkStep(id: string): object[] {
  const names = { toolCallId: id, toolName: "bash" };
  return [
    { role: "assistant", content: [{ type: "tool-call", ...names, input: {} }] },
    { role: "tool", content: [{ type: "tool-result", ...names, output: { type: "text", value: output(1) } }] },
  ];
}

/** A pruner that has pruned the first step of a call. */
async function openPruner(t: TestContext) {
  const { turnfold, sent } = open(t);
  const views: View<unknown>[] = [];
  const onView = (view: View<unknown>) => views.push(view);
  const { prepareStep } = await createPruner({ sessionKey: "chat", contextLimit: 20_000, client: turnfold, onView });
  const history = [{ role: "user", content: "Go" }, ...Array.from({ length: 30 }, (_, n) => sdkStep(`c${n}`)).flat()];
  const first = (await prepareStep({ model: "m", messages: history, steps: [] }))?.messages ?? [];
  return { prepareStep, history, first, sent, lastOrigins: () => views.map((view) => view.origins.at(-1)) };
}

for (const carried of ["history", "view", "view with cache markers"] as const) {
  test(`AI SDK: the history is whole when the next step builds on the ${carried}`, async (t) => {
    const { prepareStep, history, first, lastOrigins } = await openPruner(t);
    const marked = first.map((message) => ({ ...message, providerOptions: {} }));
    const start = { history, view: first, "view with cache markers": marked }[carried];
    await prepareStep({ model: "m", messages: [...start, ...sdkStep("last")], steps: [{ usage: {} }] });
    assert.deepEqual(lastOrigins(), [60, 62]);
  });
}

test("AI SDK: a step that steering interrupts is prepared again from the whole history, with no old usage", async (t) => {
  const { prepareStep, first, sent, lastOrigins } = await openPruner(t);
  const step = { model: "m", messages: [...first, ...sdkStep("last")], steps: [{ usage: { inputTokens: 6000 } }] };
  await prepareStep(step);
  await prepareStep({ ...step, messages: [...step.messages, { role: "user", content: "Stop that" }] });
  assert.deepEqual(lastOrigins(), [60, 62, 63]);
  assert.deepEqual(
    sent("compact/process").map((params) => params.providerReportedTokens),
    [0, 6000, 0],
  );
});

test("AI SDK: a signal ends one step's wait, and the pruner goes on", async (t) => {
  const { prepareStep, history } = await openPruner(t);
  const step = { model: "m", messages: history, steps: [] };
  assert.equal(await prepareStep(step, { signal: AbortSignal.abort() }), undefined);
  assert.ok(await prepareStep(step));
});

test("AI SDK: a long chat fits by default", async (t) => {
  const views: View<unknown>[] = [];
  const options = { sessionKey: "chat", contextLimit: 8000, client: open(t).turnfold };
  const { prepareStep } = await createPruner({ ...options, onView: (view) => views.push(view) });
  const messages = Array.from({ length: 41 }, (_, n) =>
    n % 2 ? { role: "assistant", content: `Part ${n} is like this. `.repeat(150) } : { role: "user", content: "Next" },
  );
  await prepareStep({ model: "m", messages, steps: [] });
  assert.deepEqual([views[0]?.outcome, views[0]?.fits], ["planned", true]);
});

test("AI SDK: the host's tools are counted, with MCP's hint that one only reads", async (t) => {
  const { turnfold, sent } = open(t);
  const parameters = { type: "object" };
  const tools = {
    lookup: { inputSchema: { jsonSchema: parameters }, metadata: { annotations: { readOnlyHint: true } } },
    refund: { description: "Pays.", inputSchema: { "~standard": { jsonSchema: { input: () => parameters } } } },
  };
  const { prepareStep } = await createPruner({ sessionKey: "chat", contextLimit: 8000, client: turnfold, tools });
  await prepareStep({ model: "m", messages: [{ role: "user", content: "Go" }], steps: [] });
  const [lookup, refund, ...ours] = sent("compact/process")[0].tools;
  assert.deepEqual(lookup, { name: "lookup", parameters, annotations: { readOnlyHint: true } });
  assert.deepEqual([refund, ours.length], [{ name: "refund", description: "Pays.", parameters }, 2]);
});

for (const kernel of [false, true]) {
  test(`AI SDK: a pruner made with no server offers its tools once there is one (kernel: ${kernel})`, async (t) => {
    const { settings, folder, turnfold } = open(t);
    const options = { sessionKey: "chat", contextLimit: 8000, kernel, onWarning: () => undefined };
    const late = new Turnfold({ ...settings, command: settings.command.with(0, join(folder, "node")) });
    const pruner = await createPruner({ ...options, client: late });
    const [tools, instructions] = [{ ...pruner.tools }, pruner.instructions("Be brief.")];
    symlinkSync(process.execPath, join(folder, "node"));
    const step = { model: "m", messages: [{ role: "user", content: "Go" }], steps: [], instructions };
    const prepared = await pruner.prepareStep(step);
    await late.close();

    const timely = await createPruner({ ...options, client: turnfold });
    const { tools: offered } = await turnfold.tools({
      format: "pi",
      names: kernel ? null : ["recall", "search_context"],
    });
    const shown = Object.entries(tools).map(([name, { description, inputSchema }]) => ({
      name,
      description,
      parameters: inputSchema["~standard"].jsonSchema.input(),
    }));
    assert.deepEqual([shown, prepared?.instructions], [offered, timely.instructions("Be brief.")]);
  });
}

test("AI SDK: a view shows no path on the server, unless the client was told to", async (t) => {
  const shown = [];
  for (const options of [{}, { recovery: { files: true } }]) {
    const { turnfold, folder } = open(t, options);
    const { prepareStep } = await createPruner({ sessionKey: "chat", contextLimit: 20_000, client: turnfold });
    const messages = [
      { role: "user", content: "Go" },
      ...Array.from({ length: 30 }, (_, n) => sdkStep(`c${n}`)).flat(),
    ];
    shown.push(JSON.stringify(await prepareStep({ model: "m", messages, steps: [] })).includes(basename(folder)));
  }
  assert.deepEqual(shown, [false, true]);
});
