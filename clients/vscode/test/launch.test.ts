import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { createMessageConnection } from "vscode-jsonrpc/node";
import { capabilitiesOf, initializationOptions, program, programPath } from "../src/launch.js";

test("the settings start a server that uses them", { timeout: 120_000 }, async (context) => {
  const stateDir = mkdtempSync(join(tmpdir(), "turnfold-test-"));
  const settings = { path: "turnfold", stateDir, tokenizer: "estimate" };
  const { command, args, options } = program(settings, ["serve"]);
  const child = spawn(command, args, options);
  await once(child, "spawn");
  context.after(async () => {
    child.stdin.end();
    await once(child, "close");
    rmSync(stateDir, { recursive: true });
  });
  const connection = createMessageConnection(child.stdout, child.stdin);
  connection.listen();

  const params = { capabilities: {}, initializationOptions: initializationOptions(settings) };
  assert.equal(capabilitiesOf(await connection.sendRequest("initialize", params)).tokenizer, "estimate");
  await connection.sendRequest("kernel/callTool", { sessionKey: "key", name: "compress", arguments: "{" });
  assert.notDeepEqual(readdirSync(stateDir), []);
});

test("with no packed server, the program is the one that the setting names, or else the one on PATH", () => {
  assert.equal(programPath("/my tools/turnfold", __dirname), "/my tools/turnfold");
  assert.equal(programPath("", __dirname), "turnfold");
});

test("another protocol version is refused by name", () => {
  const experimental = { turnfold: { protocolVersion: 2 } };
  assert.throws(() => capabilitiesOf({ capabilities: { experimental } }), /version 2, and this extension version 1/);
});
