/** Where the client and the adapters report what they do. `instrument` in otel.ts makes it more than nothing. */

/** A request to the model for which Turnfold gave no view. */
export interface Unpruned {
  sessionKey: string;
  reason: "unavailable" | "timeout" | "error";
  message: string;
  /** What went in the view's place: the last view with the new messages after it, or the whole history. */
  sent: "last-view" | "history";
}

export interface Telemetry {
  call<Result>(method: string, sessionKey: unknown, send: () => Promise<Result>): Promise<Result>;
  unpruned(request: Unpruned): void;
  serverFailed(reason: string): void;
}

export const telemetry: { current?: Telemetry } = {};
