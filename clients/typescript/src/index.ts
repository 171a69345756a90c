export type { AdapterOptions } from "./adapters/bridge.js";
export { type Replay, Turnfold, type View, type WithHistory, type WithView } from "./client.js";
export { ServerUnavailableError, TurnfoldError, type UnavailableReason } from "./errors.js";
export type { CallOptions, HostCallback, Progress, TurnfoldOptions } from "./options.js";
export * from "./protocol.js";
export type { Unpruned } from "./telemetry.js";
