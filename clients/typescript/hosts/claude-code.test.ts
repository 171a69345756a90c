import assert from "node:assert/strict";
import { test } from "node:test";
import { allText, type ChatRequest, lastResult, tokensOf } from "./support/chat.ts";
import { LONG_BOOK, openClaudeCode, type Session } from "./support/claude-code.ts";
import { HOST_SUMMARY, type Script } from "./support/provider.ts";
import * as task from "./support/task.ts";

const TOOLS = "mcp__turnfold__";
const RULE = "House rule: never mention the geese.";
const NO_ROOM = "Claude Code will write its own summary. Pruning would not free enough room.";
const COVER = { type: "image", source: { type: "base64", media_type: "image/png", data: task.PNG } };
const read: task.Read = (file_path) => ({ call: "Read", args: { file_path } });

async function* readAll(first: number, last: number): Script<ChatRequest> {
  yield* task.readChapters(read, first, last);
  return yield { say: "All read." };
}

/** The size of each request that is much smaller than the one before it. */
function floorsOf(requests: ChatRequest[]): number[] {
  const sizes = requests.map(tokensOf);
  return sizes.filter((size, at) => size < 0.9 * (sizes[at - 1] ?? 0));
}

test("Claude Code: ten compactions and a resume, with no summary and a floor that does not rise", async (t) => {
  let session: Session;
  // Every step is the same size, since a view keeps the newest steps whole.
  async function* inPairs(first: number, last: number): Script {
    for (let number = first; number < last; number += 2) {
      yield [read(`chapter-${number}.txt`), read(`chapter-${number + 1}.txt`)];
    }
  }
  async function* script(): Script {
    yield* inPairs(1, 2);
    await session.steer(task.STEERING);
    yield* inPairs(3, LONG_BOOK / 2);
    yield { say: "All read." };
    yield* inPairs(LONG_BOOK / 2 + 1, LONG_BOOK);
    yield* task.recallAndAnswer(yield { say: "All read." }, TOOLS);
  }
  const { install, start, provider, sandbox } = await openClaudeCode(t, script());
  sandbox.write("project/CLAUDE.md", RULE);
  await install();

  session = start();
  assert.equal(await session.prompt([{ type: "text", text: task.PROMPT }, COVER]), "All read.", provider.faults[0]);
  await session.quit();
  const resumed = start("--continue");
  assert.equal(await resumed.prompt("Read on."), "All read.", provider.faults[0]);
  await resumed.quit();
  const fork = start("--continue", "--fork-session");
  assert.equal(await fork.prompt("So what was it?"), task.ANSWER, provider.faults[0]);

  assert.deepEqual([session.notices, resumed.notices, fork.notices], [[], [], []]);
  task.assertPrunedCleanly(provider);
  task.assertSteered(provider);
  task.assertImageInEvery(provider.accepted);
  for (const request of provider.accepted) {
    assert.equal(allText(request).split(RULE).length, 2, "CLAUDE.md is there once");
    assert.match(allText(request), /Nothing is lost/);
  }
  const floors = floorsOf(provider.accepted);
  t.diagnostic(`tokens after each compaction: ${floors.join(", ")}`);
  assert.ok(session.compactions + resumed.compactions >= 10);
  assert.ok(Math.max(...floors) < 1.1 * Math.max(...floors.slice(0, 2)), floors.join());
});

test("Claude Code: in a window of a million it prunes at Turnfold's size, and keeps its lists and /rewind", async (t) => {
  async function* script(): Script {
    yield read("sub/notes.txt");
    await session.steer(task.STEERING);
    for (let number = 1; number < LONG_BOOK; number += 4)
      yield [0, 1, 2, 3].map((at) => read(`chapter-${number + at}.txt`));
    yield* task.recallAndAnswer(yield { say: "All read." }, TOOLS);
  }
  const { install, start, prompts, provider, sandbox } = await openClaudeCode(t, script());
  delete sandbox.env.CLAUDE_CODE_AUTO_COMPACT_WINDOW;
  sandbox.env.ENABLE_TOOL_SEARCH = "true";
  provider.window = 1_000_000;
  sandbox.write("project/sub/notes.txt", task.chapter(201));
  sandbox.write("project/sub/.claude/skills/late/SKILL.md", "---\ndescription: Found in mid-session\n---\nLore");
  await install();
  const session = start("--model", "claude-opus-5-6");
  assert.equal(await session.prompt(task.PROMPT), "All read.", provider.faults[0]);
  assert.equal(await session.prompt("So what was it?"), task.ANSWER, provider.faults[0]);
  await session.quit();

  task.assertPrunedCleanly(provider);
  const sizes = provider.accepted.map(tokensOf);
  t.diagnostic(`requests: ${sizes.join(", ")}\n${session.reports.join("\n")}`);
  assert.equal(session.window, 1_000_000);
  assert.ok(session.compactions >= 3 && Math.max(...sizes) > 100_000 && Math.max(...sizes) < 160_000, sizes.join());
  assert.deepEqual([session.reports.length, session.notices], [session.compactions, []]);
  for (const text of provider.accepted.slice(1).map(allText)) {
    assert.match(text, /The following deferred tools.*The following skills/s);
    assert.ok([2, 3].includes(text.split("Found in mid-session").length), "a note has it, and the host may repeat it");
  }
  assert.deepEqual(prompts(), [task.PROMPT, task.STEERING, "So what was it?"]);
});

test("Claude Code: in a chat with no tools, the model gets the notes, and /rewind does not", async (t) => {
  async function* script(): Script {
    for (let number = 1; ; number++) yield { say: task.chapter(number).repeat(2) };
  }
  const { install, start, prompts, provider } = await openClaudeCode(t, script());
  await install();
  const session = start();
  const typed: string[] = [];
  while (session.compactions < 2 && typed.length < 16) {
    typed.push(`Tell me part ${typed.length + 1}.`);
    await session.prompt(typed.at(-1) ?? "");
  }
  await session.quit();
  assert.deepEqual([provider.faults, provider.summaryRequests, session.compactions], [[], [], 2]);
  assert.match(allText(provider.accepted.at(-1) ?? assert.fail()), /<turnfold-history>.*h\d{15}/s);
  assert.deepEqual(prompts(), typed);
});

test("Claude Code: what cannot be pruned is summarised only at the host's own threshold", async (t) => {
  async function* script(): Script {
    while (true) yield { say: "Noted." };
  }
  const { install, start, provider, sandbox } = await openClaudeCode(t, script());
  delete sandbox.env.CLAUDE_CODE_AUTO_COMPACT_WINDOW;
  provider.window = 200_000;
  await install('max_request_tokens = "50k"\nbypass_summaries = true');
  const session = start("--model", "claude-sonnet-4-6");
  for (let number = 2; number < 14 && !session.compactions; number++) {
    assert.equal(await session.prompt(task.chapter(number).repeat(4)), "Noted.", provider.faults[0]);
  }
  assert.deepEqual([session.compactions, provider.oversized, session.notices], [1, [], [NO_ROOM]]);
  assert.ok(tokensOf(provider.summaryRequests[0] ?? assert.fail()) > 150_000);
});

test("Claude Code: a subagent is pruned and recalls, unless it has no recall tool", async (t) => {
  const delegate = (subagent_type: string) => ({
    call: "Agent",
    args: { subagent_type, description: "Read the book", prompt: task.PROMPT, run_in_background: false },
  });
  async function* script(): Script {
    yield delegate("general-purpose");
    const request = yield* task.recallAndAnswer(yield* task.readChapters(read), TOOLS);
    assert.ok(lastResult(request).includes(task.ANSWER));
    task.assertPrunedCleanly(provider);

    yield delegate("reader");
    assert.ok(allText(yield* task.readChapters(read, 1, 22)).includes(HOST_SUMMARY));
    yield { say: "All read." };
    yield { say: "Both are done." };
  }
  const { install, start, provider, sandbox } = await openClaudeCode(t, script());
  sandbox.write("project/.claude/agents/reader.md", "---\nname: reader\ndescription: Reads\ntools: Read\n---\nRead.");
  await install();
  const session = start();
  assert.equal(await session.prompt(task.PROMPT), "Both are done.", provider.faults[0]);
  assert.deepEqual([provider.faults, session.notices], [[], []]);
});

test("Claude Code: /compact needs no model, and with instructions it goes to the summariser", async (t) => {
  async function* script(): Script {
    const pruned = yield* readAll(1, 9);
    assert.equal(floorsOf(provider.accepted).length, 1);
    assert.equal(provider.summaryRequests.length, 0);
    assert.ok(allText(pruned).includes(task.PROMPT));
    const summarised = yield* readAll(10, 14);
    assert.ok(allText(summarised).includes(HOST_SUMMARY));
    yield* task.recallAndAnswer(summarised, TOOLS);
  }
  const { install, start, provider } = await openClaudeCode(t, script());
  await install("target_ratio = 0.2");
  const session = start();
  await session.prompt(task.PROMPT);
  await session.prompt("/compact");
  assert.equal(await session.prompt("Read on."), "All read.", provider.faults[0]);
  await session.prompt("/compact Dwell on the geese.");
  assert.equal(await session.prompt("So what was it?"), task.ANSWER, provider.faults[0]);
  assert.match(provider.summaryRequests.map(allText).join(), /Dwell on the geese/);
  assert.deepEqual([provider.faults, session.notices], [[], []]);
});

test("Claude Code: an overflow is answered by pruning, and a new prompt comes through it once", async (t) => {
  async function* script(): Script {
    yield* task.readChapters(read, 1, 10);
    provider.window = tokensOf(provider.accepted.at(-1) ?? assert.fail());
    const request = yield { say: "All read." };
    assert.equal(allText(request).split("So what was it?").length, 2);
    yield* task.recallAndAnswer(request, TOOLS);
  }
  const { install, start, provider } = await openClaudeCode(t, script());
  await install();
  const session = start();
  await session.prompt(task.PROMPT);
  assert.equal(await session.prompt("So what was it?"), task.ANSWER, provider.faults[0]);
  assert.deepEqual([provider.oversized.length, provider.summaryRequests.length], [1, 0]);
});

test("Claude Code: a mentioned file is pruned, while a skill, CLAUDE.md and the environment stay", async (t) => {
  const lineOf = (number: number) => task.chapter(number).split("\n")[70] ?? assert.fail();
  async function* script(): Script {
    yield { call: "Skill", args: { skill: "lore" } };
    assert.ok(allText(yield { say: "Ready." }).includes(lineOf(201)));
    assert.ok(!allText(yield* task.readChapters(read, 1, 14)).includes(lineOf(201)));
    yield { say: "All read." };
  }
  const { install, start, provider, sandbox } = await openClaudeCode(t, script());
  sandbox.write("project/CLAUDE.md", RULE);
  sandbox.write("project/notes.txt", task.chapter(201));
  sandbox.write("project/.claude/skills/lore/SKILL.md", `---\ndescription: Lore\n---\n${task.chapter(202)}`);
  await install();
  const session = start("--allowedTools", "Skill");
  await session.prompt(task.PROMPT);
  assert.equal(await session.prompt("Begin with @notes.txt"), "All read.", provider.faults[0]);
  for (const request of provider.accepted.slice(1)) {
    const counts = [RULE, "Primary working directory", lineOf(202)].map(
      (text) => allText(request).split(text).length - 1,
    );
    assert.deepEqual(counts, [1, 1, 1]);
  }
  assert.deepEqual([provider.faults, provider.summaryRequests], [[], []]);
});

test("Claude Code: when steps are too large for pruning to keep up, it summarises before it gives up", async (t) => {
  async function* script(): Script {
    for (let number = 1; number < 30; number += 4) yield [0, 1, 2, 3].map((at) => read(`chapter-${number + at}.txt`));
    yield { say: "All read." };
  }
  const { install, start, provider } = await openClaudeCode(t, script());
  await install();
  const session = start();
  assert.equal(await session.prompt(task.PROMPT), "All read.", provider.faults[0]);
  assert.ok(provider.summaryRequests.length > 0);
  assert.deepEqual(session.notices, [NO_ROOM]);
});

test("Claude Code: when the user's own words fill the window, it summarises, and says so once", async (t) => {
  async function* script(): Script {
    while (true) yield { say: "Noted." };
  }
  const { install, start, provider } = await openClaudeCode(t, script());
  await install("bypass_summaries = true");
  const session = start();
  for (let number = 2; number < 16 && session.compactions < 2; number++) {
    assert.equal(await session.prompt(task.chapter(number).repeat(4)), "Noted.", provider.faults[0]);
  }
  assert.ok(session.compactions >= 2 && provider.summaryRequests.length >= 2);
  assert.deepEqual(session.notices, [NO_ROOM]);
});

test("Claude Code: with no server, it summarises, and says so once", async (t) => {
  async function* script(): Script {
    yield* readAll(1, 30);
  }
  const { install, start, provider, sandbox } = await openClaudeCode(t, script());
  await install();
  sandbox.env.TURNFOLD_COMMAND = `${sandbox.home}/missing`;
  const session = start();
  assert.equal(await session.prompt(task.PROMPT), "All read.", provider.faults[0]);
  assert.ok(provider.summaryRequests.length >= 2);
  assert.equal(session.notices.length, 1);
  assert.match(session.notices.join(), /own summary.*Could not run .*missing.*turnfold setup/);
  assert.ok(provider.accepted.every((request) => !JSON.stringify(request).includes(TOOLS)));
});
