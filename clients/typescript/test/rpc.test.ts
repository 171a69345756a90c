import assert from "node:assert/strict";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { Connection } from "../src/rpc.js";

function frame(message: object, header = "Content-Length"): string {
  const body = JSON.stringify(message);
  return `${header}: ${Buffer.byteLength(body)}\r\nContent-Type: application/json\r\n\r\n${body}`;
}

for (const size of [1, 2, 7, 64, 10_000]) {
  test(`frames are read from chunks of ${size} bytes, which may split a character`, async () => {
    const input = new PassThrough();
    const connection = new Connection(input, new PassThrough(), assert.fail);
    const answers = [connection.request("one").answer, connection.request("two").answer];
    const bytes = Buffer.from(frame({ id: 2, result: "é😀\r\n\r\n" }) + frame({ id: 1, result: 1 }, "content-length"));
    for (let at = 0; at < bytes.length; at += size) input.write(bytes.subarray(at, at + size));
    assert.deepEqual(await Promise.all(answers), [1, "é😀\r\n\r\n"]);
  });
}

test("a request that nobody handles is refused, and a failing listener ends nothing", async () => {
  const [input, output] = [new PassThrough(), new PassThrough()];
  new Connection(input, output, assert.fail).on("$/progress", () => assert.fail());
  input.write(frame({ method: "$/progress" }) + frame({ id: "a", method: "host/unknown" }));
  await setImmediate();
  assert.match(String(output.read()), /^Content-Length: \d+\r\n\r\n{"jsonrpc":"2.0","id":"a","error":{"code":-32601/);
});

for (const garbage of [
  "Hello\r\n\r\n",
  "x".repeat(2000),
  "Content-Length: 1\r\n\r\n{",
  "Content-Length: 4\r\n\r\nnull",
]) {
  test(`garbage is reported once: ${JSON.stringify(garbage.slice(0, 30))}`, async (t) => {
    const [input, onGarbage] = [new PassThrough(), t.mock.fn()];
    new Connection(input, new PassThrough(), onGarbage);
    input.write(garbage);
    input.write(garbage);
    await setImmediate();
    assert.equal(onGarbage.mock.callCount(), 1);
  });
}
