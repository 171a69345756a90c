/** The real Oh My Pi, offline, in a sandbox. */
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { Rpc } from "./pi.ts";
import type { Script } from "./provider.ts";
import { MODULES, Sandbox, type Settings } from "./sandbox.ts";
import { REPLY_TOKENS } from "./task.ts";

const BUN = join(MODULES, `@oven/bun-${process.platform}-${process.arch.replace("arm64", "aarch64")}`, "bin/bun");
const OMP = ["--no-install", join(MODULES, "@oh-my-pi/pi-coding-agent/dist/cli.js")];
/** Its own prompt and tools take 19,000 of these. */
const WINDOW = 50_000;
const FLAGS = ["--model", "scripted/reader", "--no-title", "--no-lsp"];

/** It has no offline switch, and asks each provider that is not disabled for its models, local ones too. */
function otherProviders(): string[] {
  const catalog = JSON.parse(readFileSync(join(MODULES, "@oh-my-pi/pi-catalog/src/models.json"), "utf8"));
  return [...Object.keys(catalog), "ollama", "llama.cpp", "lm-studio", "charm-hyper", "siliconflow", "siliconflow-cn"];
}

export async function openOhMyPi(
  test: TestContext,
  script: Script,
  { isSetUp, ...config }: Settings,
  input = ["text", "image"],
) {
  const sandbox = await Sandbox.open(test, script);
  sandbox.provide("omp", BUN, ...OMP);
  sandbox.provider.window = WINDOW;
  Object.assign(sandbox.env, { OMP_SKIP_SETUP: "1", DO_NOT_TRACK: "1" });
  const models = [{ id: "reader", input, contextWindow: WINDOW, maxTokens: REPLY_TOKENS }];
  const scripted = { baseUrl: `${sandbox.provider.origin}/v1`, api: "openai-completions", apiKey: "none", models };
  sandbox.write(".omp/agent/models.yml", { providers: { scripted } });
  sandbox.write(".omp/agent/config.yml", {
    disabledProviders: otherProviders(),
    startup: { checkUpdate: false },
    marketplace: { autoUpdate: "off" },
    power: { sleepPrevention: "off" },
    dev: { autoqa: false },
    ...config,
  });
  if (isSetUp) await sandbox.setUp("oh-my-pi");
  return {
    sandbox,
    provider: sandbox.provider,
    command: (...args: string[]) => sandbox.run(BUN, [...OMP, ...args]),
    print: (...args: string[]) => sandbox.run(BUN, [...OMP, ...FLAGS, ...args]),
    interact: () => new Rpc(sandbox.spawn(BUN, [...OMP, ...FLAGS, "--mode", "rpc"]), "agent_end"),
  };
}
