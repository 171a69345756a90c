import assert from "node:assert/strict";
import { EventEmitter, once } from "node:events";
import { test } from "node:test";
import type { Progress, StoreAttachmentParams, TurnfoldOptions } from "../src/index.js";
import { CHAT, chat, open, until } from "./support.js";

const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const talkative = { ...CHAT, messages: chat(30, "I will think about the next unit at some length. ".repeat(80)) };

/** A summariser that never answers, and says when it is asked and when it is no longer wanted. */
function stalling() {
  const events = new EventEmitter();
  const summarize: TurnfoldOptions["summarize"] = (_, { signal }) => {
    signal.addEventListener("abort", () => events.emit("unwanted"));
    events.emit("asked");
    return new Promise(() => undefined);
  };
  return { events, summarize };
}

test("the summariser's text goes into the view, with progress", async (t) => {
  const { turnfold } = open(t, {
    summarize: ({ sections }) => sections.map((heading) => `${heading}\n- written by the host's model`).join("\n"),
  });
  const progress: Progress[] = [];
  const view = await turnfold.process(talkative, { onProgress: (value) => progress.push(value) });
  assert.match(JSON.stringify(view.messages), /written by the host's model/);
  assert.deepEqual([progress[0]?.kind, progress.at(-1)?.kind], ["begin", "end"]);
});

test("a summariser that throws leaves the digest", async (t) => {
  const { turnfold } = open(t, { summarize: () => Promise.reject(new Error("no credit")) });
  const { fits, warnings } = await turnfold.process(talkative);
  assert.ok(fits && warnings.some(({ code }) => code === "summary-failed"));
});

test("a signal cancels the call and its summaries, and changes nothing", async (t) => {
  const { events, summarize } = stalling();
  const { turnfold } = open(t, { summarize });
  const controller = new AbortController();
  const pending = turnfold.process(talkative, { signal: controller.signal });
  await once(events, "asked");
  const unwanted = t.mock.fn();
  events.on("unwanted", unwanted);
  controller.abort(new Error("the user pressed Escape"));
  await assert.rejects(pending, /pressed Escape/);
  await until(() => unwanted.mock.callCount() > 0);
  assert.equal((await turnfold.status({ sessionKey: "chat" })).plans, 0);
});

test("a call that a crash cuts short is sent again, and configure outlasts the crash", async (t) => {
  const { events, summarize } = stalling();
  const { turnfold, crash, sent } = open(t, { summarize });
  await turnfold.configure({ sessionKey: "other", bypassSummaries: true });
  const pending = turnfold.process(talkative);
  await once(events, "asked");
  crash();
  await once(events, "unwanted");
  await once(events, "asked");
  await turnfold.configure({ sessionKey: "chat", bypassSummaries: true });
  assert.equal((await pending).needsNativeCompaction, true);
  assert.deepEqual(
    sent("compact/configure").map(({ sessionKey }) => sessionKey),
    ["other", "other", "chat"],
  );
});

test("the host prices and stores an attachment that it gave as bytes", async (t) => {
  const stored: StoreAttachmentParams[] = [];
  const { turnfold } = open(t, {
    priceAttachment: () => 9000,
    storeAttachment: (file) => {
      stored.push(file);
      return "store://cover";
    },
  });
  const messages: object[] = [{ role: "user", content: [{ type: "image", image: Buffer.from(PNG, "base64") }] }];
  for (const content of ["Go on", "And on", "And finish"]) {
    messages.push({ role: "assistant", content: "Yes." }, { role: "user", content });
  }
  const attachments = { key: "first", keepRecentImages: 0 };
  const view = await turnfold.process({ ...CHAT, format: "ai-sdk", messages, contextLimit: 10_000, attachments });
  assert.ok(view.tokens.before > 9000);
  assert.deepEqual(
    stored.map(({ data }) => data),
    [PNG],
  );
  assert.match(JSON.stringify(view.messages), /store:\/\/cover/);
});
