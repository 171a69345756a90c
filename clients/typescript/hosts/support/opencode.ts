/** The real OpenCode, offline, in a sandbox. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { TestContext } from "node:test";
import type { Script } from "./provider.ts";
import { MODULES, Sandbox, type Settings } from "./sandbox.ts";
import { REPLY_TOKENS, WINDOW } from "./task.ts";

const OPENCODE = join(MODULES, `opencode-${process.platform}-${process.arch}`, "bin/opencode");
const SWITCHED_OFF = [
  "AUTOUPDATE",
  "MODELS_FETCH",
  "DEFAULT_PLUGINS",
  "LSP_DOWNLOAD",
  "EXTERNAL_SKILLS",
  "CLAUDE_CODE",
];

export const MODEL = { providerID: "scripted", modelID: "reader" };

export async function openOpenCode(
  test: TestContext,
  script: Script,
  { isSetUp, ...config }: Settings,
  input?: number,
) {
  const sandbox = await Sandbox.open(test, script);
  for (const name of SWITCHED_OFF) sandbox.env[`OPENCODE_DISABLE_${name}`] = "1";
  sandbox.provide("opencode", OPENCODE);
  forestallDownloads(sandbox);
  const reader = {
    limit: { context: WINDOW, input, output: REPLY_TOKENS },
    modalities: { input: ["text", "image"], output: ["text"] },
  };
  const options = { baseURL: `${sandbox.provider.origin}/v1` };
  sandbox.write(".config/opencode/opencode.json", {
    provider: { scripted: { npm: "@ai-sdk/openai-compatible", options, models: { reader } } },
    enabled_providers: ["scripted"],
    model: "scripted/reader",
    small_model: "scripted/reader",
    share: "disabled",
    autoupdate: false,
    snapshot: false,
    lsp: false,
    formatter: false,
    ...config,
  });
  if (isSetUp) await sandbox.setUp("opencode");
  return {
    sandbox,
    provider: sandbox.provider,
    run: (...args: string[]) => sandbox.run(OPENCODE, ["run", ...args]),
    serve: () => serve(sandbox),
  };
}

/** No switch stops OpenCode from fetching its plugin package and ripgrep. It does not if it seems to have them. */
function forestallDownloads(sandbox: Sandbox): void {
  const dependencies = { "@opencode-ai/plugin": "*" };
  sandbox.write(".config/opencode/node_modules/.keep", "");
  sandbox.write(".config/opencode/package-lock.json", { packages: { "": { dependencies } } });
  sandbox.write("bin/rg", "#!/bin/sh\nexit 1\n", 0o755);
}

/** OpenCode's HTTP API, which its own interfaces use. Gives a function that posts to a new session. */
async function serve(sandbox: Sandbox) {
  const child = sandbox.spawn(OPENCODE, ["serve", "--hostname", "127.0.0.1", "--port", "0"]);
  child.stderr.pipe(process.stderr);
  let origin: string | undefined;
  for await (const line of createInterface(child.stdout)) {
    origin = /http:\/\/127\.0\.0\.1:\d+/.exec(line)?.[0];
    if (origin) break;
  }
  assert.ok(origin, "OpenCode did not start");
  async function post(path: string, body: object) {
    const headers = { "content-type": "application/json" };
    const response = await fetch(origin + path, { method: "POST", headers, body: JSON.stringify(body) });
    const text = await response.text();
    assert.ok(response.ok, text);
    return text && JSON.parse(text);
  }
  const { id } = await post("/session", {});
  return (action: string, body: object) => post(`/session/${id}/${action}`, body);
}
