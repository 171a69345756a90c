/** A plugin for OpenCode. The options of its entry in `opencode.json` win over the user's config file. */
import type { Refusal } from "../protocol.js";
import { type AdapterOptions, Bridge, type Reply, type Request, roughTokens, type ToolDefinition } from "./bridge.js";
import type { Failure, Hooks, Input, Limit, Message, ModelRef, SummaryPrompt, Tool } from "./opencode-api.js";
import { lastSummary, withHandoversFromUser } from "./opencode-summaries.js";
import { withUserSettings } from "./user-settings.js";

// OpenCode's own figures: its longest reply, and what it keeps free of a model's input limit.
const MAX_OUTPUT_TOKENS = 32_000;
const INPUT_RESERVE_TOKENS = 20_000;
/** OpenCode compacts when a request and its reply reach the room. Views stay this share of the window short of that. */
const HEADROOM = 0.05;
/** A message here is a whole step, so the kernel's usual five would leave a small window nothing to compress. */
const KERNEL_DEFAULTS = { protectRecentMessages: 3 };
/** A handover keeps all prose. Past this share of the window, only a model can make that short enough. */
const MOST_HANDOVER_SHARE = 0.25;
const HOST = "opencode";
const OVERFLOW = "ContextOverflowError";
const KEEP_HANDLES = "Keep word for word any handle (h and 15 digits) of something that is still needed.";
/** A plugin cannot stop the summariser's request. It can make it tiny, and replace the answer. */
const NO_SUMMARY_NEEDED = "The summary is already written. Reply with the single word OK.";

interface Session {
  systemTokens: number;
  /** Pruning could not make the last view fit. */
  isTooLarge?: boolean;
  /** The size of the last view, if it was below the trigger. */
  smallView?: number;
  /** From the start of a compaction to its request. */
  compaction?: SummaryPrompt;
  /** The text that will replace the summariser's answer. */
  handover?: string;
  /** When OpenCode compacts after an overflow, no message keeps the error. */
  overflow?: Reply;
}

async function server({ client, directory }: Input, given: AdapterOptions = {}): Promise<Hooks> {
  function warn(message: string): void {
    void Promise.allSettled([
      client.tui.showToast({ body: { message, variant: "warning" } }),
      client.app.log({ body: { service: "turnfold", level: "warn", message } }),
    ]);
  }

  const options = await withUserSettings(HOST, given, warn);
  const kernel = options.kernel && { ...KERNEL_DEFAULTS, ...(options.kernel === true ? {} : options.kernel) };
  const bridge = new Bridge("opencode", { ...options, kernel }, warn);
  const { tools = [], systemPrompt } = (await bridge.toolset()) ?? {};
  const toolTokens = new Map<string, number>();
  const sessions = new Map<string, Session>();
  const limits = new Map<string, Limit | undefined>();

  function sessionOf(id: string): Session {
    const session = sessions.get(id) ?? { systemTokens: 0 };
    sessions.set(id, session);
    return session;
  }

  async function limitOf({ providerID, modelID }: ModelRef): Promise<Limit | undefined> {
    const name = `${providerID}/${modelID}`;
    if (!limits.get(name)) {
      const answer = await client.config.providers().catch(() => undefined);
      limits.set(name, answer?.data?.providers.find(({ id }) => id === providerID)?.models[modelID]?.limit);
    }
    return limits.get(name);
  }

  async function requestOf(sessionId: string, model: ModelRef, messages: Message[]): Promise<Request<Message>> {
    const origin = { sessionKey: keyOf(sessionId), hostName: HOST, project: directory };
    return { ...origin, messages, model: model.modelID, ...windowOf(await limitOf(model)) };
  }

  /** OpenCode shows its system prompt and tools only after the messages, so their size is that of the last request. */
  function overheadOf({ systemTokens }: Session): number {
    return [...toolTokens.values()].reduce((sum, tokens) => sum + tokens, systemTokens);
  }

  async function prune(sessionId: string, stored: Message[]): Promise<Message[]> {
    const session = sessionOf(sessionId);
    const messages = withHandoversFromUser(stored);
    const model = newest(stored.filter(({ info }) => info.model))?.model;
    if (!model) return messages;
    const reply = session.overflow ?? lastReply(stored, model);
    session.overflow = undefined;
    const request = await requestOf(sessionId, model, messages);
    const view = await bridge.view({ ...request, overheadTokens: overheadOf(session), lastReply: reply });
    session.isTooLarge = view?.fits === false;
    session.smallView = view?.fits && view.tokens.after < view.tokens.trigger ? view.tokens.after : undefined;
    return view?.messages ?? messages;
  }

  /** `older` is what OpenCode will cut, less any earlier summary. Gives what its summariser should read. */
  async function compact(sessionId: string, older: Message[], asked: SummaryPrompt): Promise<Message[]> {
    const session = sessionOf(sessionId);
    const stored = (await client.session.messages({ path: { id: sessionId } }).catch(() => undefined))?.data ?? [];
    const question = stored.findLast(({ parts }) => parts.some(({ type }) => type === "compaction"));
    if (!question?.info.model) return older;
    const request = await requestOf(sessionId, question.info.model, older);
    if (session.smallView && !session.overflow && question.parts.some(({ auto }) => auto)) {
      bridge.warnOnce(
        "host-compacted",
        `OpenCode compacted although Turnfold's view was only ${session.smallView} tokens. Lower \`compaction.reserved\` ` +
          "in opencode.json, or set `max_request_tokens` below that size in Turnfold's config file.",
      );
    }

    const messages = [lastSummary(stored) ?? [], older, question].flat();
    // OpenCode has chosen the cut already, so the summary must stand for everything before the question.
    const cut = session.isTooLarge
      ? undefined
      : await bridge.handover({ ...request, messages }, { recentToolTokens: 0 });
    const mostTokens = MOST_HANDOVER_SHARE * (options.contextLimit ?? request.contextLimit ?? 0);
    if (cut?.summary && cut.firstKeptIndex === messages.length - 1 && roughTokens(cut.summary) <= mostTokens) {
      session.handover = cut.summary;
      asked.prompt = NO_SUMMARY_NEEDED;
      return [];
    }
    return (await bridge.forSummariser({ ...request, lastReply: session.overflow })) ?? older;
  }

  return {
    tool: Object.fromEntries(tools.map((definition) => [definition.name, toolOf(definition, bridge)])),

    async "tool.definition"({ toolID }, output) {
      // From `args` alone, OpenCode would make every argument required.
      output.jsonSchema = tools.find(({ name }) => name === toolID)?.schema ?? output.jsonSchema;
      toolTokens.set(toolID, roughTokens([output.description, output.jsonSchema]));
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessionID) return;
      const session = sessionOf(sessionID);
      // Appended to the last, since some chat templates take only one system message.
      if (systemPrompt && !session.compaction) system.push(`${system.pop() ?? ""}\n\n${systemPrompt}`);
      // The request for a session's title comes this way too, with a short prompt.
      session.systemTokens = Math.max(session.systemTokens, roughTokens(system));
      session.compaction = undefined;
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const sessionId = messages[0]?.info.sessionID;
      if (!sessionId) return;
      const session = sessionOf(sessionId);
      session.handover = undefined;
      const { compaction } = session;
      const view = await (compaction ? compact(sessionId, messages, compaction) : prune(sessionId, messages));
      messages.splice(0, messages.length, ...view); // OpenCode ignores a new array
    },

    async "experimental.session.compacting"({ sessionID }, asked) {
      sessionOf(sessionID).compaction = asked;
      asked.context.push(KEEP_HANDLES);
    },

    async "experimental.text.complete"({ sessionID }, output) {
      output.text = sessions.get(sessionID)?.handover ?? output.text;
    },

    async event({ event }) {
      const { sessionID, error, info } = event.properties as {
        sessionID?: string;
        error?: Failure;
        info?: { id: string };
      };
      if (event.type === "session.error" && sessionID && error?.name === OVERFLOW) {
        sessionOf(sessionID).overflow = { at: Date.now(), refusal: refusalOf(error) };
      } else if (event.type === "session.idle" && sessionID) {
        sessionOf(sessionID).compaction = undefined; // it may have been interrupted
      } else if (event.type === "session.deleted" && info) {
        sessions.delete(info.id);
        await bridge.delete(keyOf(info.id));
      }
    },

    dispose: () => bridge.close(),
  };
}

export default { id: "turnfold", server };

function keyOf(sessionId: string): string {
  return `opencode:${sessionId}`;
}

/** After a compaction, the summary comes ahead of older messages that were kept. */
function newest(messages: Message[]): Message["info"] | undefined {
  return messages.toSorted((a, b) => a.info.time.created - b.info.time.created).at(-1)?.info;
}

function windowOf(limit: Limit | undefined): Pick<Request<Message>, "contextLimit" | "reserveTokens"> {
  if (!limit) return { contextLimit: undefined };
  const output = Math.min(limit.output || MAX_OUTPUT_TOKENS, MAX_OUTPUT_TOKENS);
  const contextLimit = limit.input || limit.context;
  const reserve = limit.input ? Math.min(output, INPUT_RESERVE_TOKENS) : output;
  return { contextLimit, reserveTokens: reserve + Math.ceil(contextLimit * HEADROOM) };
}

function lastReply(messages: Message[], { modelID }: ModelRef): Reply | undefined {
  const reply = newest(messages.filter(({ info }) => info.role === "assistant"));
  if (!reply || reply.summary || reply.modelID !== modelID) return undefined;
  const { time, tokens, error } = reply;
  return {
    at: time.completed ?? time.created,
    promptTokens: tokens && tokens.input + tokens.cache.read + tokens.cache.write,
    refusal: error && refusalOf(error),
  };
}

function refusalOf({ name, data }: Failure): Refusal {
  return { message: [data?.message, data?.responseBody].filter(Boolean).join("\n"), isOverflow: name === OVERFLOW };
}

function toolOf({ name, description, schema }: ToolDefinition, bridge: Bridge): Tool {
  return {
    description,
    args: schema.properties,
    execute: (args, { sessionID, callID, abort }) =>
      bridge.runTool({ sessionKey: keyOf(sessionID), name, arguments: args, toolCallId: callID }, abort),
  };
}
