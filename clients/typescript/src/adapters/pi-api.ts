/** The part of pi's extension API that the adapter uses, and where Oh My Pi's differs. */

export interface Message {
  role: string;
  timestamp: number;
  model?: string;
  errorMessage?: string;
  usage?: { input: number; output: number; cacheRead: number; cacheWrite: number; totalTokens: number };
}

export interface Entry {
  id: string;
  type: string;
  message?: Message;
}

export interface Context {
  model: { id: string; contextWindow: number; maxTokens: number } | undefined;
  cwd: string;
  hasUI: boolean;
  ui: { notify(message: string, type: "warning"): void };
  signal?: AbortSignal;
  getSystemPrompt(): string | string[];
  sessionManager: {
    getSessionId(): string;
    getHeader(): { parentSession?: string } | null;
    /** Not in Oh My Pi. */
    buildSessionProjection?(): { entries: { sourceEntry: Entry; messages: Message[] }[] };
  };
}

export interface CompactEvent {
  /** Oh My Pi gives it in an earlier event. */
  reason?: string;
  customInstructions?: string;
  branchEntries: Entry[];
  signal: AbortSignal;
  preparation: {
    messagesToSummarize: Message[];
    turnPrefixMessages: Message[];
    previousSummary?: string;
    /** Only in Oh My Pi. */
    recentMessages?: Message[];
  };
}

export interface CompactAnswer {
  cancel?: boolean;
  compaction?: { summary: string; firstKeptEntryId: string; tokensBefore: number };
}

/** Only in Oh My Pi. */
export interface CompactionEnd {
  action: string;
  aborted: boolean;
  skipped?: boolean;
  errorMessage?: string;
}

export interface ToolCall {
  toolName: string;
  input: object;
}

export interface Blocked {
  block: true;
  reason: string;
}

export interface Tool {
  name: string;
  label: string;
  description: string;
  parameters: object;
  promptGuidelines?: string[];
  prepareArguments?: (given: unknown) => Record<string, unknown>;
  /** Oh My Pi's way to pass on arguments that break the schema. */
  lenientArgValidation: true;
  /** For Oh My Pi, which would hide the tool until it is searched for, and ask the user before each call. */
  loadMode: "essential";
  approval: "read";
  execute(
    toolCallId: string,
    params: Record<string, unknown>,
    signal: AbortSignal | undefined,
    onUpdate: unknown,
    context: Context,
  ): Promise<{ content: { type: "text"; text: string }[]; details: object }>;
}

type Handler<Event, Answer = void> = (event: Event, context: Context) => Answer | Promise<Answer>;

export interface Api {
  on(name: "session_start" | "session_shutdown", on: Handler<unknown>): void;
  on(name: "auto_compaction_end", on: Handler<CompactionEnd>): void;
  on(name: "tool_call", on: Handler<ToolCall, Blocked | undefined>): void;
  on(
    name: "before_agent_start",
    on: Handler<{ systemPrompt: string | string[] }, { systemPrompt: string[] } | undefined>,
  ): void;
  on(name: "message_end", on: Handler<{ message: Message }>): void;
  on(name: "auto_compaction_start", on: Handler<{ reason: string }>): void;
  on(name: "context", on: Handler<{ messages: Message[] }, { messages: Message[] } | undefined>): void;
  on(name: "session_before_compact", on: Handler<CompactEvent, CompactAnswer | undefined>): void;
  registerTool(tool: Tool): void;
  registerFlag(name: string, options: { description: string; type: "boolean" }): void;
  getFlag(name: string): unknown;
  getActiveTools(): string[];
  getAllTools(): { name: string; description: string; parameters?: object }[];
}
