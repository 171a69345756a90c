/** The real Claude Code, offline, in a sandbox. */
import { randomUUID } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import { MESSAGES_API } from "./messages-api.ts";
import type { Script } from "./provider.ts";
import { MODULES, Sandbox } from "./sandbox.ts";
import { CHAPTERS, chapter } from "./task.ts";

const CLAUDE = join(MODULES, `@anthropic-ai/claude-code-${process.platform}-${process.arch}`, "claude");
export const CLONE = join(MODULES, "../../../..");
const SWITCHES = [
  "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
  "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
  "DISABLE_AUTOUPDATER",
  "DISABLE_ERROR_REPORTING",
  "DISABLE_TELEMETRY",
  "DO_NOT_TRACK",
];

/** The smallest that Claude Code takes. */
export const WINDOW = 100_000;
export const LONG_BOOK = 96;

export async function openClaudeCode(test: TestContext, script: Script) {
  const sandbox = await Sandbox.open(test, script, MESSAGES_API);
  const { provider } = sandbox;
  sandbox.provide("claude", CLAUDE);
  provider.window = WINDOW;
  for (const name of SWITCHES) sandbox.env[name] = "1";
  Object.assign(sandbox.env, {
    ANTHROPIC_BASE_URL: provider.origin,
    ANTHROPIC_API_KEY: "made-up",
    CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(WINDOW),
    CLAUDE_CODE_MAX_RETRIES: "0",
    CLAUDE_CODE_TMPDIR: sandbox.home,
  });
  for (let number = CHAPTERS + 1; number <= LONG_BOOK; number++) {
    sandbox.write(`project/chapter-${number}.txt`, chapter(number));
  }
  return {
    sandbox,
    provider,
    install: (config?: string) => sandbox.setUp("claude-code", config),
    command: (...args: string[]) => sandbox.run(CLAUDE, args),
    prompts: () => promptsIn(sandbox.home),
    start: (...args: string[]) => new Session(sandbox, args),
  };
}

/** What /rewind and /export show as the user's: the texts since the last compaction that the log does not hide. */
function promptsIn(home: string): string[] {
  const [log = ""] = globSync(join(home, ".claude/projects/*/*.jsonl"));
  const records = readFileSync(log, "utf8")
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return records
    .slice(records.findLastIndex(({ subtype }) => subtype === "compact_boundary"))
    .filter(({ type, isMeta }) => type === "user" && !isMeta)
    .flatMap(({ message: { content } }) => (typeof content === "string" ? [{ text: content }] : content))
    .flatMap(({ text }) => text ?? []);
}

/** Claude Code's streaming mode: a user who stays, steers and types /compact. */
export class Session {
  /** What plugins have told the user. */
  readonly notices: string[] = [];
  /** The plugin's line about each pruning, which is not among `notices`. */
  readonly reports: string[] = [];
  compactions = 0;
  /** The model's, as Claude Code reports it. */
  window = 0;
  readonly #events = new EventEmitter();
  readonly #child;

  constructor(sandbox: Sandbox, args: string[]) {
    const streaming = ["-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"];
    this.#child = sandbox.spawn(CLAUDE, [...streaming, "--permission-mode", "default", ...args]);
    this.#child.stderr.pipe(process.stderr);
    this.#child.on("exit", (code) => {
      if (this.#events.listenerCount("error")) this.#events.emit("error", new Error(`Claude Code exited with ${code}`));
    });
    createInterface(this.#child.stdout).on("line", (line) => {
      const event = JSON.parse(line);
      if (event.subtype === "ui_log") (event.text.startsWith("Pruned") ? this.reports : this.notices).push(event.text);
      if (event.subtype === "compact_boundary") this.compactions++;
      for (const usage of Object.values<{ contextWindow: number }>(event.modelUsage ?? {}))
        this.window = usage.contextWindow;
      if (event.type === "result") this.#events.emit("result", event.result);
      if (event.type === "control_response") this.#events.emit("answer");
    });
  }

  /** Types in mid-turn. Claude Code reads in order, so the text is queued once a later question is answered. */
  async steer(text: string): Promise<void> {
    this.#type(text);
    this.#send({ type: "control_request", request_id: randomUUID(), request: { subtype: "mcp_status" } });
    await once(this.#events, "answer");
  }

  /** Gives the model's last words. */
  async prompt(content: string | object[]): Promise<string> {
    this.#type(content);
    return (await once(this.#events, "result"))[0];
  }

  async quit(): Promise<void> {
    this.#child.stdin.end();
    await once(this.#child, "exit");
  }

  #type(content: string | object[]): void {
    this.#send({ type: "user", message: { role: "user", content } });
  }

  #send(line: object): void {
    this.#child.stdin.write(`${JSON.stringify(line)}\n`);
  }
}
