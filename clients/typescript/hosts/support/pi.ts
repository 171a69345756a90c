/** The real pi, offline, in a sandbox. */
import assert from "node:assert/strict";
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import type { Script } from "./provider.ts";
import { MODULES, Sandbox, type Settings } from "./sandbox.ts";
import { REPLY_TOKENS, WINDOW } from "./task.ts";

const PI = [join(MODULES, "@earendil-works/pi-coding-agent/dist/bundle/cli.js"), "--model", "scripted/reader"];

export async function openPi(test: TestContext, script: Script, { isSetUp, ...settings }: Settings) {
  const sandbox = await Sandbox.open(test, script);
  sandbox.provide("pi", process.execPath, ...PI);
  const folder = join(sandbox.home, "agent");
  Object.assign(sandbox.env, { PI_OFFLINE: "1", PI_SKIP_VERSION_CHECK: "1", PI_CODING_AGENT_DIR: folder });
  const models = [{ id: "reader", input: ["text", "image"], contextWindow: WINDOW, maxTokens: REPLY_TOKENS }];
  const scripted = { baseUrl: `${sandbox.provider.origin}/v1`, api: "openai-completions", apiKey: "none", models };
  sandbox.write("agent/models.json", { providers: { scripted } });
  sandbox.write("agent/settings.json", { cacheWarming: "off", ...settings });
  if (isSetUp) await sandbox.setUp("pi");
  return {
    sandbox,
    provider: sandbox.provider,
    print: (...args: string[]) => sandbox.run(process.execPath, [...PI, ...args]),
    interact: () => new Rpc(sandbox.spawn(process.execPath, [...PI, "--mode", "rpc"]), "agent_settled"),
  };
}

/** The RPC mode of pi and Oh My Pi: a user who stays, steers and types /compact. */
export class Rpc {
  readonly #events = new EventEmitter();
  readonly #child;
  readonly #endOfTurn: string;

  constructor(child: ChildProcessWithoutNullStreams, endOfTurn: string) {
    this.#child = child;
    this.#endOfTurn = endOfTurn;
    this.#child.stderr.pipe(process.stderr);
    this.#child.on("exit", (code) => {
      if (this.#events.listenerCount("error")) this.#events.emit("error", new Error(`pi exited with code ${code}`));
    });
    createInterface(this.#child.stdout).on("line", (line) => {
      const event = JSON.parse(line);
      this.#events.emit(event.type === "response" ? `response:${event.command}` : event.type, event);
    });
  }

  async send(type: string, fields: object = {}) {
    this.#child.stdin.write(`${JSON.stringify({ type, ...fields })}\n`);
    const [response] = await once(this.#events, `response:${type}`);
    assert.ok(response.success, response.error);
    return response.data;
  }

  /** Gives the model's last words. */
  async prompt(message: string): Promise<string> {
    await Promise.all([once(this.#events, this.#endOfTurn), this.send("prompt", { message })]);
    return (await this.send("get_last_assistant_text")).text;
  }
}
