/** A provider on loopback. Its model is a script, and it refuses what a real provider would. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { allText, type ChatRequest, tokensOf } from "./chat.ts";

export interface Call {
  call: string;
  args: unknown;
}

export type Move = { say: string } | Call | Call[];

/** Yields the model's moves. Each `yield` gives the next request that was accepted. */
export type Script<Result = void> = AsyncGenerator<Move, Result, ChatRequest>;

/** One provider's API. Whichever it is, scripts see its requests as Chat Completions. */
export interface Api<Body> {
  path: string;
  asChat(body: Body): ChatRequest;
  /** The rule that the request breaks. */
  breachOf(body: Body): string | undefined;
  asksForSummary(request: ChatRequest): boolean;
  /** The `error` of a response to a request that is too large. */
  overflow(tokens: number, window: number): object;
  answer(response: ServerResponse, body: Body, move: Move, id: string): void;
}

export const HOST_SUMMARY = "The host's own summary: several chapters have been read.";

export class Provider {
  /** The agent's requests that were answered. */
  readonly accepted: ChatRequest[] = [];
  readonly summaryRequests: ChatRequest[] = [];
  readonly oversized: ChatRequest[] = [];
  /** Invalid requests, failures of the script, and attempts to use this server as a proxy to anywhere else. */
  readonly faults: string[] = [];
  window: number;
  readonly #script: Script;
  readonly #api: Api<unknown>;
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => this.#fault(response, error.stack));
  });

  constructor(script: Script, window: number, api: Api<unknown>) {
    this.#api = api;
    this.#script = script;
    this.window = window;
    this.#server.on("connect", (request, socket) => {
      this.faults.push(`the host tried to reach ${request.url}`);
      socket.destroy();
    });
  }

  get origin(): string {
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  async listen(): Promise<void> {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const api = this.#api;
    if (incoming.url !== api.path) return this.#fault(response, `the host asked for ${incoming.url}`);
    const body = await json(incoming);
    const breach = api.breachOf(body);
    if (breach) return this.#fault(response, breach);
    const request = api.asChat(body);
    const tokens = tokensOf(request);
    if (tokens > this.window) {
      this.oversized.push(request);
      return refuse(response, api.overflow(tokens, this.window));
    }
    api.answer(response, body, await this.#move(request), `call_${this.accepted.length}`);
  }

  async #move(request: ChatRequest): Promise<Move> {
    if (/title generator/i.test(allText(request))) return { say: "A title" };
    if (/the single word OK/.test(allText(request))) return { say: "OK" };
    if (this.#api.asksForSummary(request)) {
      this.summaryRequests.push(request);
      return { say: HOST_SUMMARY };
    }
    this.accepted.push(request);
    return (await this.#script.next(request)).value ?? { say: "There is nothing more to do." };
  }

  #fault(response: ServerResponse, fault: string): void {
    this.faults.push(fault);
    refuse(response, { message: "The request is not valid.", code: "invalid_request" });
  }
}

function refuse(response: ServerResponse, error: object): void {
  response.writeHead(400, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: { ...error, type: "invalid_request_error" } }));
}
