import assert from "node:assert/strict";
import { test } from "node:test";
import { matches, snapshot } from "../src/snapshot.js";

const wire = (value: unknown) => JSON.parse(JSON.stringify(snapshot(value)));

const VALUES: unknown[] = [
  null,
  0,
  "0",
  "",
  false,
  [],
  {},
  [null],
  [1, 2],
  [2, 1],
  [1, 2, 3],
  { 0: 1, 1: 2 },
  { a: null },
  { a: 1 },
  { b: 1 },
  { a: 1, b: 1 },
  { a: { b: [1] } },
  { a: { b: [2] } },
  { constructor: 1 },
  JSON.parse('{"__proto__": {"a": 1}}'),
  new Date(1),
  new Date(2),
  Uint8Array.of(1, 2),
  Uint8Array.of(1, 3),
];

test("a value matches its own snapshot and no other's", () => {
  for (const [i, value] of VALUES.entries()) {
    for (const [j, other] of VALUES.entries()) {
      assert.equal(matches(structuredClone(value), snapshot(other)), i === j, `${i} against ${j}`);
    }
  }
});

test("a snapshot reads a value as JSON does", () => {
  const value = {
    gone: undefined,
    method: () => 1,
    list: [undefined, Number.NaN, () => 1],
    when: new Date(0),
    link: new URL("file:///a"),
    ...JSON.parse('{"__proto__": 1}'),
  };
  assert.deepEqual(wire(value), JSON.parse(JSON.stringify(value)));
  assert.ok(matches(value, snapshot(value)));
});

test("key order and undefined fields are no change", () => {
  assert.ok(matches({ b: 2, a: 1, c: undefined }, snapshot({ a: 1, b: 2 })));
  assert.ok(!matches({ a: undefined }, snapshot({ a: 1 })));
});

test("bytes of every kind become base64, and a change to them is seen", () => {
  const bytes = Uint8Array.of(0, 104, 105, 0);
  assert.deepEqual(wire([bytes.subarray(1, 3), Buffer.from("hi"), bytes.buffer]), ["aGk=", "aGk=", "AGhpAA=="]);
  const taken = snapshot({ bytes });
  bytes[0] = 1;
  assert.ok(!matches({ bytes }, taken));
});

test("what JSON cannot carry is refused", () => {
  const loop: unknown[] = [];
  loop.push(loop);
  assert.throws(() => snapshot(loop), /circular/);
  assert.throws(() => snapshot({ size: 1n }), /BigInt/);
});
