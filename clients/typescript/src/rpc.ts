/**
 * JSON-RPC in LSP's frames, over a pair of streams. The coding agents' plugins run from this source with nothing
 * installed beside it, so it uses no library.
 */
import type { Readable, Writable } from "node:stream";
import { TurnfoldError } from "./errors.js";
import { ErrorCode } from "./protocol.js";

const CANCEL = "$/cancelRequest";
const END_OF_HEADERS = "\r\n\r\n";
const MAX_HEADER_BYTES = 1024;

type Id = number | string;

interface Incoming {
  id?: Id | null;
  method?: string;
  params?: unknown;
  result?: unknown;
  error?: { code: number; message: string };
}

/** `signal` fires when the other side no longer wants the answer. */
export type Handler<Params> = (params: Params, signal: AbortSignal) => unknown;

export interface Call<Result> {
  /** Rejects with a `TurnfoldError` that the other side sent, or with the reason given to `end`. */
  answer: Promise<Result>;
  cancel(): void;
}

export class Connection {
  /** Changes whenever the other side writes. */
  bytesHeard = 0;
  readonly #output: Writable;
  readonly #handlers = new Map<string, Handler<never>>();
  readonly #waiting = new Map<unknown, { resolve(result: never): void; reject(error: Error): void }>();
  readonly #serving = new Map<unknown, AbortController>();
  #lastId = 0;
  #ended: Error | undefined;

  /** `onGarbage` is called if the input is not JSON-RPC. Nothing more is read after that. */
  constructor(input: Readable, output: Writable, onGarbage: () => void) {
    this.#output = output;
    const frames = new Frames();
    const read = (chunk: Buffer) => {
      this.bytesHeard += chunk.length;
      try {
        for (const body of frames.after(chunk)) this.#receive(JSON.parse(body));
      } catch {
        input.off("data", read);
        onGarbage();
      }
    };
    input.on("data", read);
  }

  /** Handles the requests or the notifications of one method. */
  on<Params>(method: string, handler: Handler<Params>): void {
    this.#handlers.set(method, handler);
  }

  request<Result>(method: string, params?: object): Call<Result> {
    const id = ++this.#lastId;
    const answer = new Promise<Result>((resolve, reject) => {
      if (this.#ended) throw this.#ended;
      this.#send({ id, method, params });
      this.#waiting.set(id, { resolve, reject });
    });
    return { answer, cancel: () => this.notify(CANCEL, { id }) };
  }

  notify(method: string, params?: object): void {
    this.#send({ method, params });
  }

  /** Fails the calls that wait and all later ones, and aborts the requests that are being answered. */
  end(reason: Error): void {
    this.#ended = reason;
    for (const { reject } of this.#waiting.values()) reject(reason);
    this.#waiting.clear();
    for (const controller of this.#serving.values()) controller.abort();
  }

  #send(message: object): void {
    if (this.#ended) return;
    const body = JSON.stringify({ jsonrpc: "2.0", ...message });
    this.#output.write(`Content-Length: ${Buffer.byteLength(body)}${END_OF_HEADERS}${body}`);
  }

  #receive({ id, method, params, result, error }: Incoming): void {
    if (method === CANCEL) {
      this.#serving.get((params as { id: Id }).id)?.abort();
    } else if (method !== undefined) {
      void this.#handle(id, method, params);
    } else {
      const call = this.#waiting.get(id);
      this.#waiting.delete(id);
      if (error) call?.reject(new TurnfoldError(error.code, error.message));
      else call?.resolve(result as never);
    }
  }

  async #handle(id: Incoming["id"], method: string, params: unknown): Promise<void> {
    const handler = this.#handlers.get(method);
    const unwanted = new AbortController();
    if (id != null) this.#serving.set(id, unwanted);
    try {
      const result = await handler?.(params as never, unwanted.signal);
      const notOffered = { code: ErrorCode.METHOD_NOT_FOUND, message: "The host does not offer this method" };
      if (id != null) this.#send(handler ? { id, result: result ?? null } : { id, error: notOffered });
    } catch (error) {
      if (id != null) this.#send({ id, error: { code: ErrorCode.INTERNAL_ERROR, message: String(error) } });
    } finally {
      this.#serving.delete(id);
    }
  }
}

/** Cuts a stream into bodies. The chunks of a long body are joined once, when the last has come. */
class Frames {
  #chunks: Buffer[] = [];
  #held = 0;
  #bodyLength: number | undefined;

  *after(chunk: Buffer): Generator<string> {
    this.#chunks.push(chunk);
    this.#held += chunk.length;
    while (this.#held >= (this.#bodyLength ?? 1)) {
      const held = this.#chunks.length === 1 ? (this.#chunks[0] as Buffer) : Buffer.concat(this.#chunks);
      if (this.#bodyLength === undefined) {
        const end = held.subarray(0, MAX_HEADER_BYTES).indexOf(END_OF_HEADERS);
        if (end < 0 && held.length < MAX_HEADER_BYTES) return;
        const length = /^content-length: *(\d+)$/im.exec(held.toString("latin1", 0, Math.max(end, 0)));
        if (!length) throw new Error("Expected a Content-Length header.");
        this.#bodyLength = Number(length[1]);
        this.#keep(held.subarray(end + END_OF_HEADERS.length));
      } else {
        const body = held.toString("utf8", 0, this.#bodyLength);
        this.#keep(held.subarray(this.#bodyLength));
        this.#bodyLength = undefined;
        yield body;
      }
    }
  }

  #keep(rest: Buffer): void {
    this.#chunks = rest.length ? [rest] : [];
    this.#held = rest.length;
  }
}
