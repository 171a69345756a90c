import { unlessAborted } from "./abort.js";
import { Child } from "./child.js";
import { serverCommand } from "./command.js";
import { ServerUnavailableError } from "./errors.js";
import type { TurnfoldOptions } from "./options.js";
import { telemetry } from "./telemetry.js";

const MAX_RESTARTS = 4;
const RESTART_WINDOW_MS = 3 * 60_000;

/** Starts a server when one is needed, and again after a crash or a freeze, but not without end. */
export class Supervisor {
  readonly #options: TurnfoldOptions;
  readonly #prepare: (child: Child) => void;
  #running: { child: Child; prepared: Promise<unknown> } | undefined;
  #failures: { at: number; error: Error }[] = [];
  #closed: ServerUnavailableError | undefined;
  #users = 0;
  #lastStartMs: number | undefined;

  /** `prepare` runs on each new server, ahead of any call. */
  constructor(options: TurnfoldOptions, prepare: (child: Child) => void) {
    this.#options = options;
    this.#prepare = prepare;
  }

  /** The host stays alive until the work is done. */
  async use<T>(work: (child: Child) => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    if (this.#closed) throw this.#closed;
    this.#running ??= this.#start();
    const { child, prepared } = this.#running;
    return this.#holding(child, async () => {
      await unlessAborted(prepared, signal);
      return work(child);
    });
  }

  async close(): Promise<void> {
    this.#closed ??= new ServerUnavailableError("closed", "This Turnfold client has been closed.");
    const [child, reason] = [this.#running?.child, this.#closed];
    if (child) await this.#holding(child, () => child.stop(reason));
  }

  async #holding<T>(child: Child, work: () => Promise<T>): Promise<T> {
    this.#users++;
    child.keepHostAlive(true);
    try {
      return await work();
    } finally {
      if (--this.#users === 0) this.#running?.child.keepHostAlive(false);
    }
  }

  #start() {
    this.#failures = this.#failures.filter(({ at }) => performance.now() - at < RESTART_WINDOW_MS);
    const last = this.#failures.at(-1);
    if (last && this.#failures.length > (this.#options.maxRestarts ?? MAX_RESTARTS)) {
      const message = `The Turnfold server failed ${this.#failures.length} time(s) in three minutes. ${last.error.message}`;
      throw new ServerUnavailableError("gave-up", message, { cause: last.error });
    }
    const child = new Child(serverCommand(this.#options.command), this.#options, this.#lastStartMs);
    void child.ended.then((error) => {
      this.#running = undefined;
      // A start that was cut short for being slow gets its full time at the next try.
      this.#lastStartMs = child.startMs;
      if (!this.#closed) telemetry.current?.serverFailed(error.reason);
      // Looking for a missing program costs nothing, and the user may install it at any time.
      if (error.reason !== "not-found") this.#failures.push({ at: performance.now(), error });
    });
    return { child, prepared: child.ready.then(() => this.#prepare(child)) };
  }
}
