import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Socket } from "node:net";
import { unlessAborted } from "./abort.js";
import { type Command, kill, launch, notFound } from "./command.js";
import { ServerUnavailableError, type UnavailableReason } from "./errors.js";
import { serveHostRequests } from "./host-requests.js";
import type { CallOptions, Progress, TurnfoldOptions } from "./options.js";
import { type Capabilities, INITIALIZATION_OPTIONS, type InitializationOptions, PROTOCOL_VERSION } from "./protocol.js";
import { Connection } from "./rpc.js";
import { watch } from "./watchdog.js";

const START_TIMEOUT_MS = 30_000;
const KILL_AFTER_MS = 2000;
const STUCK_AFTER_MS = 30_000; // a server answers every request, even a cancelled one
const LAST_OUTPUT_MS = 250;
const STDERR_KEPT = 2000;
const FROZEN_AFTER_MS = 3000;
const SLOWER_START = 3; // how many times as long as the last start a restart may take

interface InitializeResult {
  capabilities?: { experimental?: { turnfold?: Capabilities } };
}

/** One server process and the connection to it. It keeps the host alive only when it is told to. */
export class Child {
  readonly ready: Promise<Capabilities>;
  /** Resolves, with the reason, when the process is gone. */
  readonly ended: Promise<ServerUnavailableError>;
  /** How long it took to get ready. */
  startMs: number | undefined;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #connection: Connection;
  readonly #frozenAfterMs: number | null;
  readonly #listeners = new Map<unknown, CallOptions["onProgress"]>();
  #lastToken = 0;
  #reason: ServerUnavailableError | undefined;
  #stderr = "";

  /** With `lastStartMs`, a server that freezes while it starts can be told from a command that is slow to start. */
  constructor(command: Command, options: TurnfoldOptions, lastStartMs?: number) {
    this.#frozenAfterMs = options.frozenAfterMs === undefined ? FROZEN_AFTER_MS : options.frozenAfterMs;
    const [program] = command;
    this.#process = launch(command, options.env);
    const gone = this.#watchForExit(command);
    this.keepHostAlive(false);
    this.#process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
      options.onLog?.(text);
    });

    const { stdin, stdout } = this.#process;
    const babbled = () => this.#disown(`\`${program}\` wrote something other than JSON-RPC to stdout.`);
    this.#connection = new Connection(stdout, stdin, babbled);
    this.#connection.on("window/logMessage", ({ message }: { message: string }) => options.onLog?.(message));
    this.#connection.on("$/progress", ({ token, value }: { token: unknown; value: Progress }) =>
      this.#listeners.get(token)?.(value),
    );
    // Any failure of the pipes is told as the end of the process.
    stdin.on("error", () => this.#killAfter(KILL_AFTER_MS));
    stdout.on("close", () => this.#killAfter(KILL_AFTER_MS));

    this.ended = gone;
    void gone.then((reason) => this.#connection.end(reason));
    this.ready = this.#initialize(program, options, lastStartMs);
  }

  keepHostAlive(wanted: boolean): void {
    const { stdin, stdout, stderr } = this.#process;
    // Under Bun, the pipes have no such methods.
    for (const handle of [this.#process, stdin, stdout, stderr] as Partial<Pick<Socket, "ref" | "unref">>[]) {
      handle[wanted ? "ref" : "unref"]?.();
    }
  }

  async request<Result>(method: string, params: object, { signal, onProgress }: CallOptions = {}): Promise<Result> {
    signal?.throwIfAborted();
    const workDoneToken = onProgress && ++this.#lastToken;
    if (onProgress) this.#listeners.set(workDoneToken, onProgress);
    const { answer, cancel } = this.#connection.request<Result>(method, { ...params, workDoneToken });
    const stopWatching = this.#watchForFreeze(0);
    try {
      return await unlessAborted(answer, signal);
    } catch (error) {
      if (signal?.aborted && !this.#reason) {
        cancel();
        const deadline = this.#killAfter(STUCK_AFTER_MS);
        void Promise.allSettled([answer]).then(() => clearTimeout(deadline));
      }
      throw error;
    } finally {
      stopWatching?.();
      this.#listeners.delete(workDoneToken);
    }
  }

  notify(method: string, params: object): void {
    this.#connection.notify(method, params);
  }

  /** Asks the server to exit, and kills it if it does not. */
  async stop(reason: ServerUnavailableError): Promise<void> {
    this.#reason ??= reason;
    this.#killAfter(KILL_AFTER_MS);
    await this.#connection.request("shutdown").answer.then(
      () => this.#connection.notify("exit"),
      () => this.#process.stdin.end(),
    );
    await this.ended;
  }

  async #initialize(program: string, options: TurnfoldOptions, lastStartMs?: number): Promise<Capabilities> {
    const { processId = process.pid } = options;
    const host = serveHostRequests(this.#connection, options);
    const given: InitializationOptions = { ...options, host };
    const initializationOptions = Object.fromEntries(INITIALIZATION_OPTIONS.map((name) => [name, given[name]]));
    const wait = options.startTimeoutMs ?? START_TIMEOUT_MS;
    const deadline = setTimeout(() => this.#disown(`\`${program}\` gave no answer in ${wait} ms.`), wait);
    deadline.unref();
    const began = performance.now();
    const stopWatching = lastStartMs === undefined ? undefined : this.#watchForFreeze(SLOWER_START * lastStartMs);
    try {
      const params = { processId, rootUri: null, capabilities: {}, initializationOptions };
      const answer = await this.#connection.request<InitializeResult | null>("initialize", params).answer;
      const capabilities = answer?.capabilities?.experimental?.turnfold;
      if (capabilities?.protocolVersion !== PROTOCOL_VERSION) throw mismatch(program, capabilities);
      this.notify("initialized", {});
      this.startMs = performance.now() - began;
      return capabilities;
    } catch (error) {
      this.#disown((error as Error).message);
      await this.ended;
      throw error;
    } finally {
      clearTimeout(deadline);
      stopWatching?.();
    }
  }

  #watchForFreeze(extraMs: number): (() => void) | undefined {
    if (this.#frozenAfterMs === null) return undefined;
    return watch(this.#connection, this.#process.pid, this.#frozenAfterMs + extraMs, () =>
      this.#disown("The Turnfold server froze, and was stopped.", "frozen"),
    );
  }

  #watchForExit(command: Command): Promise<ServerUnavailableError> {
    return new Promise((resolve) => {
      const end = (reason: ServerUnavailableError) => {
        this.#reason ??= reason;
        resolve(this.#reason);
      };
      this.#process.on("error", (error) => end(notFound(command, error)));
      this.#process.once("exit", (code, signal) => {
        const crashed = () => {
          clearTimeout(timer);
          const message = `The Turnfold server exited with ${signal ?? `code ${code}`}. ${this.#stderr}`;
          end(new ServerUnavailableError("crashed", message.trim()));
        };
        // The last of stderr comes after `exit`, but `close` never comes if a grandchild holds the pipes.
        const timer = setTimeout(crashed, LAST_OUTPUT_MS);
        this.#process.once("close", crashed);
      });
    });
  }

  #disown(message: string, reason: UnavailableReason = "incompatible"): void {
    this.#reason ??= new ServerUnavailableError(reason, message);
    kill(this.#process);
  }

  #killAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => kill(this.#process), ms).unref();
  }
}

function mismatch(program: string, found: Capabilities | undefined): ServerUnavailableError {
  const message = found
    ? `The Turnfold server speaks protocol version ${found.protocolVersion}, and this client version ${PROTOCOL_VERSION}. Update the older one.`
    : `\`${program}\` is not a Turnfold server.`;
  return new ServerUnavailableError("incompatible", message);
}
