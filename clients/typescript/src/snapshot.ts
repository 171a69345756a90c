/** Copies of the host's values as they go on the wire. Strings are shared, so a copy costs little. */

const MAX_DEPTH = 1000;

/** JSON would write a `Uint8Array` as an object of numbers. */
class Bytes {
  readonly buffer: Buffer;

  constructor(buffer: Buffer) {
    this.buffer = Buffer.from(buffer);
  }

  toJSON(): string {
    return this.buffer.toString("base64");
  }
}

type Fields = Record<string, unknown>;

/** What `JSON.stringify` would see now, with bytes as base64. Later changes to the value do not reach it. */
export function snapshot(value: unknown, depth = 0): unknown {
  const plain = simplified(value);
  if (typeof plain === "bigint") throw new TypeError("A BigInt cannot be sent as JSON.");
  if (typeof plain !== "object" || plain === null) return plain;
  if (Buffer.isBuffer(plain)) return new Bytes(plain);
  if (depth > MAX_DEPTH) throw new TypeError("A circular or very deeply nested value cannot be sent as JSON.");
  if (Array.isArray(plain)) return Array.from(plain, (item) => snapshot(item, depth + 1) ?? null);
  const fields = Object.entries(plain).map(([key, field]) => [key, snapshot(field, depth + 1)] as const);
  return Object.fromEntries(fields.filter(([, field]) => field !== undefined));
}

/** Whether a snapshot of the value would equal this one, key order aside. Several times faster than serialising. */
export function matches(value: unknown, taken: unknown): boolean {
  if (value === taken) return true;
  const plain = simplified(value);
  if (typeof plain !== "object" || plain === null || typeof taken !== "object" || taken === null) {
    return plain === taken;
  }
  if (taken instanceof Bytes || Buffer.isBuffer(plain)) {
    return taken instanceof Bytes && Buffer.isBuffer(plain) && plain.equals(taken.buffer);
  }
  if (Array.isArray(plain) || Array.isArray(taken)) {
    return Array.isArray(plain) && Array.isArray(taken) && itemsMatch(plain, taken);
  }
  return fieldsMatch(plain as Fields, taken as Fields);
}

function itemsMatch(items: unknown[], taken: unknown[]): boolean {
  return (
    items.length === taken.length &&
    taken.every((item, at) => (item === null ? simplified(items[at]) == null : matches(items[at], item)))
  );
}

function fieldsMatch(fields: Fields, taken: Fields): boolean {
  let found = 0;
  for (const key of Object.keys(fields)) {
    if (Object.hasOwn(taken, key)) {
      if (!matches(fields[key], taken[key])) return false;
      found++;
    } else if (simplified(fields[key]) !== undefined) {
      return false;
    }
  }
  return found === Object.keys(taken).length;
}

/** One level of what JSON does to a value. Any bytes become a `Buffer` over the same memory. */
function simplified(value: unknown): unknown {
  switch (typeof value) {
    case "number":
      return Number.isFinite(value) ? value : null;
    case "function":
    case "symbol":
      return undefined;
    case "object":
      if (value === null) return null;
      if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength);
      if (value instanceof ArrayBuffer) return Buffer.from(value);
      return "toJSON" in value && typeof value.toJSON === "function" ? value.toJSON() : value;
    default:
      return value;
  }
}
