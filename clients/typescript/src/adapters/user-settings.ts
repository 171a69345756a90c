/** The user's config file, for the adapters of coding agents. Only the `turnfold` program parses it. */
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { serverCommand } from "../command.js";
import type { TurnfoldOptions } from "../options.js";
import type { AdapterOptions } from "./bridge.js";

const TIMEOUT_MS = 20_000;

/** The options that are given win over the file, and so do the flags of the server's command. */
export async function withUserSettings(
  host: string,
  options: AdapterOptions,
  warn: (message: string) => void,
): Promise<AdapterOptions> {
  const isShared = options.client && "process" in options.client;
  const own = isShared ? {} : ((options.client ?? {}) as TurnfoldOptions);
  try {
    const [program, ...args] = serverCommand(own.command);
    const at = args.lastIndexOf("serve");
    if (at < 0) return options;
    const { stdout } = await promisify(execFile)(program, [...args.slice(0, at), "config", host, "--for-plugin"], {
      env: { ...process.env, ...own.env },
      timeout: TIMEOUT_MS,
      windowsHide: true,
    });
    const { client, ...settings } = JSON.parse(stdout);
    for (const flag of args.slice(at)) delete client[/^--(\w+)/.exec(flag)?.[1] ?? ""];
    return { ...settings, ...given(options), client: isShared ? options.client : { ...client, ...given(own) } };
  } catch (error) {
    // If the program cannot be run at all, the client says so.
    const problem = /^turnfold: (.*)/m.exec((error as { stderr?: string }).stderr ?? "")?.[1];
    if (problem) (options.onWarning ?? warn)(`Turnfold is going on without your settings. ${problem}`);
    return options;
  }
}

function given(options: object): object {
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
