import type { Base, Delta, ProcessResult } from "./protocol.js";
import { matches, snapshot } from "./snapshot.js";

type Origin = number | null;
export type WireView = Pick<ProcessResult, "messages" | "origins" | "delta">;

/** A history and its view, as the server holds them. Nothing in it is shared with the host, or ever changed. */
export interface Revision {
  name: string;
  format: string;
  history: readonly unknown[];
  /** An index in the history, or a message that the server wrote. */
  view: readonly (number | object)[];
}

/** One history on its way to the server, and its view on the way back. */
export class Exchange<Message> {
  readonly #format: string;
  readonly #own: readonly Message[];
  readonly #history: readonly unknown[];
  readonly #keep: number;
  #base: Revision | undefined;

  constructor(format: string, messages: readonly Message[], earlier?: Revision) {
    if (!Array.isArray(messages)) throw new TypeError("`messages` must be an array.");
    const held = earlier?.format === format ? earlier.history : [];
    let keep = 0;
    while (keep < held.length && keep < messages.length && matches(messages[keep], held[keep])) keep++;
    this.#format = format;
    this.#own = [...messages];
    this.#history = held.slice(0, keep).concat(snapshot(messages.slice(keep)));
    this.#keep = keep;
    this.#base = keep > 0 ? earlier : undefined;
  }

  /** The fields of the request that carry the history. */
  get params(): { messages: unknown[]; base?: Base } {
    if (!this.#base) return { messages: [...this.#history] };
    return { messages: this.#history.slice(this.#keep), base: { revision: this.#base.name, keep: this.#keep } };
  }

  /** For a server that no longer holds the base. */
  dropBase(): void {
    this.#base = undefined;
  }

  revision(name: string, { delta, messages, origins }: WireView): Revision {
    const change: Delta = delta ?? { keep: 0, messages: messages ?? [], origins: origins ?? [] };
    const added = change.origins.map((origin, at) => origin ?? (change.messages[at] as object));
    const view = [...(this.#base?.view.slice(0, change.keep) ?? []), ...added];
    return { name, format: this.#format, history: this.#history, view };
  }

  /** The base's view with this history's new messages. Its unedited end is taken afresh, so that may have changed. */
  lastViewExtended(): { messages: Message[]; origins: Origin[] } | undefined {
    if (!this.#base) return undefined;
    const view = [...this.#base.view];
    let covered = this.#base.history.length;
    for (; view.at(-1) === covered - 1; covered--) view.pop();
    if (covered === 0 || covered > this.#keep) return undefined;
    for (let index = covered; index < this.#own.length; index++) view.push(index);
    return this.handBack({ view });
  }

  /** The host's own objects wherever they are unedited. The others are fresh copies, so it may change them. */
  handBack({ view }: Pick<Revision, "view">): { messages: Message[]; origins: Origin[] } {
    const edited = (message: object) => (this.#format === "ai-sdk" ? withUrls(snapshot(message)) : snapshot(message));
    return {
      messages: view.map((entry) => (typeof entry === "number" ? this.#own[entry] : edited(entry)) as Message),
      origins: view.map((entry) => (typeof entry === "number" ? entry : null)),
    };
  }
}

interface AiSdkNode {
  content?: string | AiSdkNode[];
  output?: { type: string; value?: AiSdkNode[] };
  data?: { type?: string; url?: string | URL };
}

/** JSON made a string of a file's `{type: "url", url}`, which the AI SDK takes only as a `URL`. */
function withUrls(value: unknown): unknown {
  const { content, output, data } = value as AiSdkNode;
  if (data?.type === "url" && typeof data.url === "string" && URL.canParse(data.url)) data.url = new URL(data.url);
  const parts = output?.type === "content" ? output.value : content;
  if (Array.isArray(parts)) parts.forEach(withUrls);
  return value;
}
