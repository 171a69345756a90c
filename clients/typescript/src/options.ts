import type {
  InitializationOptions,
  PriceAttachmentParams,
  StoreAttachmentParams,
  SummarizeParams,
} from "./protocol.js";

/** Null, undefined or an exception is a failure. `signal` fires when the server no longer wants the answer. */
export type HostCallback<Request, Answer> = (
  request: Request,
  context: { signal: AbortSignal },
) => Answer | null | undefined | PromiseLike<Answer | null | undefined>;

export interface TurnfoldOptions extends Omit<InitializationOptions, "host"> {
  /** The program and all its arguments. Default: `TURNFOLD_COMMAND`, else a packed server, else the one on `PATH`. */
  command?: readonly string[];
  /** Added to the server's environment. */
  env?: Record<string, string>;
  /** The server exits when this process dies. Default: ours. Give null if it cannot see ours, as in a container. */
  processId?: number | null;
  /** How many times in three minutes a server that failed is started again. Default: 4. */
  maxRestarts?: number;
  /** The wait for a new server's first answer. Default: 30,000. */
  startTimeoutMs?: number;
  /** A server that neither answers nor works for this long is replaced. Null never does so. Default: 3,000. */
  frozenAfterMs?: number | null;
  /** Asks a model for a summary, and gives its text. */
  summarize?: HostCallback<SummarizeParams, string>;
  /** Stores a file durably, and gives its link. */
  storeAttachment?: HostCallback<StoreAttachmentParams, string>;
  /** Gives a file's cost in tokens. */
  priceAttachment?: HostCallback<PriceAttachmentParams, number>;
  /** Gets the server's log messages and its stderr. Default: they are dropped. */
  onLog?: (text: string) => void;
}

/** An LSP work-done progress value, about the summaries that a call is waiting for. */
export interface Progress {
  kind: "begin" | "report" | "end";
  title?: string;
  message?: string;
  percentage?: number;
}

export interface CallOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
}
