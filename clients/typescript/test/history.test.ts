import assert from "node:assert/strict";
import { test } from "node:test";
import { ErrorCode } from "../src/index.js";
import { CHAT, type ChatMessage, chat, open, output, step } from "./support.js";

test("a long history is pruned, handed back as the host's own objects, and recalled", async (t) => {
  const { turnfold } = open(t);
  const messages = chat(30);
  const view = await turnfold.process({ ...CHAT, messages });
  assert.deepEqual([view.outcome, view.fits], ["planned", true]);
  assert.deepEqual(messages, chat(30));
  assert.ok(view.origins.includes(null) && view.origins.includes(60));
  for (const [at, origin] of view.origins.entries()) {
    assert.equal(messages.indexOf(view.messages[at] as ChatMessage), origin ?? -1);
  }

  const { hits } = await turnfold.search({ sessionKey: "chat", query: "compiling unit_3" });
  const { text } = await turnfold.recall({ sessionKey: "chat", handle: hits[0]?.handle ?? "" });
  assert.ok(text.includes(output(3)));
  assert.ok((await turnfold.delete({ sessionKey: "chat" })).deleted);
  assert.equal((await turnfold.status({ sessionKey: "chat" })).exists, false);
});

test("only what changed is sent, whether the host copies, mutates or rewinds", async (t) => {
  const { turnfold, sent } = open(t);
  async function send(messages: ChatMessage[]) {
    const view = await turnfold.process({ ...CHAT, messages });
    assert.deepEqual(view.messages, messages);
    assert.ok(view.messages.every((message, at) => message === messages[at]));
    const last = sent("compact/process").at(-1);
    return [last.base?.keep, last.messages.length];
  }

  const messages = chat(3);
  assert.deepEqual(await send(messages), [undefined, 7]);
  messages.push(...step(3));
  assert.deepEqual(await send(messages), [7, 2]);
  assert.deepEqual(await send(structuredClone(messages)), [9, 0]);
  Object.assign(messages[4] as ChatMessage, { content: "changed in place" });
  assert.deepEqual(await send(messages), [4, 5]);
  assert.deepEqual(await send(messages.slice(0, 3)), [3, 0]);
});

test("views built from deltas equal those of a client that sends everything", async (t) => {
  const { turnfold } = open(t);
  let seed = 7;
  const random = (below: number) => {
    seed = (seed * 48_271) % 2_147_483_647;
    return seed % below;
  };
  let messages = chat(1);
  const outcomes = new Set<string>();
  for (let number = 1; number < 60; number++) {
    if (random(8) === 0) messages.length = Math.max(1, messages.length - 2 * random(3));
    if (random(8) === 0) Object.assign(messages[random(messages.length)] as ChatMessage, { content: `v${number}` });
    if (random(2) === 0) messages = structuredClone(messages);
    messages.push(...step(number));
    const view = await turnfold.process({ ...CHAT, messages });
    const whole = await turnfold.replay({ sessionKey: "chat", format: CHAT.format, messages, allowRegrown: true });
    assert.deepEqual(view.messages, whole.outcome === "replayed" ? whole.messages : messages);
    outcomes.add(view.outcome);
    // What the host does to an edited message must not reach a later view.
    for (const [at, message] of view.messages.entries()) if (view.origins[at] === null) message.content = "scribble";
  }
  assert.equal(outcomes.size, 3);
});

test("a change made while a call is under way is sent with the next", async (t) => {
  const { turnfold, sent } = open(t);
  const messages = chat(1);
  const pending = turnfold.process({ ...CHAT, messages });
  Object.assign(messages[2] as ChatMessage, { content: "late" });
  messages.push(...step(1));
  assert.equal((await pending).messages.length, 3);
  await turnfold.process({ ...CHAT, messages });
  const [first, second] = sent("compact/process");
  assert.deepEqual([first.messages, second.messages], [chat(1), messages.slice(2)]);
});

test("calls at once under one key each get their own view", async (t) => {
  const { turnfold } = open(t);
  await turnfold.process({ ...CHAT, messages: chat(2) });
  const histories = Array.from({ length: 8 }, (_, number) => [...chat(2), ...step(10 + number)]);
  const views = await Promise.all(histories.map((messages) => turnfold.process({ ...CHAT, messages })));
  assert.deepEqual(
    views.map((view) => view.messages),
    histories,
  );
});

test("a side request, a preview and a handover leave the base alone", async (t) => {
  const { turnfold, sent } = open(t);
  const messages = chat(30);
  const { revision } = await turnfold.process({ ...CHAT, messages });
  await turnfold.process({ ...CHAT, messages: [{ role: "user", content: "Write a title" }], ephemeral: true });
  const preview = await turnfold.plan({ ...CHAT, messages });
  assert.ok((await turnfold.handover({ ...CHAT, messages })).summary.includes("Fix the build"));
  assert.deepEqual((await turnfold.process({ ...CHAT, messages })).messages, preview.messages);
  assert.deepEqual(sent("compact/process").at(-1).base, { revision, keep: 61 });
});

test("after a restart the history is sent whole, for a view and for a tool", async (t) => {
  const { turnfold, sent, crash } = open(t);
  const messages = chat(30);
  const before = await turnfold.processTurn({ ...CHAT, messages });
  crash();
  assert.deepEqual((await turnfold.processTurn({ ...CHAT, messages })).messages, before.messages);
  assert.deepEqual(
    sent("kernel/processTurn")
      .slice(-2)
      .map((params) => params.messages.length),
    [0, 61],
  );
  crash();
  assert.match((await turnfold.callTool({ sessionKey: "chat", name: "context_status" })).text, /Context is/);
  await assert.rejects(turnfold.callTool({ sessionKey: "other", name: "context_status" }), {
    code: ErrorCode.HISTORY_NOT_HELD,
  });
});

test("a tool call for another server's view asks for the history, and never sends an older one", async (t) => {
  const here = open(t);
  const there = open(t, { stateDir: here.settings.stateDir });
  const turn = { ...CHAT, contextLimit: 200_000, messages: chat(30) };
  await here.turnfold.processTurn({ ...turn, messages: chat(3) });
  const { revision } = await there.turnfold.processTurn(turn);
  await there.turnfold.close();
  const ranges = [{ startRef: "m2", endRef: "m12", summary: "Built the first units, with no errors. ".repeat(4) }];
  const call = { sessionKey: "chat", name: "compress", arguments: { ranges }, revision };
  await assert.rejects(here.turnfold.callTool(call), { code: ErrorCode.HISTORY_NOT_HELD });
  assert.equal(here.sent("kernel/processTurn").length, 1);
  await here.turnfold.processTurn(turn);
  here.crash();
  assert.match((await here.turnfold.callTool(call)).text, /Compressed into b1/);
});

test("the history that a tool sends again does not bring back the host's old state", async (t) => {
  const { turnfold, crash } = open(t);
  const call = {
    sessionKey: "chat",
    name: "compress",
    arguments: { ranges: [{ startRef: "m99", endRef: "m99", summary: "None. ".repeat(20) }] },
  };
  await turnfold.processTurn({ ...CHAT, messages: chat(2), state: { compressRejects: 1 } });
  await turnfold.callTool(call);
  crash();
  assert.equal((await turnfold.callTool(call)).state?.compressRejects, 3);
});

test("the kernel's methods compress a range and give it back", async (t) => {
  const { turnfold } = open(t);
  const { tools } = await turnfold.tools({ format: "pi" });
  assert.equal(tools.length, 4);
  const messages = chat(11);
  const { nudge } = await turnfold.processTurn({ ...CHAT, messages });
  const { startRef, endRef } = nudge.ranges[0] ?? assert.fail("no range was offered");
  const ranges = [{ startRef, endRef, summary: "The first units were built one after another, and none had errors." }];
  const { blockIds } = await turnfold.applyCompression({ sessionKey: "chat", ranges });
  assert.match(JSON.stringify((await turnfold.processTurn({ ...CHAT, messages })).messages), /none had errors/);
  assert.match((await turnfold.decompress({ sessionKey: "chat", blockId: blockIds[0] ?? "" })).text, /unit_0/);
  assert.match((await turnfold.rejectionFeedback({ baseText: "No.", state: { compressRejects: 3 } })).text, /STOP/);
});

test("an unpaired surrogate is mended, and U+2028 comes through", async (t) => {
  const { turnfold } = open(t);
  const messages = [
    { role: "user", content: "one\u2028two 😀 汉字" },
    { role: "assistant", content: `cut ${"😀".slice(0, 1)}\u2028here` },
  ];
  for (const history of [messages, structuredClone(messages)]) {
    const view = await turnfold.process({ ...CHAT, messages: history });
    assert.deepEqual(view.messages, [messages[0], { role: "assistant", content: "cut \ufffd\u2028here" }]);
    assert.deepEqual(view.origins, [0, null]);
  }
});

test("an edited AI SDK message keeps its bytes, as base64, and its URL", async (t) => {
  const { turnfold } = open(t);
  const file = (data: object) => ({ type: "file", mediaType: "image/png", data });
  const link = file({ type: "url", url: new URL("file:///cover.png") });
  const content = [{ type: "text", text: "\ud83d" }, file({ type: "data", data: Uint8Array.of(104, 105) }), link];
  const view = await turnfold.process({ ...CHAT, format: "ai-sdk", messages: [{ role: "user", content }] });
  assert.deepEqual(view.messages[0]?.content.slice(1), [file({ type: "data", data: "aGk=" }), link]);
});

test("bad input is refused with its place, and the client goes on", async (t) => {
  const { turnfold, pids } = open(t);
  await assert.rejects(turnfold.process({ ...CHAT, messages: [], contextLimit: 0 }), {
    name: "TurnfoldError",
    code: ErrorCode.INVALID_PARAMS,
    message: /contextLimit/,
  });
  await assert.rejects(turnfold.process({ ...CHAT, messages: [{ role: "user", content: 1n }] }), TypeError);
  await assert.rejects(turnfold.process({ ...CHAT, messages: undefined as never }), /must be an array/);
  assert.equal((await turnfold.process({ ...CHAT, messages: chat(1) })).outcome, "unchanged");
  assert.equal(pids().length, 1);
});

test("a request's own fields, the store's options, a pin by handle and explain all reach the server", async (t) => {
  const { turnfold, sent } = open(t, { store: "sqlite", namespace: "tenant", recovery: { files: false } });
  const output = "One line of the log.\n".repeat(2000);
  const call = { id: "c1", type: "function", function: { name: "bash", arguments: "{}" } };
  const messages = [
    { role: "user", content: "Build it" },
    { role: "assistant", content: null, tool_calls: [call] },
    { role: "tool", tool_call_id: "c1", content: output },
    { role: "user", content: "Go on" },
  ];
  const params = { sessionKey: "key", format: "openai-chat", messages, system: "Be brief.", tools: [call.function] };
  await turnfold.process({ ...params, contextLimit: 4000 });
  const { plans, items } = await turnfold.explain({ sessionKey: "key", query: "line of the log" });
  assert.deepEqual([plans[0]?.reason, items[0]?.index], ["trigger", 2]);

  const pins = [{ handle: items[0]?.handle }];
  const view = await turnfold.process({ ...params, contextLimit: 99_000, pins, usage: { unheard: 1 } });
  assert.equal(view.messages[2], messages[2]);
  assert.equal(view.warnings.map(({ code }) => code).join(), "usage-ignored");
  const { store, namespace, recovery } = sent("initialize")[0].initializationOptions;
  assert.deepEqual([store, namespace, recovery], ["sqlite", "tenant", { files: false }]);
});

test("conversations are listed and deleted by prefix, and a subagent's goes with its parent's", async (t) => {
  const { turnfold } = open(t);
  const keys = ["user-4", "user-4/helper", "user-42", "visitor"];
  for (const sessionKey of keys) await turnfold.process({ ...CHAT, sessionKey, messages: chat(30) });
  const stored = async () => (await turnfold.list()).sessions.map(({ sessionKey }) => sessionKey);
  const held = () => keys.filter((sessionKey) => turnfold.lastView({ ...CHAT, sessionKey, messages: chat(30) }));
  assert.deepEqual([await stored(), held()], [keys, keys]);
  await turnfold.delete({ sessionKey: "user-4" });
  assert.deepEqual([await stored(), held()], [keys.slice(2), keys.slice(2)]);
  assert.deepEqual((await turnfold.deletePrefix({ prefix: "user-" })).deleted, ["user-42"]);
  assert.deepEqual([await stored(), held()], [["visitor"], ["visitor"]]);
});
