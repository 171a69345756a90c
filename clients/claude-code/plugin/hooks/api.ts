/** The part of Claude Code's hooks API that the plugin uses. */

/** One entry of the transcript, as a compaction takes and gives it. */
export interface Row {
  role: "user" | "assistant";
  text: string;
  toolUses: { tool_use_id: string; tool: string; input: unknown }[];
  toolResults?: { tool_use_id: string; text: string; isError: boolean }[];
  /** A row that is given back with its handle stays whole. One without is built from the fields above. */
  handle?: string;
}

/** A block of the Messages API. The plugin reads no more than the type of the others. */
export type Block =
  | { type: "text"; text: string }
  | { type: "tool_use"; id: string; name: string; input: unknown }
  | { type: "tool_result"; tool_use_id: string; content?: string | Block[]; is_error?: boolean }
  | { type: "thinking" | "image" | "document" | "tool_reference" };

export interface Message<Content = Block> {
  role: Row["role"];
  content: Content[];
}

export interface Compaction {
  trigger: "manual" | "auto" | "plugin" | "precompute";
  /** Absent in the main conversation. */
  agentId?: string;
  instructions?: string;
  messages: Row[];
}

export type Pruned = { messages: Row[]; tokensBefore: number; tokensAfter: number };

export interface Breakdown {
  categories: { id?: string; tokens: number }[];
  model: string;
  totalTokens: number;
  rawMaxTokens: number;
  /** Absent when automatic compaction is off. */
  autoCompactThreshold?: number;
}

interface StateRef {
  plugin: string;
  key: string;
}

/** Claude Code reads a module's source for what it may do, so this must always be named `$`. */
export interface Host {
  agent: { list(): Promise<{ id: string; model?: string; contextWindowSize?: number }[]> };
  clock: { after(ms: number, callback: () => void): { cancel(): void } };
  env: {
    get(name: string): Promise<string | undefined>;
    set(name: string, value: string | undefined): Promise<unknown>;
  };
  process: {
    spawn(request: { argv: string[]; input: string }): AsyncIterable<{ stream: "stdout" | "stderr"; text: string }>;
  };
  session: {
    /** The row goes to the model as a reminder, with its next request. */
    append(args: { message: { type: "user"; content: Block[] }; agentId?: string }): Promise<unknown>;
    id(): Promise<string>;
    model(): Promise<string>;
    root(): Promise<string>;
    messages(args: { as: "api"; agentId?: string }): Promise<Message[] | { deny: string }>;
    usage(args: { breakdown: "summary" }): Promise<{ context: { tokens?: number; breakdown: Breakdown } }>;
  };
  state: {
    get(ref: StateRef): Promise<{ value?: unknown }>;
    set(ref: StateRef, value: string, options: { lasts: "transcript" }): Promise<unknown>;
  };
  tool: {
    register(tool: {
      name: string;
      description: string;
      inputSchema: object;
      isDeferred: false;
      isReadOnly: true;
      isConcurrencySafe: true;
    }): Promise<unknown>;
  };
  ui: { log(text: string): void };
}

type Hook<Event, Result> = (host: Host, event: Event, next: (event: Event) => Promise<Result>) => Promise<Result>;

/** The model's arguments are spread into the event. */
type ToolCall = { tool: string } & Record<string, unknown>;

export interface On {
  (name: "session.start", hook: Hook<unknown, unknown>): void;
  (name: "session.compact", hook: Hook<Compaction, Pruned | { skip: string }>): void;
  (name: "turn.start", hook: Hook<{ agentId?: string }, unknown>): void;
  (name: "prompt.compose", hook: Hook<unknown, { sections: { id: string; text: string; scope: "session" }[] }>): void;
  (name: "tool.offer", matcher: { tool: string }, hook: Hook<{ agentId?: string }, { isOffered: boolean }>): void;
  (name: "tool.call", matcher: { tool: string[] }, hook: Hook<ToolCall, { result: string } | { deny: string }>): void;
}
