/** A `prepareStep` and tools for Vercel's AI SDK. */
import { unlessAborted } from "../abort.js";
import { Turnfold } from "../client.js";
import type { CallOptions } from "../options.js";
import type { Refusal } from "../protocol.js";
import { definitionsOf, isToolSet, type PrunerTool, toolOf } from "./ai-sdk-tools.js";
import { type AdapterOptions, Bridge, type Request } from "./bridge.js";

export type { PrunerTool };

export interface PrunerOptions extends AdapterOptions {
  /** Your name for the conversation. */
  sessionKey: string;
  /** The model's window, in tokens, which the SDK does not know. */
  contextLimit: number;
  /** Default: one client for the whole process. */
  client?: Turnfold;
  /** Your own tools, as you give them to the SDK, which does not show them to `prepareStep`. */
  tools?: unknown;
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
  ): Promise<{ messages: Message[]; instructions?: string } | undefined>;
  /** Spread them into your own. Until a server can be had, they say that they are not available. */
  tools: Record<string, PrunerTool>;
  /** Your instructions, with a short section about those tools. */
  instructions(own: string): string;
  /** After a call has thrown: if the request was too large and can be made smaller, the messages to call again with. */
  recover<Message = never>(error: unknown): Promise<Message[] | undefined>;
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
const RECOVERY_TOOLS = ["recall", "search_context"];
const KERNEL_TOOLS = ["compress", ...RECOVERY_TOOLS, "context_status"];
const sharedWarnings = new Set<string>();

/** One for each conversation. It serves one call at a time. */
export async function createPruner({ sessionKey, ...options }: PrunerOptions): Promise<Pruner> {
  const own = isToolSet(options.tools) ? await definitionsOf(options.tools) : undefined;
  const settings = {
    ...options,
    client: options.client ?? sharedClient,
    recovery: options.recovery ?? options.client?.recovery ?? { files: false }, // no tool reads the server's files
    tools: own ? undefined : options.tools,
    bypassSummaries: options.bypassSummaries ?? null, // the server's default, since the SDK has no compaction
  };
  const bridge = new Bridge("ai-sdk", settings, warnOnce);
  let toolset = await bridge.toolset();
  let owesInstructions = false;
  let last: Prepared | undefined;

  const toolNamed = (name: string) =>
    toolOf(
      () => toolset?.tools.find((tool) => tool.name === name),
      (input, { toolCallId, abortSignal }) =>
        bridge.runTool({ sessionKey, name, arguments: input, toolCallId }, abortSignal),
    );

  return {
    tools: Object.fromEntries((options.kernel ? KERNEL_TOOLS : RECOVERY_TOOLS).map((name) => [name, toolNamed(name)])),

    instructions(own) {
      owesInstructions ||= !toolset;
      return withSection(own, toolset?.systemPrompt);
    },

    async prepareStep(step, { signal } = {}) {
      toolset ??= await unlessAborted(bridge.toolset(), signal).catch(() => undefined);
      const isOwed = owesInstructions && typeof step.instructions === "string";
      const late = isOwed ? { instructions: withSection(step.instructions as string, toolset?.systemPrompt) } : {};
      const request = {
        sessionKey,
        hostName: "ai-sdk",
        messages: historyOf(step, last),
        model: typeof step.model === "string" ? step.model : step.model.modelId,
        contextLimit: options.contextLimit,
        system: late.instructions ?? step.instructions,
        tools: [...(own ?? []), ...(toolset?.tools ?? [])],
      };
      const { steps } = step;
      const promptTokens = last && (steps.length ? steps : last.steps)[last.number]?.usage.inputTokens;
      const view = await bridge.view({ ...request, lastReply: { at: Date.now(), promptTokens }, signal });
      const given = [...step.messages];
      last = { request, given, sent: [...(view?.messages ?? given)], steps, number: steps.length };
      return view && { messages: view.messages, ...late };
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

function withSection(own: string, section = ""): string {
  return own.includes(section) ? own : [own, section].filter(Boolean).join("\n\n");
}
