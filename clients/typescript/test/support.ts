import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { serverCommand } from "../src/command.js";
import { Turnfold, type TurnfoldOptions } from "../src/index.js";

process.env.TURNFOLD_CONFIG = devNull; // the adapters for coding agents read the user's settings

export function fixture(name: string, ...args: string[]): string[] {
  return [process.execPath, fileURLToPath(new URL(`fixtures/${name}.js`, import.meta.url)), ...args];
}

export interface Call {
  method: string;
  // biome-ignore lint/suspicious/noExplicitAny: whatever went on the wire
  params: any;
}

/** A client of the real server, with a record of what it sent. */
export function open(test: TestContext, options: TurnfoldOptions = {}) {
  const folder = mkdtempSync(join(tmpdir(), "turnfold-client-"));
  const log = join(folder, "calls.jsonl");
  const command = fixture("spy", log, ...serverCommand(undefined));
  const settings = { command, stateDir: join(folder, "state"), tokenizer: "estimate", ...options };
  const turnfold = new Turnfold({ startTimeoutMs: 120_000, ...settings });
  test.after(async () => {
    await turnfold.close();
    rmSync(folder, { recursive: true, maxRetries: 10 });
  });

  function sent(method: string): Call["params"][] {
    const lines = readFileSync(log, "utf8").trim().split("\n");
    return lines.map((line): Call => JSON.parse(line)).flatMap((call) => (call.method === method ? [call.params] : []));
  }

  const pids = (): number[] => sent("started").map(({ pid }) => pid);
  const crash = () => process.kill(pids().at(-1) as number, "SIGKILL");
  return { turnfold, folder, settings, sent, pids, crash };
}

export function isRunning(pid: number): boolean {
  try {
    process.kill(pid, 0);
    // An orphan that has exited stays a zombie in a container with no init.
    return process.platform !== "linux" || !readFileSync(`/proc/${pid}/stat`, "utf8").includes(") Z ");
  } catch {
    return false;
  }
}

export async function until(condition: () => boolean): Promise<void> {
  while (!condition()) await setTimeout(20);
}

export interface ChatMessage {
  role: string;
  content: string | null;
  [field: string]: unknown;
}

export const output = (number: number) => `compiling unit_${number} without any errors\n`.repeat(150);

export function step(number: number, prose: string | null = null): ChatMessage[] {
  const id = `call_${number}`;
  const call = { id, type: "function", function: { name: "bash", arguments: `{"command":"make unit_${number}"}` } };
  return [
    { role: "assistant", content: prose, tool_calls: [call] },
    { role: "tool", tool_call_id: id, content: output(number) },
  ];
}

export function chat(steps: number, prose: string | null = null): ChatMessage[] {
  const work = Array.from({ length: steps }, (_, number) => step(number, prose));
  return [{ role: "user", content: "Fix the build" }, ...work.flat()];
}

export const CHAT = { sessionKey: "chat", format: "openai-chat", contextLimit: 20_000 };
