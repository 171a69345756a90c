/** A `prepareStep` and tools for Vercel's AI SDK. */
import { Turnfold } from "../client.js";
import type { Refusal } from "../protocol.js";
import { type AdapterOptions, Bridge, type Request, roughTokens, type ToolDefinition } from "./bridge.js";

export interface PrunerOptions extends AdapterOptions {
  /** Your name for the conversation. */
  sessionKey: string;
  /** The model's window, in tokens, which the SDK does not know. */
  contextLimit: number;
  /** Default: one client for the whole process. */
  client?: Turnfold;
  /** Stops the wait for the server. Give the `abortSignal` of your call. */
  signal?: AbortSignal;
}

/** What the adapter reads of the argument of `prepareStep`. */
export interface Step<Message> {
  messages: Message[];
  model: string | { modelId: string };
  steps: readonly { usage: { inputTokens?: number } }[];
  instructions?: unknown;
}

export interface Pruner {
  prepareStep<Message>(step: Step<Message>): Promise<{ messages: Message[] } | undefined>;
  /** Spread them into your own. Empty if the server cannot be had. */
  tools: Record<string, PrunerTool>;
  /** Your instructions, with a short section about those tools. */
  instructions(own: string): string;
  /** After a call has thrown: if the request was too large and can be made smaller, the messages to call again with. */
  recover<Message = never>(error: unknown): Promise<Message[] | undefined>;
}

export interface PrunerTool {
  description: string;
  inputSchema: UncheckedSchema;
  execute(input: unknown, options: { toolCallId: string; abortSignal?: AbortSignal }): Promise<string>;
}

/** A Standard Schema that accepts any input, since the server repairs what it can. */
interface UncheckedSchema {
  "~standard": {
    version: 1;
    vendor: string;
    validate(value: unknown): { value: unknown };
    jsonSchema: Record<"input" | "output", () => Record<string, unknown>>;
  };
}

const sharedClient = new Turnfold();
const sharedWarnings = new Set<string>();

/** One for each conversation. It serves one call at a time. */
export async function createPruner({ sessionKey, signal, ...options }: PrunerOptions): Promise<Pruner> {
  const bridge = new Bridge("ai-sdk", { ...options, client: options.client ?? sharedClient }, warnOnce);
  const { tools = [], systemPrompt } = (await bridge.toolset()) ?? {};
  let last: { request: Request<unknown>; sent: readonly unknown[]; promptTokens(): number | undefined } | undefined;

  /** From version 7, the SDK builds on the last view, so the history is ours to keep. */
  function historyOf<Message>({ messages, steps }: Step<Message>): readonly Message[] {
    if (!last || !steps.length || last.sent.some((message, at) => message !== messages[at])) return [...messages];
    return [...(last.request.messages as Message[]), ...messages.slice(last.sent.length)];
  }

  return {
    tools: Object.fromEntries(tools.map((tool) => [tool.name, toolOf(tool, sessionKey, bridge)])),
    instructions: (own) => [own, systemPrompt].filter(Boolean).join("\n\n"),

    async prepareStep(step) {
      const request = {
        sessionKey,
        messages: historyOf(step),
        model: typeof step.model === "string" ? step.model : step.model.modelId,
        contextLimit: options.contextLimit,
        overheadTokens: roughTokens([step.instructions, tools]),
        signal,
      };
      const { steps } = step;
      const number = steps.length;
      const promptTokens = number ? steps.at(-1)?.usage.inputTokens : last?.promptTokens();
      const view = await bridge.view({ ...request, lastReply: { at: Date.now(), promptTokens } });
      // No step follows a call's last, but the SDK adds that one to the same list.
      const sent = [...(view?.messages ?? step.messages)];
      last = { request, sent, promptTokens: () => steps[number]?.usage.inputTokens };
      return view && { messages: view.messages };
    },

    async recover<Message>(error: unknown) {
      if (!last) return undefined;
      const { request } = last;
      const view = await bridge.view({ ...request, lastReply: { at: Date.now(), refusal: refusalOf(error) } });
      return view?.retry ? ([...request.messages] as Message[]) : undefined;
    },
  };
}

/** A server may make a pruner for each request that it serves. */
function warnOnce(message: string): void {
  if (!sharedWarnings.has(message)) console.warn(message);
  sharedWarnings.add(message);
}

/** From an `APICallError`, or the `RetryError` around one. */
function refusalOf(error: unknown): Refusal {
  const { lastError, message, responseBody, statusCode } = Object(error);
  if (lastError) return refusalOf(lastError);
  return { message: [message ?? error, responseBody].filter(Boolean).join("\n"), status: statusCode };
}

function toolOf({ name, description, schema }: ToolDefinition, sessionKey: string, bridge: Bridge): PrunerTool {
  const json = () => structuredClone(schema);
  const jsonSchema = { input: json, output: json };
  return {
    description,
    inputSchema: { "~standard": { version: 1, vendor: "turnfold", validate: (value) => ({ value }), jsonSchema } },
    execute: (input, { toolCallId, abortSignal }) =>
      bridge.runTool({ sessionKey, name, arguments: input, toolCallId }, abortSignal),
  };
}
