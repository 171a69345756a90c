/** An OpenAI-compatible server on loopback. Its model is a script, and it refuses what a real provider would. */
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { allText, breachOf, type ChatRequest, tokensOf } from "./chat.ts";

export type Move = { say: string } | { call: string; args: unknown };

/** Yields the model's moves. Each `yield` gives the next request that was accepted. */
export type Script<Result = void> = AsyncGenerator<Move, Result, ChatRequest>;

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
  readonly #server = createServer((request, response) => {
    this.#serve(request, response).catch((error) => this.#fault(response, error.stack));
  });

  constructor(script: Script, window: number) {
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
    if (incoming.url !== "/v1/chat/completions") return this.#fault(response, `the host asked for ${incoming.url}`);
    const request = (await json(incoming)) as ChatRequest;
    const breach = breachOf(request);
    if (breach) return this.#fault(response, breach);
    const tokens = tokensOf(request);
    if (tokens > this.window) {
      this.oversized.push(request);
      const message = `This model's maximum context length is ${this.window} tokens. However, your messages resulted in ${tokens} tokens.`;
      return refuse(response, message, "context_length_exceeded");
    }
    answer(response, request, await this.#move(request), `call_${this.accepted.length}`);
  }

  async #move(request: ChatRequest): Promise<Move> {
    if (request.tools?.length) {
      this.accepted.push(request);
      return (await this.#script.next(request)).value ?? { say: "There is nothing more to do." };
    }
    if (/title generator/i.test(allText(request))) return { say: "A title" };
    this.summaryRequests.push(request);
    return { say: HOST_SUMMARY };
  }

  #fault(response: ServerResponse, fault: string): void {
    this.faults.push(fault);
    refuse(response, "The request is not valid.", "invalid_request");
  }
}

function refuse(response: ServerResponse, message: string, code: string): void {
  response.writeHead(400, { "content-type": "application/json" });
  response.end(JSON.stringify({ error: { message, code, type: "invalid_request_error" } }));
}

function answer(response: ServerResponse, request: ChatRequest, move: Move, id: string): void {
  const calls = "call" in move && [
    { index: 0, id, type: "function", function: { name: move.call, arguments: JSON.stringify(move.args) } },
  ];
  const message = { role: "assistant", ...("say" in move ? { content: move.say } : { tool_calls: calls }) };
  const end = { index: 0, finish_reason: calls ? "tool_calls" : "stop" };
  const prompt = tokensOf(request);
  const usage = { prompt_tokens: prompt, completion_tokens: 20, total_tokens: prompt + 20 };
  const body = (fields: object) => JSON.stringify({ id, created: 1, model: "reader", ...fields });
  if (request.stream) {
    const chunks = [
      body({ choices: [{ index: 0, delta: message }] }),
      body({ choices: [{ ...end, delta: {} }], usage }),
    ];
    response.writeHead(200, { "content-type": "text/event-stream" });
    response.end([...chunks, "[DONE]"].map((chunk) => `data: ${chunk}\n\n`).join(""));
  } else {
    response.writeHead(200, { "content-type": "application/json" });
    response.end(body({ choices: [{ ...end, message }], usage }));
  }
}
