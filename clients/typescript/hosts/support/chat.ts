/** Chat Completions requests, and the rules that a provider holds them to. */

export interface ChatMessage {
  role: string;
  content?: string | { type: string; text?: string; image_url?: { url: string } }[] | null;
  tool_calls?: { id: string; function: { name: string; arguments: string } }[];
  tool_call_id?: string;
}

export interface ChatRequest {
  messages: ChatMessage[];
  tools?: { function: { name: string; parameters: { required?: string[] } } }[];
  stream?: boolean;
  max_tokens?: number;
  max_completion_tokens?: number;
}

const CHARS_A_TOKEN = 3.5;
const LEAST_REPLY_TOKENS = 256;

export function textOf({ content }: ChatMessage): string {
  return typeof content === "string" ? content : (content ?? []).map(({ text }) => text ?? "").join("\n");
}

export function allText({ messages }: ChatRequest): string {
  return messages.map(textOf).join("\n");
}

export function lastResult({ messages }: ChatRequest): string {
  return textOf(messages.findLast(({ role }) => role === "tool") ?? { role: "tool" });
}

export function imagesOf({ messages }: ChatRequest): string[] {
  const parts = messages.flatMap(({ content }) => (Array.isArray(content) ? content : []));
  return parts.flatMap(({ image_url }) => image_url?.url ?? []);
}

export function tokensOf({ messages, tools }: ChatRequest): number {
  return Math.ceil(JSON.stringify([messages, tools]).length / CHARS_A_TOKEN);
}

export function breachOf(request: ChatRequest): string | undefined {
  const open = new Set<string>();
  for (const [at, message] of request.messages.entries()) {
    if (message.role === "tool") {
      if (!open.delete(message.tool_call_id ?? "")) return `message ${at} answers no call`;
      continue;
    }
    if (open.size) return `message ${at} comes between a call and its result`;
    if (!message.content?.length && !message.tool_calls?.length) return `message ${at} is empty`;
    for (const call of message.tool_calls ?? []) open.add(call.id);
  }
  if (open.size) return "a call has no result";
  if (request.messages.at(-1)?.role === "assistant") return "the last message is the model's";
  const replyLimit = request.max_completion_tokens ?? request.max_tokens ?? LEAST_REPLY_TOKENS;
  return replyLimit < LEAST_REPLY_TOKENS ? `no reply fits in ${replyLimit} tokens` : undefined;
}
