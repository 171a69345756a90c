import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import {
  CancellationTokenSource,
  createMessageConnection,
  ErrorCodes,
  type MessageConnection,
  ProgressType,
  ResponseError,
  StreamMessageReader,
  StreamMessageWriter,
} from "vscode-jsonrpc/node";
import { unlessAborted } from "./abort.js";
import { type Command, launch, notFound } from "./command.js";
import { ServerUnavailableError, TurnfoldError } from "./errors.js";
import { serveHostRequests } from "./host-requests.js";
import type { CallOptions, Progress, TurnfoldOptions } from "./options.js";
import { type Capabilities, INITIALIZATION_OPTIONS, type InitializationOptions, PROTOCOL_VERSION } from "./protocol.js";

const START_TIMEOUT_MS = 30_000;
const KILL_AFTER_MS = 2000;
const STUCK_AFTER_MS = 30_000; // a server answers every request, even a cancelled one
const LAST_OUTPUT_MS = 250;
const STDERR_KEPT = 2000;
const LOST: number[] = [ErrorCodes.PendingResponseRejected, ErrorCodes.MessageWriteError];

interface InitializeResult {
  capabilities?: { experimental?: { turnfold?: Capabilities } };
}

/** One server process and the connection to it. It keeps the host alive only when it is told to. */
export class Child {
  readonly ready: Promise<Capabilities>;
  /** Resolves, with the reason, when the process is gone. */
  readonly ended: Promise<ServerUnavailableError>;
  readonly #process: ChildProcessWithoutNullStreams;
  readonly #connection: MessageConnection;
  #reason: ServerUnavailableError | undefined;
  #stderr = "";

  constructor(command: Command, options: TurnfoldOptions) {
    const [program] = command;
    this.#process = launch(command, options.env);
    const gone = this.#watch(command);
    this.keepHostAlive(false);
    this.#process.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-STDERR_KEPT);
      options.onLog?.(text);
    });

    const reader = new StreamMessageReader(this.#process.stdout);
    reader.partialMessageTimeout = 0; // its timer would repeat for ever after a crash in mid-frame
    reader.onError(() => this.#disown(`\`${program}\` wrote something other than JSON-RPC to stdout.`));
    this.#connection = createMessageConnection(reader, new StreamMessageWriter(this.#process.stdin));
    this.#connection.onNotification("window/logMessage", ({ message }) => options.onLog?.(message));
    this.#connection.onClose(() => this.#killAfter(KILL_AFTER_MS));
    this.#connection.listen();

    this.ended = gone.finally(() => this.#connection.dispose());
    this.ready = this.#initialize(program, options);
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
    const source = new CancellationTokenSource();
    const send = async () => {
      if (!onProgress) return this.#connection.sendRequest<Result>(method, params, source.token);
      const workDoneToken = randomUUID();
      const listener = this.#connection.onProgress(new ProgressType<Progress>(), workDoneToken, onProgress);
      const answer = this.#connection.sendRequest<Result>(method, { ...params, workDoneToken }, source.token);
      return answer.finally(() => listener.dispose());
    };
    const answer = this.#explained(send);
    try {
      return await unlessAborted(answer, signal);
    } catch (error) {
      if (signal?.aborted && !this.#reason) {
        source.cancel();
        const deadline = this.#killAfter(STUCK_AFTER_MS);
        void Promise.allSettled([answer]).then(() => clearTimeout(deadline));
      }
      throw error;
    }
  }

  notify(method: string, params: object): Promise<void> {
    return this.#explained(() => this.#connection.sendNotification(method, params));
  }

  /** Asks the server to exit, and kills it if it does not. */
  async stop(reason: ServerUnavailableError): Promise<void> {
    this.#reason ??= reason;
    this.#killAfter(KILL_AFTER_MS);
    await this.#explained(async () => {
      await this.#connection.sendRequest("shutdown");
      await this.#connection.sendNotification("exit");
    }).catch(() => this.#process.stdin.end());
    await this.ended;
  }

  async #initialize(program: string, options: TurnfoldOptions): Promise<Capabilities> {
    const { processId = process.pid } = options;
    const host = serveHostRequests(this.#connection, options);
    const given: InitializationOptions = { ...options, host };
    const initializationOptions = Object.fromEntries(INITIALIZATION_OPTIONS.map((name) => [name, given[name]]));
    const wait = options.startTimeoutMs ?? START_TIMEOUT_MS;
    const deadline = setTimeout(() => this.#disown(`\`${program}\` gave no answer in ${wait} ms.`), wait);
    deadline.unref();
    try {
      const params = { processId, rootUri: null, capabilities: {}, initializationOptions };
      const answer = await this.request<InitializeResult | null>("initialize", params);
      const capabilities = answer?.capabilities?.experimental?.turnfold;
      if (capabilities?.protocolVersion !== PROTOCOL_VERSION) throw mismatch(program, capabilities);
      await this.notify("initialized", {});
      return capabilities;
    } catch (error) {
      this.#disown((error as Error).message);
      await this.ended;
      throw error;
    } finally {
      clearTimeout(deadline);
    }
  }

  /** The server's refusals become ours. Any failure of the pipes is told as the end of the process. */
  async #explained<Result>(send: () => Promise<Result>): Promise<Result> {
    try {
      return await send();
    } catch (error) {
      if (error instanceof ResponseError && !LOST.includes(error.code)) {
        throw new TurnfoldError(error.code, error.message);
      }
      this.#killAfter(KILL_AFTER_MS);
      throw await this.ended;
    }
  }

  #watch(command: Command): Promise<ServerUnavailableError> {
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

  #disown(message: string): void {
    this.#reason ??= new ServerUnavailableError("incompatible", message);
    this.#process.kill("SIGKILL");
  }

  #killAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#process.kill("SIGKILL"), ms).unref();
  }
}

function mismatch(program: string, found: Capabilities | undefined): ServerUnavailableError {
  const message = found
    ? `The Turnfold server speaks protocol version ${found.protocolVersion}, and this client version ${PROTOCOL_VERSION}. Update the older one.`
    : `\`${program}\` is not a Turnfold server.`;
  return new ServerUnavailableError("incompatible", message);
}
