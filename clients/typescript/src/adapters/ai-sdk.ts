/** A `prepareStep` and tools for Vercel's AI SDK. */
import { Turnfold } from "../client.js";
import type { CallOptions } from "../options.js";
import type { Refusal } from "../protocol.js";
import { type AdapterOptions, Bridge, type Request, type ToolDefinition } from "./bridge.js";

export interface PrunerOptions extends AdapterOptions {
  /** Your name for the conversation. */
  sessionKey: string;
  /** The model's window, in tokens, which the SDK does not know. */
  contextLimit: number;
  /** Default: one client for the whole process. */
  client?: Turnfold;
}

/** What the adapter reads of the argument of `prepareStep`. */
export interface Step<Message> {
  messages: Message[];
  model: string | { modelId: string };
  steps: readonly { usage: { inputTokens?: number } }[];
  instructions?: unknown;
}

export interface Pruner {
  /** The SDK gives it no signal. To let one stop the wait for the server, call it from your own `prepareStep`. */
  prepareStep<Message>(
    step: Step<Message>,
    options?: Pick<CallOptions, "signal">,
  ): Promise<{ messages: Message[] } | undefined>;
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

/** A step that was prepared. */
interface Prepared {
  request: Request<unknown>;
  given: readonly unknown[];
  sent: readonly unknown[];
  /** The SDK's own list, to which it adds this step, at `number`, when the model has replied. */
  steps: Step<unknown>["steps"];
  number: number;
}

const sharedClient = new Turnfold();
const sharedWarnings = new Set<string>();

/** One for each conversation. It serves one call at a time. */
export async function createPruner({ sessionKey, ...options }: PrunerOptions): Promise<Pruner> {
  const bridge = new Bridge("ai-sdk", { ...options, client: options.client ?? sharedClient }, warnOnce);
  const { tools = [], systemPrompt } = (await bridge.toolset()) ?? {};
  let last: Prepared | undefined;

  return {
    tools: Object.fromEntries(tools.map((tool) => [tool.name, toolOf(tool, sessionKey, bridge)])),
    instructions: (own) => [own, systemPrompt].filter(Boolean).join("\n\n"),

    async prepareStep(step, { signal } = {}) {
      const request = {
        sessionKey,
        messages: historyOf(step, last),
        model: typeof step.model === "string" ? step.model : step.model.modelId,
        contextLimit: options.contextLimit,
        system: step.instructions,
        tools,
      };
      const { steps } = step;
      const promptTokens = last && (steps.length ? steps : last.steps)[last.number]?.usage.inputTokens;
      const view = await bridge.view({ ...request, lastReply: { at: Date.now(), promptTokens }, signal });
      const given = [...step.messages];
      last = { request, given, sent: [...(view?.messages ?? given)], steps, number: steps.length };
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

/** From version 7, the SDK builds on the last view, or on what it last gave if steering makes it redo a step. */
function historyOf<Message>({ messages, steps }: Step<Message>, last: Prepared | undefined): Message[] {
  if (!last || !steps.length) return [...messages];
  const known = [last.sent, last.given].find((start) => start.every((each, at) => saysTheSame(each, messages[at])));
  return known ? [...(last.request.messages as Message[]), ...messages.slice(known.length)] : [...messages];
}

/** A host may have copied a message, to add a cache marker. */
function saysTheSame(one: unknown, other: unknown): boolean {
  const [a, b] = [Object(one), Object(other)];
  return a.role === b.role && a.content === b.content;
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
