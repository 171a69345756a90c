/** A plugin for OpenCode. Its options are those of its entry in `opencode.json`. */
import { type AdapterOptions, Bridge, type Reply, type Request, roughTokens, type ToolDefinition } from "./bridge.js";
import type { Failure, Hooks, Input, Limit, Message, ModelRef, Tool } from "./opencode-api.js";

// OpenCode's own figures: its longest reply, and what it keeps free of a model's input limit.
const MAX_OUTPUT_TOKENS = 32_000;
const INPUT_RESERVE_TOKENS = 20_000;
/** OpenCode compacts when a request and its reply reach the room. Views stay this share of the window short of that. */
const HEADROOM = 0.05;
/** A message here is a whole step, so the kernel's usual five would leave a small window nothing to compress. */
const KERNEL_DEFAULTS = { protectRecentMessages: 3 };
const KEEP_HANDLES = "Keep word for word any handle (h and 15 digits) of something that is still needed.";

interface Session {
  systemTokens: number;
  isCompacting: boolean;
  /** When OpenCode compacts after an overflow, no message keeps the error. */
  overflow?: Reply;
}

async function server({ client }: Input, options: AdapterOptions = {}): Promise<Hooks> {
  const kernel = options.kernel && { ...KERNEL_DEFAULTS, ...(options.kernel === true ? {} : options.kernel) };
  const bridge = new Bridge("opencode", { ...options, kernel }, (message) => {
    void Promise.allSettled([
      client.tui.showToast({ body: { message, variant: "warning" } }),
      client.app.log({ body: { service: "turnfold", level: "warn", message } }),
    ]);
  });
  const { tools = [], systemPrompt } = (await bridge.toolset()) ?? {};
  const toolTokens = new Map<string, number>();
  const sessions = new Map<string, Session>();
  const limits = new Map<string, Limit | undefined>();

  function sessionOf(id: string): Session {
    const session = sessions.get(id) ?? { systemTokens: 0, isCompacting: false };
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

  async function prune(messages: Message[]): Promise<Message[] | undefined> {
    const user = newest(messages.filter(({ info }) => info.model));
    if (!user?.model) return undefined;
    const session = sessionOf(user.sessionID);
    const request: Request<Message> = {
      sessionKey: keyOf(user.sessionID),
      messages,
      model: user.model.modelID,
      ...windowOf(await limitOf(user.model)),
    };
    if (session.isCompacting) return bridge.forSummariser({ ...request, lastReply: session.overflow });
    const reply = session.overflow ?? lastReply(messages, user.model);
    session.overflow = undefined;
    const overheadTokens = [...toolTokens.values()].reduce((sum, tokens) => sum + tokens, session.systemTokens);
    return (await bridge.view({ ...request, overheadTokens, lastReply: reply }))?.messages;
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
      if (systemPrompt && !session.isCompacting) system.push(`${system.pop() ?? ""}\n\n${systemPrompt}`);
      // The request for a session's title comes this way too, with a short prompt.
      session.systemTokens = Math.max(session.systemTokens, roughTokens(system));
      session.isCompacting = false;
    },

    async "experimental.chat.messages.transform"(_, { messages }) {
      const view = await prune(messages);
      if (view) messages.splice(0, messages.length, ...view); // OpenCode ignores a new array
    },

    async "experimental.session.compacting"({ sessionID }, { context }) {
      sessionOf(sessionID).isCompacting = true;
      context.push(KEEP_HANDLES);
    },

    async event({ event }) {
      const { sessionID, error, info } = event.properties as {
        sessionID?: string;
        error?: Failure;
        info?: { id: string };
      };
      if (event.type === "session.error" && sessionID && error?.name === "ContextOverflowError") {
        sessionOf(sessionID).overflow = { at: Date.now(), refusal: refusalOf(error) };
      } else if (event.type === "session.idle" && sessionID) {
        sessionOf(sessionID).isCompacting = false; // it may have been interrupted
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

function refusalOf({ data }: Failure) {
  return { message: [data?.message, data?.responseBody].filter(Boolean).join("\n") };
}

function toolOf({ name, description, schema }: ToolDefinition, bridge: Bridge): Tool {
  return {
    description,
    args: schema.properties,
    execute: (args, { sessionID, callID, abort }) =>
      bridge.runTool({ sessionKey: keyOf(sessionID), name, arguments: args, toolCallId: callID }, abort),
  };
}
