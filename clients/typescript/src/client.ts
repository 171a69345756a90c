/// <reference lib="esnext.disposable" preserve="true" />
import { ServerUnavailableError, TurnfoldError } from "./errors.js";
import { Exchange, type Revision, type WireView } from "./exchange.js";
import type { CallOptions, TurnfoldOptions } from "./options.js";
import type * as wire from "./protocol.js";
import { ErrorCode } from "./protocol.js";
import { snapshot } from "./snapshot.js";
import { Supervisor } from "./supervisor.js";
import { telemetry } from "./telemetry.js";

const HELD_SESSIONS = 64;
/** These are about one moment, so they are cleared when a call is sent again to a restarted server. */
const SAID_ONCE = {
  usage: null,
  providerReportedTokens: 0,
  overflowError: null,
  force: false,
  cacheExpired: false,
  state: undefined,
};

type Method = keyof wire.ServerMethods;
type Params<M extends Method> = wire.ServerMethods[M]["params"];
type Result<M extends Method> = wire.ServerMethods[M]["result"];
type ViewMethod = "compact/process" | "kernel/processTurn";
type HistoryMethod = ViewMethod | "compact/plan" | "compact/handover";
type Signal = Pick<CallOptions, "signal">;

/** A method's params with the whole history in `messages`. The client works out `base` itself. */
export type WithHistory<P, Message> = Omit<P, "messages" | "base" | "workDoneToken"> & {
  messages: readonly Message[];
};

/** A method's result with the whole view. Where `origins` has an index, the message is the host's own object. */
export type WithView<R, Message> = Omit<R, keyof WireView> & { messages: Message[]; origins: (number | null)[] };

export type View<Message> = WithView<wire.ProcessResult, Message>;

export type Replay<Message> =
  | (WithView<wire.ReplayResult, Message> & { outcome: "replayed" })
  | (Omit<wire.ReplayResult, keyof WireView> & { outcome: "rejected" });

/** The last history processed under a key, and the call that would give its view again. */
interface Held {
  revision: Revision;
  sizes: Pick<wire.ProcessResult, "tokens" | "fits" | "needsNativeCompaction">;
  method: ViewMethod;
  params: Omit<wire.ProcessParams, "messages">;
}

/** A Turnfold server, started on first use. One client serves any number of conversations. */
export class Turnfold {
  /** As it was given. The AI SDK adapter has a default of its own, which this replaces. */
  readonly recovery: TurnfoldOptions["recovery"];
  readonly #supervisor: Supervisor;
  readonly #held = new Map<string, Held>();
  readonly #bypassing = new Set<string>();

  constructor(options: TurnfoldOptions = {}) {
    this.recovery = options.recovery;
    this.#supervisor = new Supervisor(options, (child) => {
      for (const sessionKey of this.#bypassing)
        child.notify("compact/configure", { sessionKey, bypassSummaries: true });
    });
  }

  /** Starts the server now, if it is not running, and says what it can do. */
  start({ signal }: Signal = {}): Promise<wire.Capabilities> {
    return this.#supervisor.use((child) => child.ready, signal);
  }

  /** Gives the view to send in place of a history. */
  process<Message>(params: WithHistory<wire.ProcessParams, Message>, options?: CallOptions): Promise<View<Message>> {
    return this.#view("compact/process", params, options);
  }

  /** As `process`, with a nudge to compress in the view when one is due. */
  processTurn<Message>(
    params: WithHistory<wire.TurnParams, Message>,
    options?: CallOptions,
  ): Promise<WithView<wire.TurnResult, Message>> {
    return this.#view("kernel/processTurn", params, options);
  }

  /**
   * For when `process` has failed: the last view, with the new messages after it but not in its `tokens`. It needs no
   * server. Undefined if nothing was pruned, or if what was pruned has changed since.
   */
  lastView<Message>({
    sessionKey,
    format,
    messages,
  }: Pick<WithHistory<wire.ProcessParams, Message>, "sessionKey" | "format" | "messages">): View<Message> | undefined {
    const held = this.#held.get(sessionKey);
    const extended = held && new Exchange(format, messages, held.revision).lastViewExtended();
    return extended && { ...held.sizes, ...extended, outcome: "replayed", revision: held.revision.name, warnings: [] };
  }

  /** Previews a view. Writes nothing and calls nobody. */
  async plan<Message>(
    params: WithHistory<wire.ProcessParams, Message>,
    options?: Signal,
  ): Promise<WithView<wire.PlanResult, Message>> {
    const { exchange, result } = await this.#exchange("compact/plan", params, options);
    return withView(result, exchange, exchange.revision("", result));
  }

  /** Applies a stored plan or a snapshot. Never plans. */
  async replay<Message>(params: WithHistory<wire.ReplayParams, Message>, options?: Signal): Promise<Replay<Message>> {
    const exchange = new Exchange(params.format, params.messages);
    const result = await this.#call("compact/replay", { ...withoutMessages(params), ...exchange.params }, options);
    if (result.outcome === "rejected") return { ...result, outcome: "rejected" };
    return { ...withView(result, exchange, exchange.revision("", result)), outcome: "replayed" };
  }

  /** Gives a summary and a place to cut, for a host that cuts its own history. */
  async handover<Message>(
    params: WithHistory<wire.ProcessParams, Message>,
    options?: CallOptions,
  ): Promise<wire.HandoverResult> {
    return (await this.#exchange("compact/handover", params, options)).result;
  }

  /** Sets `bypassSummaries` for calls under way and later ones. It outlasts a restart of the server. */
  configure({ sessionKey, bypassSummaries }: wire.ConfigureParams): Promise<void> {
    return this.#supervisor.use(async (child) => {
      this.#bypassing[bypassSummaries ? "add" : "delete"](sessionKey);
      child.notify("compact/configure", { sessionKey, bypassSummaries });
    });
  }

  /** Gives the original behind a handle. */
  recall(params: wire.RecallParams, options?: Signal): Promise<wire.RecallResult> {
    return this.#plainCall("archive/recall", params, options);
  }

  /** Finds text in what has left the view. */
  search(params: wire.SearchParams, options?: Signal): Promise<wire.SearchResult> {
    return this.#plainCall("archive/search", params, options);
  }

  /** Says where a conversation's tokens are. */
  status(params: wire.SessionParams, options?: Signal): Promise<wire.StatusResult> {
    return this.#plainCall("session/status", params, options);
  }

  /** Says what each plan did and why, and where an item that `query` finds is now. */
  explain(params: wire.ExplainParams, options?: Signal): Promise<wire.ExplainResult> {
    return this.#plainCall("session/explain", params, options);
  }

  /** Gives a page of the stored conversations. Give its `next` as `after` for more. */
  list(params: wire.ListParams = {}, options?: Signal): Promise<wire.ListResult> {
    return this.#plainCall("session/list", params, options);
  }

  /** Removes all that is stored for a conversation, and for its subagents, whose keys are `KEY/…`. */
  async delete(params: wire.SessionParams, options?: Signal): Promise<wire.DeleteResult> {
    const result = await this.#plainCall("session/delete", params, options);
    this.#forget((key) => `${key}/`.startsWith(`${params.sessionKey}/`));
    return result;
  }

  /** Removes all that is stored for every conversation whose key starts with a prefix. */
  async deletePrefix(params: wire.DeletePrefixParams, options?: Signal): Promise<wire.DeletePrefixResult> {
    const result = await this.#plainCall("session/deletePrefix", params, options);
    this.#forget((key) => key.startsWith(params.prefix));
    return result;
  }

  /** Gives the definitions of the model's tools, and their section of the system prompt. */
  tools(params: wire.ToolsParams, options?: Signal): Promise<wire.ToolsResult> {
    return this.#plainCall("kernel/tools", params, options);
  }

  /** Runs one of the model's tools. */
  callTool(params: wire.CallToolParams, options?: Signal): Promise<wire.CallToolResult> {
    return this.#onLastHistory("kernel/callTool", params, options);
  }

  /** Replaces ranges of the last history with the model's summaries. */
  applyCompression(params: wire.CompressParams, options?: Signal): Promise<wire.CompressResult> {
    return this.#onLastHistory("kernel/applyCompression", params, options);
  }

  /** Words a refused `compress` call to suit the streak of refusals. */
  rejectionFeedback(params: wire.FeedbackParams, options?: Signal): Promise<wire.FeedbackResult> {
    return this.#plainCall("kernel/rejectionFeedback", params, options);
  }

  /** Gives a block's originals. */
  decompress(params: wire.DecompressParams, options?: Signal): Promise<wire.RecallResult> {
    return this.#plainCall("kernel/decompress", params, options);
  }

  /** Stops the server for good. There is no need to before the host exits. */
  close(): Promise<void> {
    this.#held.clear();
    return this.#supervisor.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #view<M extends ViewMethod, Message>(
    method: M,
    params: WithHistory<wire.ProcessParams, Message>,
    options?: CallOptions,
  ): Promise<WithView<Result<M>, Message>> {
    const { exchange, result, sent } = await this.#exchange(method, params, options);
    const revision = exchange.revision(result.revision, result);
    if (!sent.ephemeral) {
      const { tokens, fits, needsNativeCompaction } = result;
      const sizes = { tokens: { ...tokens }, fits, needsNativeCompaction };
      this.#hold(sent.sessionKey, { revision, sizes, method, params: { ...sent, ...SAID_ONCE } });
    }
    return withView(result, exchange, revision);
  }

  async #exchange<M extends HistoryMethod, Message>(
    method: M,
    params: WithHistory<wire.ProcessParams, Message>,
    options?: CallOptions,
  ) {
    const exchange = new Exchange(params.format, params.messages, this.#held.get(params.sessionKey)?.revision);
    const sent = withoutMessages(params);
    const send = () => this.#call(method, { ...sent, ...exchange.params }, options);
    const result = await send().catch((error) => {
      if (!isHistoryNotHeld(error)) throw error;
      exchange.dropBase();
      return send();
    });
    return { exchange, result, sent };
  }

  /** These calls work on the last history processed, which a restarted server must be given again. */
  async #onLastHistory<M extends "kernel/callTool" | "kernel/applyCompression">(
    method: M,
    params: Params<M>,
    options?: Signal,
  ): Promise<Result<M>> {
    try {
      return await this.#plainCall(method, params, options);
    } catch (error) {
      const held = this.#held.get(params.sessionKey);
      if (!held || !isHistoryNotHeld(error)) throw error;
      // If another server gave that view, this history would pass for a rewind.
      if (params.revision != null && params.revision !== held.revision.name) throw error;
      await this.#call(held.method, { ...held.params, messages: [...held.revision.history] }, options);
      return this.#plainCall(method, params, options);
    }
  }

  async #plainCall<M extends Method>(method: M, params: Params<M>, options?: Signal): Promise<Result<M>> {
    return this.#call(method, snapshot(params) as Params<M>, { signal: options?.signal });
  }

  /** A call that a crash or a freeze cuts short is sent once more. Each commits whole or not at all. */
  #call<M extends Method>(method: M, params: Params<M>, options?: CallOptions): Promise<Result<M>> {
    const send = () =>
      this.#supervisor.use((child) => child.request<Result<M>>(method, params, options), options?.signal);
    const insist = () =>
      send().catch((error) => {
        if (error instanceof ServerUnavailableError && ["crashed", "frozen"].includes(error.reason)) return send();
        throw error;
      });
    return telemetry.current?.call(method, Object(params).sessionKey, insist) ?? insist();
  }

  #forget(isDeleted: (key: string) => boolean): void {
    for (const keyed of [this.#held, this.#bypassing]) {
      for (const key of keyed.keys()) if (isDeleted(key)) keyed.delete(key);
    }
  }

  #hold(sessionKey: string, held: Held): void {
    this.#held.delete(sessionKey);
    this.#held.set(sessionKey, held);
    const [oldest] = this.#held.keys();
    if (oldest !== undefined && this.#held.size > HELD_SESSIONS) this.#held.delete(oldest);
  }
}

function withoutMessages<P extends { messages: unknown }>(params: P): Omit<P, "messages"> {
  return snapshot({ ...params, messages: undefined, base: undefined }) as P;
}

function withView<R extends WireView, Message>(
  result: R,
  exchange: Exchange<Message>,
  revision: Revision,
): WithView<R, Message> {
  const { delta: _, ...rest } = result;
  return { ...rest, ...exchange.handBack(revision) } as WithView<R, Message>;
}

function isHistoryNotHeld(error: unknown): boolean {
  return error instanceof TurnfoldError && error.code === ErrorCode.HISTORY_NOT_HELD;
}
