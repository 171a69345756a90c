/** The server refused a call. `code` is one of `ErrorCode`. */
export class TurnfoldError extends Error {
  override readonly name = "TurnfoldError";
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

export type UnavailableReason = "not-found" | "incompatible" | "crashed" | "gave-up" | "closed";

/** There is no server to answer. */
export class ServerUnavailableError extends Error {
  override readonly name = "ServerUnavailableError";
  readonly reason: UnavailableReason;

  constructor(reason: UnavailableReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
