/** An extension for pi and Oh My Pi. */
import { basename } from "node:path";
import type { View } from "../client.js";
import { type AdapterOptions, Bridge, type Reply, type Request, roughTokens, type ToolDefinition } from "./bridge.js";
import type {
  Api,
  Blocked,
  CompactAnswer,
  CompactEvent,
  CompactionEnd,
  Context,
  Message,
  Tool,
  ToolCall,
} from "./pi-api.js";
import { withUserSettings } from "./user-settings.js";

const KERNEL_FLAG = "turnfold-kernel";
/** For a tool whose name the host already has, as Oh My Pi has `recall` for its memory. */
const PREFIX = "turnfold_";
const HANDLE = /^\s*h\d{15}\s*$/;
const RESERVE_TOKENS = 16_384; // pi's own default; it lowers a request's reply limit to what is left

/** The extension, with options. */
export function createExtension(options: AdapterOptions = {}): (pi: object) => void {
  return (host) => {
    const pi = host as Api;
    const extension = new Extension(pi, options);
    let automatic: string | undefined;
    pi.registerFlag(KERNEL_FLAG, { description: "Let the model compress its own context", type: "boolean" });
    pi.on("session_start", async (_, context) => {
      await extension.registerTools(context);
    });
    pi.on("before_agent_start", async ({ systemPrompt }, context) => {
      const section = await extension.registerTools(context);
      // Oh My Pi, whose prompt is a list, does not read a tool's `promptGuidelines`.
      return section && Array.isArray(systemPrompt) ? { systemPrompt: [...systemPrompt, section] } : undefined;
    });
    pi.on("context", ({ messages }, context) => extension.prune(messages, context));
    pi.on("message_end", ({ message }, context) => extension.noteMessage(message, context));
    pi.on("auto_compaction_start", ({ reason }) => {
      automatic = reason;
      extension.noteCompaction(reason);
    });
    pi.on("auto_compaction_end", async (event, context) => {
      const reason = automatic;
      automatic = undefined;
      if (reason === "threshold" || reason === "idle") await extension.noteOwnCompaction(event, context);
    });
    pi.on("tool_call", (call) => extension.redirect(call));
    pi.on("session_before_compact", (event, context) =>
      extension.compact(event.reason ?? automatic ?? "manual", event, context),
    );
    pi.on("session_shutdown", () => extension.close());
  };
}

export default createExtension();

class Extension {
  readonly #pi: Api;
  readonly #options: AdapterOptions;
  #bridge: Promise<Bridge> | undefined;
  #systemPrompt: string | undefined;
  /** The tools that are registered with `PREFIX`. */
  #renamed: string[] = [];
  /** The last view's size, if it was below the trigger and the host has not been left to compact since. */
  #smallView: number | undefined;
  /** Until the next view. Both hosts take a refused reply out of the history before they compact or retry. */
  #refused: Reply | undefined;

  constructor(pi: Api, options: AdapterOptions) {
    this.#pi = pi;
    this.#options = options;
  }

  /** Gives the section about them for the system prompt. */
  async registerTools(context: Context): Promise<string | undefined> {
    const toolset = await (await this.#open(context)).toolset();
    if (!toolset || this.#systemPrompt) return this.#systemPrompt;
    // After a reload the host still lists our own, which have the same description.
    const others = this.#pi.getAllTools();
    this.#renamed = toolset.tools
      .filter((ours) => others.some(({ name, description }) => name === ours.name && description !== ours.description))
      .map(({ name }) => name);
    const renamings = this.#renamed.map(
      (name) => `Where text marked turnfold says ${name}, call \`${PREFIX}${name}\`. \`${name}\` is another tool.`,
    );
    const named = toolset.systemPrompt.replace(/`(\w+)`/g, (_, name) => `\`${this.#nameOf(name)}\``);
    this.#systemPrompt = [named, ...renamings].join("\n");
    for (const definition of toolset.tools) {
      const promptGuidelines = definition.name === "recall" ? this.#systemPrompt.split("\n") : [];
      this.#pi.registerTool({ ...this.#tool(definition), promptGuidelines });
    }
    return this.#systemPrompt;
  }

  /** Notes still say "recall" before a handle, so the model may give one to the host's tool. */
  redirect({ toolName, input }: ToolCall): Blocked | undefined {
    if (toolName !== "recall" || !this.#renamed.includes(toolName)) return undefined;
    if (!Object.values(input).some((value) => HANDLE.test(String(value)))) return undefined;
    return { block: true, reason: `Give this handle to ${PREFIX}recall.` };
  }

  /** Oh My Pi asks no extension before some of its methods, such as `shake`. */
  async noteOwnCompaction({ action, aborted, skipped, errorMessage }: CompactionEnd, context: Context): Promise<void> {
    // A shake that drops too little has an error message too.
    if (aborted || skipped || (errorMessage && action !== "shake") || this.#smallView === undefined) return;
    (await this.#open(context)).warnOnce(
      "host-compacted",
      `Oh My Pi compacted with \`${action}\` although Turnfold's view was only ${this.#smallView} tokens. ` +
        "Raise `compaction.thresholdTokens`, or put `soft` first in `compaction.methodOrder`.",
    );
  }

  noteMessage(message: Message, context: Context): void {
    if (message.role === "assistant") this.#refused = message.errorMessage ? lastReply([message], context) : undefined;
  }

  noteCompaction(reason: string): void {
    if (reason === "overflow" && this.#refused?.refusal) this.#refused.refusal.isOverflow = true;
  }

  async prune(messages: Message[], context: Context): Promise<{ messages: Message[] } | undefined> {
    const view = await this.#view(this.#request(messages, context), context);
    return view && { messages: view.outcome === "unchanged" ? view.messages : withCurrentUsage(view) };
  }

  async compact(reason: string, event: CompactEvent, context: Context): Promise<CompactAnswer | undefined> {
    const bridge = await this.#open(context);
    const history = historyOf(event, context);
    const messages = history.map(({ message }) => message);
    const request = { ...this.#request(messages, context), signal: event.signal };

    if (reason === "threshold" || reason === "idle") {
      // pi has measured results that the next view would prune.
      if (!(await bridge.needsNativeCompaction(request, { force: false }))) return { cancel: true };
    } else if (reason === "manual") {
      const isOurs = !event.customInstructions && !(await bridge.needsNativeCompaction(request, { force: true }));
      const answer = isOurs && (await handOver(bridge, request, history));
      if (answer) return answer;
    } else {
      // Cancelling would end the task. The server learns the real limit first.
      this.noteCompaction(reason);
      await this.#view(request, context);
      const answer = await handOver(bridge, request, history);
      if (answer) return answer;
    }

    // pi's summariser takes over. What it would read can be many times the window.
    this.#smallView = undefined;
    for (const key of ["messagesToSummarize", "turnPrefixMessages"] as const) {
      const older = { ...request, messages: event.preparation[key], lastReply: undefined };
      if (older.messages.length) event.preparation[key] = (await bridge.forSummariser(older)) ?? older.messages;
    }
    return undefined;
  }

  async close(): Promise<void> {
    const bridge = this.#bridge;
    this.#bridge = undefined;
    await (await bridge)?.close();
  }

  /** Not at load time, when flags are unread and there is nobody to warn. */
  #open(context: Context): Promise<Bridge> {
    const warn = (message: string) => (context.hasUI ? context.ui.notify(message, "warning") : console.error(message));
    this.#bridge ??= withUserSettings(hostOf(context), this.#options, warn).then((options) => {
      const kernel = options.kernel || this.#pi.getFlag(KERNEL_FLAG) === true;
      return new Bridge("pi", { ...options, kernel }, warn);
    });
    return this.#bridge;
  }

  async #view(request: Request<Message>, context: Context): Promise<View<Message> | undefined> {
    const lastReply = this.#refused ?? request.lastReply;
    this.#refused = undefined;
    const view = await (await this.#open(context)).view({ ...request, lastReply });
    this.#smallView = view?.fits && view.tokens.after < view.tokens.trigger ? view.tokens.after : undefined;
    return view;
  }

  #nameOf(tool: string): string {
    return this.#renamed.includes(tool) ? PREFIX + tool : tool;
  }

  #request(messages: Message[], context: Context): Request<Message> {
    const { model, sessionManager, signal } = context;
    const active = this.#pi.getActiveTools();
    const tools = this.#pi
      .getAllTools()
      .filter(({ name }) => active.includes(name))
      // In Oh My Pi, a tool's parameters may be a validator that is no JSON.
      .map(({ name, description, parameters }) => ({
        name,
        description,
        parameters: parameters?.constructor === Object && parameters,
      }));
    const parent = sessionManager.getHeader()?.parentSession;
    return {
      sessionKey: keyOf(sessionManager.getSessionId()),
      // A session's file is named TIME_ID.jsonl.
      forkOf: parent && keyOf(basename(parent, ".jsonl").replace(/^[^_]*_/, "")),
      hostName: hostOf(context),
      project: context.cwd,
      messages,
      model: model?.id,
      contextLimit: model?.contextWindow,
      reserveTokens: model && Math.min(model.maxTokens, RESERVE_TOKENS, Math.floor(model.contextWindow / 4)),
      system: context.getSystemPrompt(),
      tools,
      lastReply: lastReply(messages, context),
      signal,
    };
  }

  #tool({ name, description, schema }: ToolDefinition): Tool {
    return {
      name: this.#nameOf(name),
      label: this.#nameOf(name),
      description,
      parameters: schema,
      loadMode: "essential",
      approval: "read",
      // Both hosts would refuse malformed ranges themselves, but the server can often repair them.
      prepareArguments: name === "compress" ? (given) => ({ ranges: [], asGiven: given }) : undefined,
      lenientArgValidation: true,
      execute: async (toolCallId, params, signal, _, context) => {
        const sessionKey = keyOf(context.sessionManager.getSessionId());
        const call = { sessionKey, name, toolCallId, arguments: params.asGiven ?? params };
        const text = await (await this.#open(context)).runTool(call, signal);
        return { content: [{ type: "text", text }], details: {} };
      },
    };
  }
}

function hostOf(context: Context): string {
  return Array.isArray(context.getSystemPrompt()) ? "oh-my-pi" : "pi";
}

function keyOf(sessionId: string): string {
  return `pi:${sessionId}`;
}

function lastReply(messages: readonly Message[], context: Context): Reply | undefined {
  const reply = messages.findLast(({ role }) => role === "assistant");
  if (!reply || reply.model !== context.model?.id) return undefined;
  if (messages.some(({ role, timestamp }) => role === "compactionSummary" && timestamp > reply.timestamp)) {
    return undefined;
  }
  const { usage, errorMessage } = reply;
  return {
    at: reply.timestamp,
    promptTokens: usage && usage.input + usage.cacheRead + usage.cacheWrite,
    refusal: errorMessage ? { message: errorMessage } : undefined,
  };
}

/** pi sizes the reply by the last usage plus what follows it. After a prune, that would leave the model no room. */
function withCurrentUsage({ messages, tokens }: View<Message>): Message[] {
  const at = messages.findLastIndex(({ usage }) => usage?.totalTokens);
  const reply = messages[at];
  if (!reply?.usage) return messages;
  const totalTokens = Math.max(1, tokens.after - roughTokens(messages.slice(at + 1)));
  if (totalTokens >= reply.usage.totalTokens) return messages;
  return messages.with(at, { ...reply, usage: { ...reply.usage, totalTokens } });
}

type History = { message: Message; entryId: string | undefined }[];

/** What the `context` event would get now, with the entry behind each message. */
function historyOf({ preparation, branchEntries }: CompactEvent, { sessionManager }: Context): History {
  const projection = sessionManager.buildSessionProjection?.();
  if (projection) {
    return projection.entries
      .flatMap(({ sourceEntry, messages }) => messages.map((message) => ({ message, entryId: sourceEntry.id })))
      .filter(({ message }) => message.role !== "system");
  }
  const { previousSummary: summary, messagesToSummarize, turnPrefixMessages, recentMessages = [] } = preparation;
  const earlier = summary ? [{ role: "compactionSummary", summary, timestamp: 0 }] : [];
  const ids = new Map(branchEntries.map(({ message, id }) => [message, id]));
  const messages = [...earlier, ...messagesToSummarize, ...turnPrefixMessages, ...recentMessages];
  return messages.map((message) => ({ message, entryId: ids.get(message) }));
}

async function handOver(bridge: Bridge, request: Request<Message>, history: History) {
  const cut = await bridge.handover(request);
  const firstKeptEntryId = cut?.firstKeptIndex && history[cut.firstKeptIndex]?.entryId;
  if (!firstKeptEntryId) return undefined;
  return { compaction: { summary: cut.summary, firstKeptEntryId, tokensBefore: cut.tokensBefore } };
}
