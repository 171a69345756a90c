/** The server refused a call. `code` is one of `ErrorCode`. */
export class TurnfoldError extends Error {
  override readonly name = "TurnfoldError";
  readonly code: number;

  constructor(code: number, message: string) {
    super(message);
    this.code = code;
  }
}

/**
 * - `not-found`: the command could not be run. Each call looks again.
 * - `incompatible`: it speaks another protocol version, is not a Turnfold server, or did not answer in time.
 * - `crashed`: it exited. The message ends with the last of its stderr.
 * - `frozen`: it stopped answering, and was killed.
 * - `gave-up`: `maxRestarts` is used up. Calls fail at once until the oldest failure is three minutes old.
 * - `closed`: `close()` was called.
 */
export type UnavailableReason = "not-found" | "incompatible" | "crashed" | "frozen" | "gave-up" | "closed";

/** There is no server to answer. */
export class ServerUnavailableError extends Error {
  override readonly name = "ServerUnavailableError";
  readonly reason: UnavailableReason;

  constructor(reason: UnavailableReason, message: string, options?: ErrorOptions) {
    super(message, options);
    this.reason = reason;
  }
}
