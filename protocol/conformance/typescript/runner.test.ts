/** A runner that passed everything would prove nothing. */

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { matches } from "./patterns.js";

function run(...args: string[]) {
  const runner = fileURLToPath(new URL("run.js", import.meta.url));
  return spawnSync(process.execPath, [runner, ...args], { encoding: "utf8" });
}

test("patterns match as the examples say", () => {
  for (const example of JSON.parse(readFileSync(new URL("../pattern-examples.json", import.meta.url), "utf8"))) {
    const label = JSON.stringify(example.pattern);
    for (const value of example.matches) assert.ok(matches(example.pattern, value, new Map()), label);
    for (const value of example.differs) assert.ok(!matches(example.pattern, value, new Map()), label);
  }
});

test("a wrong answer fails its case", (context) => {
  const folder = mkdtempSync(join(tmpdir(), "turnfold-"));
  context.after(() => rmSync(folder, { recursive: true }));
  const file = join(folder, "wrong.json");
  writeFileSync(file, JSON.stringify({ steps: [{ request: "shutdown", error: { code: 1 } }] }));
  const { status, stdout } = run("--case", file, "--", "turnfold", "serve");
  assert.match(stdout, /FAIL wrong: step 1: \$\.error\.code: expected 1, got -32002/);
  assert.equal(status, 1);
});

for (const [name, command] of Object.entries({
  "is missing": ["turnfold-no-such-command"],
  exits: [process.execPath, "-e", ""],
  "is silent": [process.execPath, "-e", "process.stdin.resume()"],
})) {
  test(`a server that ${name} passes nothing`, () => {
    const { status, stdout } = run("--timeout", "0.1", "--", ...command);
    assert.match(stdout, /^0 of \d+ cases passed$/m);
    assert.equal(status, 1);
  });
}
