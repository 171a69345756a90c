/** `turnfold setup`, `doctor` and the config file, as each real host meets them. */
import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import { type TestContext, test } from "node:test";
import { type ChatRequest, tokensOf } from "./support/chat.ts";
import { openClaudeCode } from "./support/claude-code.ts";
import { openOhMyPi } from "./support/oh-my-pi.ts";
import { openOpenCode } from "./support/opencode.ts";
import { openPi } from "./support/pi.ts";
import type { Script } from "./support/provider.ts";
import type { Sandbox } from "./support/sandbox.ts";
import * as task from "./support/task.ts";

interface Host {
  read: task.Read;
  /** A size to keep requests under, which is well below the host's window. */
  size: number;
  open(test: TestContext, script: Script): Promise<{ sandbox: Sandbox; ask(): Promise<unknown> }>;
}

const HOSTS: Record<string, Host> = {
  "claude-code": {
    read: (file_path) => ({ call: "Read", args: { file_path } }),
    size: 45_000,
    async open(t, script) {
      const { sandbox, command } = await openClaudeCode(t, script);
      return { sandbox, ask: () => command("-p", task.PROMPT, "--permission-mode", "default") };
    },
  },
  pi: {
    read: (path) => ({ call: "read", args: { path } }),
    size: 20_000,
    async open(t, script) {
      const { sandbox, print } = await openPi(t, script, {});
      return { sandbox, ask: () => print("-p", task.PROMPT) };
    },
  },
  "oh-my-pi": {
    read: (path) => ({ call: "read", args: { path } }),
    size: 34_000,
    async open(t, script) {
      const { sandbox, print } = await openOhMyPi(t, script, {});
      return { sandbox, ask: () => print("-p", task.PROMPT) };
    },
  },
  opencode: {
    read: (filePath) => ({ call: "read", args: { filePath } }),
    size: 24_000,
    async open(t, script) {
      const { sandbox, run } = await openOpenCode(t, script, {});
      return { sandbox, ask: () => run(task.PROMPT) };
    },
  },
};

const hasOurTools = (request: ChatRequest | undefined) => JSON.stringify(request?.tools).includes("search_context");

for (const [name, { read, size, open }] of Object.entries(HOSTS)) {
  test(`${name}: it is set up, prunes by the config file, is counted, and is removed again`, async (t) => {
    async function* script(): Script {
      yield* task.readChapters(read, 1, 14);
      yield { say: "All read." };
    }
    const { sandbox, ask } = await open(t, script());
    const { provider } = sandbox;
    const before = sandbox.contents();
    await sandbox.setUp(name);
    assert.notDeepEqual(sandbox.contents(), before);
    await sandbox.turnfold("setup", "--remove", "--yes");
    assert.deepEqual(sandbox.contents(), before);
    assert.match(await sandbox.examine(name), /^warning: .*Run `turnfold setup/);

    await sandbox.setUp(name, `state_dir = "~/kept"\n[${name}]\nmax_request_tokens = "${size / 1000}k"`);
    assert.match(await sandbox.examine(name), /^ok: /);
    await ask();
    assert.deepEqual([provider.faults, provider.summaryRequests, provider.accepted.length], [[], [], 15]);
    assert.ok(provider.accepted.every(hasOurTools));
    const sizes = provider.accepted.map(tokensOf);
    assert.ok(Math.max(...sizes) <= size, sizes.join());
    const listed = await sandbox.turnfold("status", "--json", "--state-dir", `${sandbox.home}/kept`);
    assert.ok(listed.includes(`"${name}"`) && listed.includes(JSON.stringify(sandbox.project)), listed);

    await sandbox.turnfold("setup", name, "--remove", "--yes");
    await ask();
    assert.deepEqual([provider.accepted.length, hasOurTools(provider.accepted.at(-1))], [16, false]);
  });
}

async function* idle(): Script {}

test("doctor sees that Claude Code has the plugin turned off, or a damaged copy", async (t) => {
  const { sandbox, install, command } = await openClaudeCode(t, idle());
  await install();
  await command("plugin", "disable", "turnfold@skills-dir");
  assert.match(await sandbox.examine("claude-code"), /^error: .*claude plugin enable turnfold@skills-dir/);
  await command("plugin", "enable", "turnfold@skills-dir");
  rmSync(`${sandbox.home}/.claude/skills/turnfold/hooks/rows.ts`);
  assert.match(await sandbox.examine("claude-code"), /^error: .*Run `turnfold setup claude-code`/);
});

test("doctor sees that pi does not load the extension", async (t) => {
  const { sandbox } = await openPi(t, idle(), { isSetUp: true, extensions: ["!extensions/turnfold.ts"] });
  assert.match(await sandbox.examine("pi"), /^error: It does not load the extension/);
});
