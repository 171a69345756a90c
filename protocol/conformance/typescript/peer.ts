/** A server process behind a stock `vscode-jsonrpc` connection. */

import { type ChildProcessByStdio, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import type { Readable, Writable } from "node:stream";
import {
  CancellationTokenSource,
  createMessageConnection,
  type Message,
  type MessageConnection,
  ResponseError,
} from "vscode-jsonrpc/node";

export interface Outcome {
  result?: unknown;
  error?: { code: number; message: string };
}

export interface Started {
  outcome: Promise<Outcome>;
  cancel(): void;
}

export class Peer {
  /** By method, for the server's requests. Others are left waiting. */
  readonly answers = new Map<string, Outcome>();
  /** Settles when the process has gone, or could not be started. */
  readonly ended: Promise<number | null | Error>;
  readonly #child: ChildProcessByStdio<Writable, Readable, null>;
  readonly #connection: MessageConnection;
  readonly #arrivals = new EventEmitter();
  readonly #unclaimed: Message[] = [];

  constructor([program = "", ...args]: string[]) {
    this.#child = spawn(program, args, { stdio: ["pipe", "pipe", "inherit"] });
    this.ended = new Promise((resolve) => this.#child.on("close", resolve).on("error", resolve));
    const handleMessage = (message: Message, next: (message: Message) => Promise<void> | void) => {
      this.#unclaimed.push(message);
      this.#arrivals.emit("message");
      return next(message);
    };
    this.#connection = createMessageConnection(this.#child.stdout, this.#child.stdin, undefined, {
      messageStrategy: { handleMessage },
    });
    this.#connection.onRequest((method) => {
      const answer = this.answers.get(method);
      if (answer === undefined) return new Promise(() => {});
      return answer.error ? new ResponseError(answer.error.code, answer.error.message) : answer.result;
    });
    this.#connection.listen();
  }

  start(method: string, params: unknown[]): Started {
    const source = new CancellationTokenSource();
    const outcome = this.#connection.sendRequest(method, ...params, source.token).then(
      (result) => ({ result }),
      ({ code, message }) => ({ error: { code, message } }),
    );
    return { outcome, cancel: () => source.cancel() };
  }

  notify(method: string, params: unknown[]): Promise<void> {
    return this.#connection.sendNotification(method, ...params);
  }

  /** The connection sends only good messages, so a bad one goes straight to the pipe. */
  sendRaw(body: string): Promise<Message> {
    const earlier = new Set(this.#unclaimed);
    this.#child.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
    return this.claim((message) => !("method" in message || earlier.has(message)));
  }

  /** The first such message that no earlier step has claimed. */
  async claim(isWanted: (message: Message) => boolean): Promise<Message> {
    for (;;) {
      const found = this.#unclaimed.find(isWanted);
      if (found) {
        this.#unclaimed.splice(this.#unclaimed.indexOf(found), 1);
        return found;
      }
      await once(this.#arrivals, "message");
    }
  }

  async kill(): Promise<void> {
    this.#connection.dispose();
    this.#child.kill("SIGKILL");
    this.#child.stdin.destroy();
    this.#child.stdout.destroy();
    await this.ended;
  }
}
