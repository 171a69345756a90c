/** The task: read a book that is several windows long, then quote from its first chapter. */
import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { allText, type ChatRequest, imagesOf, lastResult } from "./chat.ts";
import type { Call, Provider, Script } from "./provider.ts";

export const WINDOW = 40_000;
export const REPLY_TOKENS = 4000;
export const CHAPTERS = 24;
export const PROMPT = "Read every chapter, then tell me its secret";
export const STEERING = "One more thing: answer in a single line.";
export const PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
export const ANSWER = "He whispered marmalade at midnight";

const WORDS = "the river ran past an old mill where seven geese stood waiting for grain and rain".split(" ");
const SECRET = "marmalade at midnight";

/** How a host's model asks for a file. */
export type Read = (file: string) => Call;

/** No line is repeated, or a view would have room to quote the whole book. */
export function chapter(number: number): string {
  const line = (row: number) =>
    [...hash("sha256", `${number}:${row}`, "buffer").subarray(0, 24)].map((byte) => WORDS[byte % WORDS.length]);
  const lines = Array.from({ length: 120 }, (_, row) => line(row).join(" "));
  if (number === 1) lines[60] = `and then the ferryman whispered ${SECRET} and rowed away`;
  return lines.join("\n");
}

export async function* readChapters(read: Read, first = 1, last = CHAPTERS): Script<ChatRequest> {
  let request = yield read(`chapter-${first}.txt`);
  for (let number = first + 1; number <= last; number++) request = yield read(`chapter-${number}.txt`);
  return request;
}

/** The model knows only what its requests show. A host may put `prefix` before the names of tools. */
export async function* recallAndAnswer(request: ChatRequest, prefix = ""): Script<ChatRequest> {
  const at = allText(request).indexOf(SECRET);
  assert.ok(at < 0, `the first chapter should have left the view: ${allText(request).slice(at - 1000, at + 300)}`);
  const hits = lastResult(yield { call: `${prefix}search_context`, args: { query: "ferryman rowed" } });
  const [, handle, offset] = /(h\d{15}) \(at offset (\d+)\)/.exec(hits) ?? assert.fail(`no hit in: ${hits}`);
  const page = lastResult(yield { call: `${prefix}recall`, args: { handle, offset: Number(offset) } });
  return yield { say: `He whispered ${/whispered (.*) and rowed/.exec(page)?.[1]}` };
}

export async function* wholeTask(read: Read): Script {
  yield* recallAndAnswer(yield* readChapters(read));
}

/** A model that compresses whatever a nudge offers, sending its ranges as a string. */
export async function* compressingTask(read: Read): Script {
  let request: ChatRequest | undefined;
  for (let number = 1; number <= CHAPTERS; number++) {
    request = yield read(`chapter-${number}.txt`);
    const nudge = allText({ messages: request.messages.slice(-1) });
    const offer =
      /"startRef": "(\w+)", "endRef": "(\w+)"/.exec(nudge) ?? /compress for (\w+)\W+(?:to )?(\w+)/.exec(nudge);
    if (offer) {
      const summary = `Compressed by the model: the chapters before number ${number} are about a river and a mill.`;
      const ranges = JSON.stringify([{ startRef: offer[1], endRef: offer[2], summary }]);
      request = yield { call: "compress", args: { ranges } };
      assert.ok(allText(request).includes("Compressed by the model"), lastResult(request));
    }
  }
  assert.ok(request && allText(request).includes("Compressed by the model"), "the model was never nudged");
  yield* recallAndAnswer(request);
}

/** A model that makes the same malformed `compress` call four times. Each answer is added to `results`. */
export async function* stubbornTask(read: Read, results: string[]): Script {
  yield* readChapters(read, 1, 3);
  while (results.length < 4) results.push(lastResult(yield { call: "compress", args: { ranges: [{ from: 1 }] } }));
  yield { say: "Stopped." };
}

/** The third error says STOP, and the fourth answer says it again without being an error. */
export function assertToldToStop(results: string[]): void {
  assert.deepEqual(
    results.map((result) => [result.includes("Error"), result.includes("STOP")]),
    [
      [true, false],
      [true, false],
      [true, true],
      [false, true],
    ],
    results.join("\n"),
  );
}

/** The task was pruned by Turnfold alone, and the user's words were in every request. */
export function assertPrunedCleanly(provider: Provider): void {
  assert.deepEqual(provider.faults, []);
  assert.equal(provider.oversized.length, 0, "the provider refused a request as too large");
  assert.equal(provider.summaryRequests.length, 0, "the host's own summariser ran");
  assert.ok(provider.accepted.length > CHAPTERS);
  assert.ok(provider.accepted.every((request) => allText(request).includes(PROMPT)));
}

export function assertImageInEvery(requests: ChatRequest[]): void {
  for (const request of requests) assert.deepEqual(imagesOf(request), [`data:image/png;base64,${PNG}`]);
}

/** Once it has arrived, it is in each request exactly once. */
export function assertSteered({ accepted }: Provider): void {
  const counts = accepted.map((request) => allText(request).split(STEERING).length - 1);
  assert.match(counts.join(""), /^0+1{10,}$/);
}
