import type { CancellationToken, MessageConnection } from "vscode-jsonrpc/node";
import type { HostCallback, TurnfoldOptions } from "./options.js";
import type { HostMethods, HostOffers } from "./protocol.js";

/** Answers the `host/…` requests that there are callbacks for, and says which those are. */
export function serveHostRequests(connection: MessageConnection, options: TurnfoldOptions): HostOffers {
  function serve<Method extends keyof HostMethods, Answer>(
    method: Method,
    callback: HostCallback<HostMethods[Method]["params"], Answer> | undefined,
    result: (answer: Answer | null) => HostMethods[Method]["result"],
  ): boolean {
    if (!callback) return false;
    connection.onRequest<unknown, void>(
      method,
      async (params: HostMethods[Method]["params"], token: CancellationToken) => {
        const unwanted = new AbortController();
        const abort = () => unwanted.abort();
        const listeners = [token.onCancellationRequested(abort), connection.onDispose(abort)];
        try {
          return result((await callback(params, { signal: unwanted.signal })) ?? null);
        } finally {
          for (const listener of listeners) listener.dispose();
        }
      },
    );
    return true;
  }

  return {
    summarize: serve("host/summarize", options.summarize, (text) => ({ text })),
    storeAttachment: serve("host/storeAttachment", options.storeAttachment, (link) => ({ link })),
    priceAttachment: serve("host/priceAttachment", options.priceAttachment, (tokens) => ({ tokens })),
  };
}
