// Times one more step of a long conversation through the client: node bench/step.mjs FILE, after `npm run build`.
// FILE holds {format, messages, contextLimit, steps}. The first of `steps`, which are history lengths, is a warm-up.
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Turnfold } from "../dist/index.js";

if (process.argv.length !== 3) {
  console.error("usage: node bench/step.mjs FILE");
  process.exit(2);
}
const {
  format,
  messages,
  contextLimit,
  steps,
  tokenizer = "estimate",
} = JSON.parse(await readFile(process.argv[2], "utf8"));
const stateDir = await mkdtemp(join(tmpdir(), "turnfold-bench-"));
const turnfold = new Turnfold({ stateDir, tokenizer });
try {
  const seconds = [];
  for (const length of steps) {
    const history = structuredClone(messages.slice(0, length));
    const start = performance.now();
    await turnfold.process({ sessionKey: "bench", format, messages: history, contextLimit });
    seconds.push((performance.now() - start) / 1000);
  }
  console.log(JSON.stringify({ seconds: seconds.slice(1) }));
} finally {
  await turnfold.close();
  await rm(stateDir, { recursive: true });
}
