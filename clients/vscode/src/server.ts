/** The one server that extensions share. It starts on first use, and the language client restarts it after a crash. */

import type { CancellationToken, LogOutputChannel } from "vscode";
import { LanguageClient } from "vscode-languageclient/node";
import {
  type Capabilities,
  cannotRun,
  capabilitiesOf,
  initializationOptions,
  program,
  type Settings,
} from "./launch.js";

/** What `activate` gives other extensions. Params and results are the protocol's. */
export interface TurnfoldApi {
  start(): Promise<Capabilities>;
  request<Result>(method: string, params: object, token?: CancellationToken): Promise<Result>;
  notify(method: string, params: object): Promise<void>;
}

export class Server {
  readonly #settings: () => Settings;
  readonly #output: LogOutputChannel;
  #client: Promise<LanguageClient> | undefined;

  readonly api: TurnfoldApi = {
    start: async () => capabilitiesOf((await this.#started()).initializeResult),
    request: async (method, params, token) => {
      const client = await this.#started();
      return token ? client.sendRequest(method, params, token) : client.sendRequest(method, params);
    },
    notify: async (method, params) => (await this.#started()).sendNotification(method, params),
  };

  constructor(settings: () => Settings, output: LogOutputChannel) {
    this.#settings = settings;
    this.#output = output;
  }

  /** The next call starts another, with the settings as they are then. */
  async stop(): Promise<void> {
    const stopping = this.#client;
    this.#client = undefined;
    // One that never started, or has crashed, has nothing to shut down.
    await stopping?.then((client) => client.dispose()).catch(() => {});
  }

  #started(): Promise<LanguageClient> {
    this.#client ??= this.#launch();
    return this.#client;
  }

  async #launch(): Promise<LanguageClient> {
    const settings = this.#settings();
    const client = new LanguageClient("turnfold", "Turnfold", program(settings, ["serve"]), {
      initializationOptions: initializationOptions(settings),
      outputChannel: this.#output,
    });
    try {
      await client.start();
      capabilitiesOf(client.initializeResult);
      return client;
    } catch (cause) {
      await client.dispose().catch(() => {});
      throw cannotRun(settings, cause);
    }
  }
}
