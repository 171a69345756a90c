/** Runs the conformance cases against any server: `node build/run.js -- turnfold serve`. */

import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { build, differences, matches, type Values } from "./patterns.js";
import { type Outcome, Peer, type Started } from "./peer.js";

type Kind = "request" | "start" | "cancel" | "finish" | "notify" | "raw" | "answer" | "receive";
type Step = Partial<Record<Kind, string>> & Outcome & { params?: unknown; exit?: number; restart?: true };

const FOLDER = fileURLToPath(new URL("..", import.meta.url));

/** One case, on its own server. */
class Run {
  peer: Peer;
  readonly #command: string[];
  readonly #values: Values;
  readonly #started = new Map<string, Started>();

  constructor(command: string[], values: Values) {
    this.#command = command;
    this.#values = values;
    this.peer = new Peer(command);
  }

  async take(step: Step): Promise<void> {
    const { peer } = this;
    const outcome = "error" in step ? { error: step.error } : { result: step.result };
    const params = () => ("params" in step ? [build(step.params, this.#values)] : []);
    if (step.request) await this.#expect(outcome, peer.start(step.request, params()).outcome);
    else if (step.start) this.#started.set(step.start, peer.start(step.start, params()));
    else if (step.cancel) this.#pending(step.cancel).cancel();
    else if (step.finish) await this.#expect(outcome, this.#pending(step.finish).outcome);
    else if (step.notify) await peer.notify(step.notify, params());
    else if (step.raw) await this.#expect(outcome, peer.sendRaw(step.raw));
    else if (step.answer) peer.answers.set(step.answer, build(outcome, this.#values) as Outcome);
    else if (step.receive) {
      await peer.claim((message) => matches({ method: step.receive, params: step.params }, message, this.#values));
    } else if (step.exit !== undefined) await this.#expect(step.exit, peer.ended);
    else if (step.restart) {
      await peer.kill();
      this.peer = new Peer(this.#command);
    } else throw new Error("Unknown kind of step");
  }

  #pending(method: string): Started {
    const started = this.#started.get(method);
    if (!started) throw new Error(`${method} has not been started`);
    return started;
  }

  async #expect(pattern: unknown, coming: Promise<unknown>): Promise<void> {
    const actual = await coming;
    const found = differences(pattern, actual, this.#values);
    const error = (actual as Outcome | null)?.error;
    if (found.length > 0) throw new Error(found.join("; ") + (error ? ` (${JSON.stringify(error)})` : ""));
  }
}

async function failureOf(file: string, command: string[], seconds: number): Promise<string | undefined> {
  const steps: Step[] = readJson(file).steps;
  const folder = mkdtempSync(join(tmpdir(), "turnfold-conformance-"));
  const run = new Run(command, valuesIn(folder));
  try {
    for (const [index, step] of steps.entries()) {
      const failures = [setTimeout(seconds * 1000, `Nothing suitable came in ${seconds} seconds`, { ref: false })];
      if (step.exit === undefined && !step.restart)
        failures.push(run.peer.ended.then((why) => `The server ended: ${why}`));
      const failure = await Promise.race([run.take(step).catch((error: Error) => error.message), ...failures]);
      if (failure) return `step ${index + 1}: ${failure}`;
    }
    return undefined;
  } finally {
    await run.peer.kill();
    rmSync(folder, { recursive: true, force: true });
  }
}

function valuesIn(folder: string): Values {
  const plainFile = join(folder, "file");
  writeFileSync(plainFile, "");
  const values: Values = new Map(Object.entries({ stateDir: join(folder, "state"), plainFile }));
  for (const [name, template] of Object.entries(readJson(join(FOLDER, "values.json")))) {
    values.set(name, build(template, values));
  }
  return values;
}

function readJson(file: string) {
  return JSON.parse(readFileSync(file, "utf8"));
}

const { values: options, positionals: command } = parseArgs({
  options: { case: { type: "string", multiple: true }, timeout: { type: "string", default: "60" } },
  allowPositionals: true,
});
if (command.length === 0) {
  console.error("Usage: run.js [--case FILE]... [--timeout SECONDS] -- COMMAND...");
  process.exit(2);
}
const cases = options.case ?? readdirSync(join(FOLDER, "cases")).map((name) => join(FOLDER, "cases", name));
let passed = 0;
for (const file of cases) {
  const failure = await failureOf(file, command, Number(options.timeout)).catch((error: Error) => error.message);
  console.log(failure ? `FAIL ${basename(file, ".json")}: ${failure}` : `ok   ${basename(file, ".json")}`);
  if (!failure) passed += 1;
}
console.log(`${passed} of ${cases.length} cases passed`);
process.exitCode = passed < cases.length ? 1 : 0;
