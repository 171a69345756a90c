/** Anthropic's Messages API. Its model thinks before each move, and signs that together with all that came before. */
import { createHash } from "node:crypto";
import type { ServerResponse } from "node:http";
import { allText, breachOf, type ChatMessage, type ChatRequest, tokensOf } from "./chat.ts";
import { type Api, HOST_SUMMARY, type Move } from "./provider.ts";

type Block =
  | { type: "text"; text: string }
  | { type: "image"; source: { media_type: string; data: string } }
  | { type: "thinking"; thinking: string; signature: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content: Content };

type Content = string | Block[];

interface Message {
  role: string;
  content: Content;
}

interface Body {
  model: string;
  system: Content;
  messages: Message[];
  tools?: { name: string; description: string; input_schema: object }[];
  max_tokens: number;
}

export const MESSAGES_API: Api<Body> = {
  path: "/v1/messages?beta=true",
  asChat,
  breachOf: (body) => voidedThinking(body) ?? breachOf(asChat(body)),
  asksForSummary: ({ messages }) => allText({ messages: messages.slice(-2) }).includes("<summary>\n"),
  overflow: (tokens, window) => ({ message: `prompt is too long: ${tokens} tokens > ${window} maximum` }),
  answer,
};

function blocksOf(content: Content): Block[] {
  return typeof content === "string" ? [{ type: "text", text: content }] : content;
}

function asChat({ system, messages, tools, max_tokens }: Body): ChatRequest {
  return {
    messages: [{ role: "system", content: system }, ...messages].flatMap(chatMessages),
    tools: tools?.map(({ input_schema, ...rest }) => ({ function: { ...rest, parameters: input_schema } })),
    max_tokens,
  };
}

function chatMessages({ role, content }: Message): ChatMessage[] {
  const blocks = blocksOf(content);
  const results = blocks
    .filter((block) => block.type === "tool_result")
    .map((block) => ({ role: "tool", tool_call_id: block.tool_use_id, content: chatParts(block.content) }));
  const calls = blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ id, function: { name, arguments: JSON.stringify(input) } }));
  const parts = chatParts(content);
  // A system message may carry only a setting.
  return (results.length || role === "system") && !parts.length
    ? results
    : [...results, { role, content: parts, tool_calls: calls }];
}

function chatParts(content: Content) {
  return blocksOf(content).flatMap((block): Extract<ChatMessage["content"], unknown[]> => {
    if (block.type === "text") return [{ type: "text", text: block.text }];
    if (block.type !== "image") return [];
    return [{ type: "image_url", image_url: { url: `data:${block.source.media_type};base64,${block.source.data}` } }];
  });
}

/** It does not cover cache markers, or the system messages that the host moves about. */
function signatureAfter(messages: Message[]): string {
  const said = messages.filter(({ role }) => role !== "system").flatMap(chatMessages);
  return createHash("sha256").update(JSON.stringify(said)).digest("base64");
}

/** Behind its own summary, Claude Code keeps the last step as it was. That is not the plugin's doing. */
function voidedThinking({ messages }: Body): string | undefined {
  if (JSON.stringify(messages[0]).includes(HOST_SUMMARY)) return undefined;
  const at = messages.findIndex(({ content }, at) =>
    blocksOf(content).some(
      (block) => block.type === "thinking" && block.signature !== signatureAfter(messages.slice(0, at)),
    ),
  );
  return at < 0 ? undefined : `the thinking in message ${at} was signed after other messages`;
}

function answer(response: ServerResponse, body: Body, move: Move, id: string): void {
  const send = (type: string, fields: object = {}) =>
    response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  function sendBlock(index: number, block: object, ...deltas: object[]): void {
    send("content_block_start", { index, content_block: block });
    for (const delta of deltas) send("content_block_delta", { index, delta });
    send("content_block_stop", { index });
  }

  const usage = { input_tokens: tokensOf(asChat(body)), output_tokens: 20 };
  response.writeHead(200, { "content-type": "text/event-stream" });
  send("message_start", {
    message: { id: `msg_${id}`, type: "message", role: "assistant", model: body.model, content: [], usage },
  });
  sendBlock(
    0,
    { type: "thinking", thinking: "", signature: "" },
    { type: "thinking_delta", thinking: "What next?" },
    { type: "signature_delta", signature: signatureAfter(body.messages) },
  );
  if ("say" in move) {
    sendBlock(1, { type: "text", text: "" }, { type: "text_delta", text: move.say });
  } else {
    for (const [at, { call, args }] of [move].flat().entries()) {
      const input = { type: "input_json_delta", partial_json: JSON.stringify(args) };
      sendBlock(at + 1, { type: "tool_use", id: `${id}_${at}`, name: call, input: {} }, input);
    }
  }
  send("message_delta", { delta: { stop_reason: "say" in move ? "end_turn" : "tool_use" }, usage });
  send("message_stop");
  response.end();
}
