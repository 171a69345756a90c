/** The part of OpenCode's plugin API that the adapter uses. */

export interface ModelRef {
  providerID: string;
  modelID: string;
}

export interface Failure {
  name: string;
  data?: { message?: unknown; responseBody?: unknown };
}

export interface Message {
  info: {
    id: string;
    role: string;
    sessionID: string;
    time: { created: number; completed?: number };
    /** On a user's message. */
    model?: ModelRef;
    /** On the model's. */
    modelID?: string;
    parentID?: string;
    finish?: string;
    /** True on a compaction's answer. A user's message has an object here. */
    summary?: unknown;
    error?: Failure;
    tokens?: { input: number; cache: { read: number; write: number } };
  };
  parts: { type: string; text?: string; synthetic?: boolean; auto?: boolean }[];
}

export interface Limit {
  context: number;
  input?: number;
  output: number;
}

export interface Input {
  directory?: string;
  client: {
    config: {
      providers(): Promise<{ data?: { providers: { id: string; models: Record<string, { limit: Limit }> }[] } }>;
    };
    session: { messages(options: { path: { id: string } }): Promise<{ data?: Message[] }> };
    tui: { showToast(options: { body: { message: string; variant: "warning" } }): Promise<unknown> };
    app: { log(options: { body: { service: string; level: "warn"; message: string } }): Promise<unknown> };
  };
}

export interface Tool {
  description: string;
  /** Plain JSON Schemas, which OpenCode takes in place of zod's and leaves unchecked. */
  args: object;
  execute(args: unknown, context: { sessionID: string; callID?: string; abort: AbortSignal }): Promise<string>;
}

/** What OpenCode's summariser is asked. It reads this after it has had the messages transformed. */
export interface SummaryPrompt {
  context: string[];
  prompt?: string;
}

export interface Hooks {
  tool: Record<string, Tool>;
  "tool.definition"(input: { toolID: string }, output: { description: string; jsonSchema?: unknown }): Promise<void>;
  "experimental.chat.system.transform"(input: { sessionID?: string }, output: { system: string[] }): Promise<void>;
  "experimental.chat.messages.transform"(input: object, output: { messages: Message[] }): Promise<void>;
  "experimental.session.compacting"(input: { sessionID: string }, output: SummaryPrompt): Promise<void>;
  "experimental.text.complete"(input: { sessionID: string }, output: { text: string }): Promise<void>;
  event(input: { event: { type: string; properties: object } }): Promise<void>;
  dispose(): Promise<void>;
}
