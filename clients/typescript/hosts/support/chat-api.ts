/** OpenAI's Chat Completions API. */
import type { ServerResponse } from "node:http";
import { breachOf, type ChatRequest, tokensOf } from "./chat.ts";
import type { Api, Move } from "./provider.ts";

export const CHAT_API: Api<ChatRequest> = {
  path: "/v1/chat/completions",
  asChat: (request) => request,
  breachOf,
  asksForSummary: ({ tools }) => !tools?.length,
  overflow: (tokens, window) => ({
    message: `This model's maximum context length is ${window} tokens. However, your messages resulted in ${tokens} tokens.`,
    code: "context_length_exceeded",
  }),
  answer,
};

function answer(response: ServerResponse, request: ChatRequest, move: Move, id: string): void {
  const calls =
    !("say" in move) &&
    [move].flat().map(({ call, args }, index) => ({
      index,
      id: `${id}_${index}`,
      type: "function",
      function: { name: call, arguments: JSON.stringify(args) },
    }));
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
