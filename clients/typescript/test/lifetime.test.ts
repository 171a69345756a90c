import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { type TestContext, test } from "node:test";
import { setImmediate, setTimeout } from "node:timers/promises";
import { serverCommand } from "../src/command.js";
import { PROTOCOL_VERSION, type TurnfoldOptions } from "../src/index.js";
import { CHAT, chat, fixture, isRunning, open, until } from "./support.js";

const KEY = { sessionKey: "any" };

function startHost(options: object, ending: "end" | "stay") {
  const [program = "", ...args] = fixture("host", JSON.stringify(options), ending);
  return spawn(program, args, { stdio: ["ignore", "pipe", "inherit"], detached: true });
}

function openFaulty(t: TestContext, fault: string, options: TurnfoldOptions = {}) {
  let stderr = "";
  const onLog = (more: string) => {
    stderr += more;
  };
  const { turnfold } = open(t, { command: fixture("faulty", fault), onLog, ...options });
  return { turnfold, pids: () => [...stderr.matchAll(/pid (\d+)/g)].map(([, pid]) => Number(pid)) };
}

test("one server starts, on first use, and closing stops it for good", async (t) => {
  const { turnfold, folder, pids, sent } = open(t);
  assert.deepEqual(readdirSync(folder), []);
  const [{ protocolVersion }] = await Promise.all([turnfold.start(), turnfold.status(KEY), turnfold.status(KEY)]);
  assert.equal(protocolVersion, PROTOCOL_VERSION);
  await turnfold.close();
  assert.deepEqual(pids().map(isRunning), [false]);
  assert.deepEqual([sent("shutdown").length, sent("exit").length], [1, 1]);
  await assert.rejects(turnfold.status(KEY), { name: "ServerUnavailableError", reason: "closed" });
});

test("a host that never closes its client gets its answer, ends by itself, and leaves no server", async (t) => {
  const { settings, pids } = open(t);
  const host = startHost(settings, "end");
  const [answer, [code]] = await Promise.all([text(host.stdout), once(host, "exit")]);
  assert.deepEqual([JSON.parse(answer).exists, code], [false, 0]);
  await until(() => !pids().some(isRunning));
});

test("a host that is killed leaves no server", async (t) => {
  const { settings, pids } = open(t);
  const host = startHost(settings, "stay");
  await once(host.stdout, "data");
  assert.deepEqual(pids().map(isRunning), [true]);
  host.kill("SIGKILL");
  await until(() => !pids().some(isRunning));
});

test("Ctrl-C in the host's terminal spares the server", { skip: process.platform === "win32" }, async (t) => {
  const { settings, pids } = open(t);
  const host = startHost(settings, "stay");
  await once(host.stdout, "data");
  process.kill(-(host.pid as number), "SIGINT");
  await once(host.stdout, "data");
  const running = pids().map(isRunning);
  host.kill("SIGKILL");
  await until(() => !pids().some(isRunning));
  assert.deepEqual(running, [true]);
});

test("a server that does not answer a cancelled call is replaced", async (t) => {
  const { turnfold, pids } = openFaulty(t, "hangs");
  await turnfold.start();
  const giveUp = new AbortController();
  const refused = assert.rejects(turnfold.status(KEY, { signal: giveUp.signal }), { name: "AbortError" });
  await setImmediate();
  t.mock.timers.enable({ apis: ["setTimeout"] });
  giveUp.abort();
  await refused;
  t.mock.timers.tick(30_000);
  t.mock.timers.reset();
  while (pids().length < 2) await Promise.all([turnfold.start(), setImmediate()]);
  assert.deepEqual(pids().map(isRunning), [false, true]);
});

test("a path that leads through a file is a missing server too", async (t) => {
  const { turnfold } = open(t, { command: [join(process.execPath, "turnfold")] });
  await assert.rejects(turnfold.start(), { reason: "not-found" });
});

test("a crash in mid-frame settles the call, and the host still ends", async () => {
  const host = startHost({ command: fixture("faulty", "dies-in-mid-frame") }, "end");
  const [answer, [code]] = await Promise.all([text(host.stdout), once(host, "exit")]);
  assert.deepEqual([JSON.parse(answer), code], ["crashed", 0]);
});

test("a missing server is explained, however often it is asked for", async (t) => {
  const { turnfold } = open(t, { command: [join("no", "such", "turnfold")], maxRestarts: 0 });
  for (let call = 0; call < 3; call++) {
    await assert.rejects(turnfold.status(KEY), { reason: "not-found", message: /pipx install.*TURNFOLD_COMMAND/ });
  }
});

test("restarts are bounded, and start again three minutes later", async (t) => {
  const { turnfold, pids } = openFaulty(t, "dies-at-start", { maxRestarts: 2 });
  await assert.rejects(turnfold.status(KEY), { reason: "crashed", message: /code 3.*pid/ });
  await assert.rejects(turnfold.status(KEY), { reason: "gave-up", message: /3 time.*code 3/ });
  await assert.rejects(turnfold.status(KEY), { reason: "gave-up" });
  assert.equal(pids().length, 3);
  const later = performance.now() + 181_000;
  t.mock.method(performance, "now", () => later);
  await assert.rejects(turnfold.status(KEY), { reason: "crashed" });
});

for (const [fault, message] of [
  ["newer", /version 2.*version 1/],
  ["stranger", /not a Turnfold server/],
  ["babbles", /other than JSON-RPC/],
] as const) {
  test(`a server that will not do (${fault}) is stopped, with the reason`, async (t) => {
    const { turnfold, pids } = openFaulty(t, fault);
    await assert.rejects(turnfold.status(KEY), { reason: "incompatible", message });
    assert.deepEqual(pids().map(isRunning), [false]);
  });
}

test("a server that never answers is given up on", async (t) => {
  const { turnfold } = openFaulty(t, "silent", { startTimeoutMs: 100 });
  await assert.rejects(turnfold.start(), { reason: "incompatible", message: /no answer in 100 ms/ });
});

test("closing kills a server that hangs, and settles its calls", async (t) => {
  const { turnfold, pids } = openFaulty(t, "hangs");
  await turnfold.start();
  const refused = assert.rejects(turnfold.status(KEY), { reason: "closed" });
  await turnfold.close();
  await refused;
  assert.deepEqual(pids().map(isRunning), [false]);
});

test("options that the server refuses are reported as it words them", async (t) => {
  const { turnfold } = open(t, { hostTimeoutMs: -1 });
  await assert.rejects(turnfold.start(), { name: "TurnfoldError", message: /hostTimeoutMs/ });
});

test("a signal ends the wait for a server to start", async (t) => {
  const { turnfold, pids } = openFaulty(t, "silent");
  await assert.rejects(turnfold.status(KEY, { signal: AbortSignal.abort() }), { name: "AbortError" });
  assert.deepEqual(pids(), []);
  await assert.rejects(turnfold.status(KEY, { signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });
});

test("TURNFOLD_COMMAND is a path or a JSON array, and the option wins", (t) => {
  const original = process.env;
  t.after(() => {
    process.env = original;
  });
  const given = (setting: string, option?: string[]) => {
    process.env = { TURNFOLD_COMMAND: setting };
    return serverCommand(option);
  };
  assert.deepEqual(given(""), ["turnfold", "serve"]);
  assert.deepEqual(given("/my tools/turnfold"), ["/my tools/turnfold", "serve"]);
  assert.deepEqual(given('["uvx", "turnfold", "serve"]'), ["uvx", "turnfold", "serve"]);
  assert.deepEqual(given("ignored", ["mine"]), ["mine"]);
  for (const bad of ["[", "[]", "[1]"]) assert.throws(() => given(bad), /TURNFOLD_COMMAND is not a valid array/);
});

test("a frozen server is replaced, and the call gets its view", { skip: process.platform === "win32" }, async (t) => {
  const { turnfold, pids } = open(t, { frozenAfterMs: 1000 });
  const before = await turnfold.process({ ...CHAT, messages: chat(30) });
  const pid = pids()[0] as number;
  process.kill(pid, "SIGSTOP");
  const after = await turnfold.process({ ...CHAT, messages: chat(31) });
  assert.deepEqual([after.outcome, after.messages.slice(0, -2), pids().length], ["replayed", before.messages, 2]);
  await until(() => !isRunning(pid));
});

test("a call that freezes the new server too fails", async (t) => {
  const { turnfold, pids } = openFaulty(t, "freezes", { frozenAfterMs: 500 });
  await assert.rejects(turnfold.status(KEY), { reason: "frozen" });
  assert.deepEqual(pids().map(isRunning), [false, false]);
});

test("a server that waits for a summary is not frozen, nor is it when the host is blocked", async (t) => {
  async function summarize() {
    await setTimeout(2500);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
    return null;
  }
  let slow: Promise<null> | undefined;
  const { turnfold, pids, sent } = open(t, { summarize: () => (slow ??= summarize()), frozenAfterMs: 2000 });
  await turnfold.process({ ...CHAT, messages: chat(30, "I will think about the next unit at length. ".repeat(80)) });
  assert.deepEqual([pids().length, sent("$/ping").length > 0], [1, true]);
});

test("a server that is silent because it works is not frozen", { skip: process.platform !== "linux" }, async (t) => {
  const { turnfold, pids } = openFaulty(t, "toils", { frozenAfterMs: 1500 });
  assert.deepEqual([await turnfold.status(KEY), pids().length], ["done", 1]);
});
