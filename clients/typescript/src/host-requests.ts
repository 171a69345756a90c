import type { HostCallback, TurnfoldOptions } from "./options.js";
import type { HostMethods, HostOffers } from "./protocol.js";
import type { Connection } from "./rpc.js";

/** Answers the `host/…` requests that there are callbacks for, and says which those are. */
export function serveHostRequests(connection: Connection, options: TurnfoldOptions): HostOffers {
  function serve<Method extends keyof HostMethods, Answer>(
    method: Method,
    callback: HostCallback<HostMethods[Method]["params"], Answer> | undefined,
    result: (answer: Answer | null) => HostMethods[Method]["result"],
  ): boolean {
    if (!callback) return false;
    connection.on(method, async (params: HostMethods[Method]["params"], signal) =>
      result((await callback(params, { signal })) ?? null),
    );
    return true;
  }

  return {
    summarize: serve("host/summarize", options.summarize, (text) => ({ text })),
    storeAttachment: serve("host/storeAttachment", options.storeAttachment, (link) => ({ link })),
    priceAttachment: serve("host/priceAttachment", options.priceAttachment, (tokens) => ({ tokens })),
  };
}
