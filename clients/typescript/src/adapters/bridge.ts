import { Turnfold, type View } from "../client.js";
import { ServerUnavailableError, TurnfoldError } from "../errors.js";
import type { TurnfoldOptions } from "../options.js";
import type { CallToolResult, HandoverResult, KernelSettings, ProcessParams, Refusal } from "../protocol.js";
import { telemetry, type Unpruned } from "../telemetry.js";

const TIMEOUT_MS = 120_000;
const BYTES_A_TOKEN = 4;
const WORTH_TELLING = ["unknown-field", "does-not-fit"];

/** The params that an adapter works out for each call. */
type PerCall =
  | "sessionKey"
  | "format"
  | "messages"
  | "base"
  | "providerReportedTokens"
  | "reportedFor"
  | "overflowError"
  | "force"
  | "cacheExpired"
  | "ephemeral"
  | "forkOf"
  | "returnSnapshot"
  | "workDoneToken";

/** Any other field is a param of `compact/process`, and wins over what the adapter learns from its host. */
export interface AdapterOptions extends Partial<Omit<ProcessParams, PerCall>> {
  /** Lets the model compress its own context, with the `compress` and `context_status` tools. Default: false. */
  kernel?: boolean | KernelSettings;
  /** Lose no assistant text or user prose. Default: true for a host that has a compaction of its own to fall back on. */
  bypassSummaries?: boolean | null;
  /** How long the provider's prompt cache lasts when idle. A longer pause may bring pruning forward. */
  cacheMinutes?: number;
  /** A client to share, or the options for a new one. */
  client?: Turnfold | TurnfoldOptions;
  /** After this long, the agent goes on without an answer. Default: 120,000. */
  timeoutMs?: number;
  /** Gets each problem once. Default: the host's way of warning its user. */
  onWarning?: (message: string) => void;
  /** Gets each view that the model is about to be sent. */
  onView?: (view: View<unknown>) => void;
  /** Gets each request for which there was no view. */
  onUnpruned?: (request: Unpruned) => void;
}

type Failure = Pick<Unpruned, "reason" | "message">;

/** How the provider answered a request. */
export interface Reply {
  /** In milliseconds since the epoch. */
  at: number;
  promptTokens?: number;
  refusal?: Refusal;
}

/** What an adapter knows about the request that its host is about to make. */
export interface Request<Message>
  extends Pick<ProcessParams, "sessionKey" | "model" | "forkOf" | "system" | "tools" | "hostName" | "project"> {
  messages: readonly Message[];
  contextLimit: number | undefined;
  reserveTokens?: number;
  /** For a host that does not show its `system` and `tools` in time. */
  overheadTokens?: number;
  lastReply?: Reply;
  signal?: AbortSignal;
}

export interface ToolDefinition {
  name: string;
  description: string;
  schema: { properties: Record<string, object>; required?: string[] } & Record<string, unknown>;
}

export interface Toolset {
  tools: ToolDefinition[];
  systemPrompt: string;
}

/** What the adapters share. No call throws: when one fails the user is told, once, and it gives undefined. */
export class Bridge {
  readonly #format: string;
  readonly #client: Turnfold;
  readonly #ownsClient: boolean;
  readonly #kernel: KernelSettings | undefined;
  readonly #settings: Partial<ProcessParams>;
  readonly #cacheMinutes: number;
  readonly #timeoutMs: number;
  readonly #onWarning: (message: string) => void;
  readonly #onView: AdapterOptions["onView"];
  readonly #onUnpruned: AdapterOptions["onUnpruned"];
  readonly #told = new Set<unknown>();
  /** By session. With no revision, the host sent its own messages. */
  readonly #lastServed = new Map<string, { at: number; revision?: string }>();
  #toolset: Toolset | undefined;

  constructor(format: string, options: AdapterOptions, warn: (message: string) => void) {
    const { client, kernel, cacheMinutes, timeoutMs = TIMEOUT_MS, onWarning = warn, onView, ...rest } = options;
    const { onUnpruned, ...settings } = rest;
    this.#onUnpruned = onUnpruned;
    this.#format = format;
    // Not `instanceof`: a host's loader may give the adapter its own copy of the class.
    this.#client = client && "process" in client ? client : new Turnfold(client);
    this.#ownsClient = this.#client !== client;
    this.#kernel = kernel === true ? {} : kernel || undefined;
    this.#settings = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined));
    this.#cacheMinutes = cacheMinutes ?? Number.POSITIVE_INFINITY;
    this.#timeoutMs = timeoutMs;
    this.#onWarning = onWarning;
    this.#onView = onView;
  }

  async toolset(): Promise<Toolset | undefined> {
    this.#toolset ??= await this.#attempt(undefined, async (signal) => {
      const names = this.#kernel ? undefined : (["recall", "search_context"] as const);
      const params = { format: "pi", names: names && [...names], texts: this.#kernel?.texts };
      const { tools, systemPrompt } = await this.#client.tools(params, { signal });
      const plain = tools.map(({ name, description, parameters }) => ({ name, description, schema: parameters }));
      return { tools: plain as ToolDefinition[], systemPrompt };
    });
    return this.#toolset;
  }

  /** The tool's text. A failure is thrown, which is how every host takes a tool's error. */
  async runTool(
    call: { sessionKey: string; name: string; arguments: unknown; toolCallId?: string },
    signal?: AbortSignal,
  ): Promise<string> {
    const result: CallToolResult | undefined = await this.#attempt(signal, (signal) =>
      this.#client.callTool(call, { signal }),
    );
    signal?.throwIfAborted();
    if (!result) throw new Error(`${call.name} is not available now. Go on without it.`);
    if (result.isError) throw new Error(result.text);
    return result.text;
  }

  /** The view for the model's next request, or after a failure the last one, extended. With none, the host sends its history. */
  async view<Message>(request: Request<Message>): Promise<View<Message> | undefined> {
    let failure: Failure | undefined;
    const ask = (signal: AbortSignal) => {
      const cacheExpired = this.#idleMinutes(request) > this.#cacheMinutes || undefined;
      const params = { ...this.#params(request), ...this.#feedback(request), cacheExpired };
      // A model that was never given `compress` must not be nudged to call it.
      return this.#kernel && this.#toolset
        ? this.#client.processTurn({ ...params, kernel: this.#kernel }, { signal })
        : this.#client.process(params, { signal });
    };
    const view = await this.#attempt(request.signal, ask, (failed) => {
      failure = failed;
    });
    this.#lastServed.set(request.sessionKey, { at: Date.now(), revision: view?.revision });
    if (!view) return failure && this.#goOn(request, failure);
    for (const { code, message } of view.warnings) {
      if (WORTH_TELLING.includes(code)) this.warnOnce(code, `Turnfold: ${message}`);
    }
    this.#onView?.(view);
    return view;
  }

  /** Messages that the host's own summariser is about to read, made to fit. The record stays as it is. */
  async forSummariser<Message>(request: Request<Message>): Promise<Message[] | undefined> {
    const view = await this.#attempt(request.signal, (signal) => {
      const side = { ephemeral: true, bypassSummaries: false, summariesAllowed: false };
      const overflowError = request.lastReply?.refusal;
      return this.#client.process({ ...this.#params(request), ...side, overflowError }, { signal });
    });
    return view?.messages;
  }

  /** Whether the host's own compactor should take over. With `force`, pruning must reach its target, not just fit. */
  async needsNativeCompaction(request: Request<unknown>, { force }: { force: boolean }): Promise<boolean> {
    const preview = await this.#attempt(request.signal, (signal) =>
      this.#client.plan({ ...this.#params(request), force }, { signal }),
    );
    return preview?.needsNativeCompaction ?? true;
  }

  handover(
    request: Request<unknown>,
    cut: Pick<ProcessParams, "recentToolTokens"> = {},
  ): Promise<HandoverResult | undefined> {
    return this.#attempt(request.signal, (signal) =>
      this.#client.handover({ ...this.#params(request), ...cut }, { signal }),
    );
  }

  async delete(sessionKey: string): Promise<void> {
    this.#lastServed.delete(sessionKey);
    await this.#attempt(undefined, (signal) => this.#client.delete({ sessionKey }, { signal }));
  }

  warnOnce(kind: unknown, message: string): void {
    if (this.#told.has(kind)) return;
    this.#told.add(kind);
    this.#onWarning(message);
  }

  async close(): Promise<void> {
    if (this.#ownsClient) await this.#client.close();
  }

  #goOn<Message>({ sessionKey, messages }: Request<Message>, failure: Failure): View<Message> | undefined {
    let last: View<Message> | undefined;
    try {
      last = this.#client.lastView({ sessionKey, format: this.#format, messages });
    } catch {
      // The messages are no JSON, which is the failure that has been told.
    }
    const unpruned: Unpruned = { sessionKey, ...failure, sent: last ? "last-view" : "history" };
    telemetry.current?.unpruned(unpruned);
    this.#onUnpruned?.(unpruned);
    return last;
  }

  #params<Message>({ lastReply: _, signal: __, ...request }: Request<Message>) {
    const contextLimit = this.#settings.contextLimit ?? request.contextLimit;
    if (!contextLimit) throw new Error(`The window of ${request.model} is not known. Set \`contextLimit\`.`);
    // Catalogues often give a model's whole window as its longest reply.
    const reserveTokens = Math.min(request.reserveTokens ?? 0, Math.floor(contextLimit / 2));
    const known = { ...request, format: this.#format, contextLimit, reserveTokens, bypassSummaries: true };
    return { ...known, ...this.#settings, messages: request.messages };
  }

  /** A resumed session has been idle since its last reply. */
  #idleMinutes({ sessionKey, lastReply }: Request<unknown>): number {
    const since = this.#lastServed.get(sessionKey)?.at ?? lastReply?.at;
    return since ? (Date.now() - since) / 60_000 : 0;
  }

  /** A reply is passed on only for the view that it answers. Before our first, the server judges that. */
  #feedback({ sessionKey, lastReply }: Request<unknown>): Partial<Omit<ProcessParams, "messages">> {
    const served = this.#lastServed.get(sessionKey);
    if (!lastReply || (served && !(served.revision && lastReply.at >= served.at))) return {};
    return {
      providerReportedTokens: Math.round(lastReply.promptTokens || 0),
      reportedFor: served?.revision,
      overflowError: lastReply.refusal,
    };
  }

  async #attempt<T>(
    signal: AbortSignal | undefined,
    call: (signal: AbortSignal) => Promise<T>,
    onFailure?: (failure: Failure) => void,
  ): Promise<T | undefined> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new Error(`No answer in ${this.#timeoutMs} ms.`)), this.#timeoutMs);
    try {
      return await call(signal ? AbortSignal.any([signal, late.signal]) : late.signal);
    } catch (error) {
      if (!signal?.aborted) {
        const cause = error instanceof Error ? error.message : String(error);
        const kind =
          error instanceof ServerUnavailableError ? error.name : error instanceof TurnfoldError ? error.code : cause;
        this.warnOnce(kind, `Turnfold is not pruning this conversation. ${cause}`);
        const reason = error instanceof ServerUnavailableError ? "unavailable" : "error";
        onFailure?.({ reason: late.signal.aborted ? "timeout" : reason, message: cause });
      }
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A first guess, which the provider's usage corrects. */
export function roughTokens(value: unknown): number {
  return Math.ceil(Buffer.byteLength(JSON.stringify(value) ?? "") / BYTES_A_TOKEN);
}
