// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.

/**
 * All that crosses the wire.
 */
export interface Protocol {
  server: ServerMethods;
  host: HostMethods;
  initializationOptions: InitializationOptions;
  capabilities: Capabilities;
}
/**
 * The methods that the server answers.
 */
export interface ServerMethods {
  /**
   * Give the view to send in place of a history.
   */
  "compact/process": {
    params: ProcessParams;
    result: ProcessResult;
  };
  /**
   * Preview a view. Writes nothing and calls nobody.
   */
  "compact/plan": {
    params: ProcessParams;
    result: PlanResult;
  };
  /**
   * Apply a stored plan. Never plans.
   */
  "compact/replay": {
    params: ReplayParams;
    result: ReplayResult;
  };
  /**
   * Give a summary to a host that cuts its own history.
   */
  "compact/handover": {
    params: ProcessParams;
    result: HandoverResult;
  };
  /**
   * Set `bypassSummaries` for calls under way and later ones.
   */
  "compact/configure": {
    params: ConfigureParams;
    result: undefined;
  };
  /**
   * Give the original behind a handle.
   */
  "archive/recall": {
    params: RecallParams;
    result: RecallResult;
  };
  /**
   * Find text in what has left the view.
   */
  "archive/search": {
    params: SearchParams;
    result: SearchResult;
  };
  /**
   * Say where a conversation's tokens are.
   */
  "session/status": {
    params: SessionParams;
    result: StatusResult;
  };
  /**
   * Say what each plan did and why, and where an item is now.
   */
  "session/explain": {
    params: ExplainParams;
    result: ExplainResult;
  };
  /**
   * List the stored conversations.
   */
  "session/list": {
    params: ListParams;
    result: ListResult;
  };
  /**
   * Remove all that is stored for a conversation and its subagents.
   */
  "session/delete": {
    params: SessionParams;
    result: DeleteResult;
  };
  /**
   * Remove every conversation whose key starts with a prefix.
   */
  "session/deletePrefix": {
    params: DeletePrefixParams;
    result: DeletePrefixResult;
  };
  /**
   * Give the view, with a nudge to compress when one is due.
   */
  "kernel/processTurn": {
    params: TurnParams;
    result: TurnResult;
  };
  /**
   * Replace ranges of the last history with the model's summaries.
   */
  "kernel/applyCompression": {
    params: CompressParams;
    result: CompressResult;
  };
  /**
   * Word a rejection to suit the number of failures in a row. Changes nothing.
   */
  "kernel/rejectionFeedback": {
    params: FeedbackParams;
    result: FeedbackResult;
  };
  /**
   * Give a block's originals.
   */
  "kernel/decompress": {
    params: DecompressParams;
    result: RecallResult;
  };
  /**
   * Give the model's tools and their system prompt.
   */
  "kernel/tools": {
    params: ToolsParams;
    result: ToolsResult;
  };
  /**
   * Run one of the model's tools.
   */
  "kernel/callTool": {
    params: CallToolParams;
    result: CallToolResult;
  };
}
export interface ProcessParams {
  /**
   * Selects image prices and the reasoning policy.
   */
  model?: string | null;
  reasoning?: Reasoning | null;
  /**
   * The request's system prompt, unless it is in `messages`.
   */
  system?: unknown;
  /**
   * The request's tool definitions.
   */
  tools?: unknown;
  /**
   * When it changes, bound reasoning is removed. Default: a hash of `system` and `tools`.
   */
  prefixKey?: string | null;
  /**
   * By tool name, over the built-in ones.
   */
  conventions?: {
    [k: string]: Convention;
  } | null;
  /**
   * A bare number is a message's index; a bare string is a call id, a tool name or a handle.
   */
  pins?: (number | string | Pin)[] | null;
  /**
   * Tools whose calls and results stay.
   */
  protectedTools?: string[] | null;
  attachments?: Attachments | null;
  /**
   * Keep all that the user and the model wrote. Default: as configured, else false.
   */
  bypassSummaries?: boolean | null;
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * `turns`, `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `ai-sdk`, `pi` or `opencode`.
   */
  format: string;
  /**
   * Native messages, in the format named.
   */
  messages: unknown[];
  /**
   * The model's window, in tokens.
   */
  contextLimit: number;
  base?: Base | null;
  /**
   * Room for the reply.
   */
  reserveTokens?: number;
  /**
   * What is sent beside `messages`. Zero counts `system` and `tools`.
   */
  overheadTokens?: number;
  /**
   * The usage object of the provider's last response, as it came.
   */
  usage?: unknown;
  /**
   * The provider's count of the last request. If it is zero, `usage` is read.
   */
  providerReportedTokens?: number;
  /**
   * The revision that the usage or the overflow is about. Default: the last.
   */
  reportedFor?: string | null;
  overflowError?: Refusal | null;
  /**
   * Defaults for the next four fields. `auto` prunes when that pays, and `max` the deepest.
   */
  preset?: "auto" | "light" | "max" | "moderate";
  /**
   * Plan from this share of the room: the window less the reserve.
   */
  triggerRatio?: number | null;
  /**
   * Prune down to this share of the room.
   */
  targetRatio?: number | null;
  /**
   * How many tokens of the newest calls and results are favoured.
   */
  recentToolTokens?: number | null;
  /**
   * How many summaries are asked for at once.
   */
  summaryConcurrency?: number | null;
  /**
   * Prune before a request reaches this size, however large the window is.
   */
  maxRequestTokens?: number | null;
  /**
   * Added to every summary prompt.
   */
  summaryGuidance?: string;
  /**
   * False writes outlines and calls no model.
   */
  summariesAllowed?: boolean;
  /**
   * The stages to allow. Earlier ones go first.
   */
  stages?: string[] | null;
  /**
   * Prune now, even below the trigger.
   */
  force?: boolean;
  /**
   * The provider's prompt cache has expired, so prune from halfway between target and trigger.
   */
  cacheExpired?: boolean;
  /**
   * Marks a side request, which leaves the stored plan alone.
   */
  ephemeral?: boolean;
  /**
   * The key of the conversation that this one was forked from.
   */
  forkOf?: string | null;
  /**
   * For `turnfold stats`. Default: `clientInfo.name`.
   */
  hostName?: string | null;
  /**
   * Its folder, for `turnfold stats`. Default: `rootUri`.
   */
  project?: string | null;
  /**
   * For this call, in place of the server's option.
   */
  recovery?: Recovery | null;
  /**
   * Adds `snapshot` to the result.
   */
  returnSnapshot?: boolean;
  /**
   * Asks for `$/progress` on summaries.
   */
  workDoneToken?: number | string | null;
}
/**
 * How the provider treats reasoning that is sent back. An absent field follows the model.
 */
export interface Reasoning {
  /**
   * A signature covers all that precedes it.
   */
  bound?: boolean | null;
  /**
   * A step that stays must keep its reasoning.
   */
  required?: boolean | null;
}
/**
 * What one of the host's tools does. For an `instruction` or a `notice`, the key is how that text begins.
 */
export interface Convention {
  kind?:
    | "agent"
    | "ask"
    | "edit"
    | "instruction"
    | "notice"
    | "other"
    | "plan"
    | "poll"
    | "read"
    | "run"
    | "script"
    | "search"
    | "skill"
    | "task-create"
    | "task-update"
    | "tell"
    | "todo";
  /**
   * The argument that names what it works on.
   */
  target?: string | null;
  /**
   * For a read, the argument with its first line.
   */
  offset?: string;
  /**
   * For a read, the argument with its number of lines.
   */
  limit?: string;
  /**
   * Each call is recorded as an act, whatever its kind.
   */
  note?: boolean;
}
/**
 * Content that must stay word for word. Give one of the four.
 */
export interface Pin {
  /**
   * A message's index in the history.
   */
  index?: number | null;
  callId?: string | null;
  tool?: string | null;
  /**
   * As a stub or a search gives it. A note's own cannot be pinned.
   */
  handle?: string | null;
}
/**
 * Has plans replace older images and files with links.
 */
export interface Attachments {
  /**
   * Change it with the model or with retention rules, to plan again.
   */
  key: string;
  keepRecentImages?: number;
  /**
   * A budget for the size of the view's JSON.
   */
  maxBytes?: number | null;
}
/**
 * Reuses `keep` messages from the start of an earlier history. `messages` follow them.
 */
export interface Base {
  revision: string;
  keep: number;
}
/**
 * The error that the provider gave for the last view.
 */
export interface Refusal {
  message: string;
  status?: number | null;
  /**
   * The host knows that the request was too large, whatever the wording.
   */
  isOverflow?: boolean;
}
/**
 * The ways in which the agent can get back what was pruned. A view names only these.
 */
export interface Recovery {
  /**
   * It has the `recall` tool.
   */
  tool?: boolean;
  /**
   * It can run this shell command, such as `turnfold recall`, with a key and a handle after it.
   */
  command?: string | null;
  /**
   * It can read the files in `stateDir`.
   */
  files?: boolean;
}
export interface ProcessResult {
  /**
   * `unchanged`: the view is the history. `replayed`: a stored plan was applied. `planned`: this call made a new plan.
   */
  outcome: "planned" | "replayed" | "unchanged";
  tokens: Tokens;
  /**
   * False when the view is over the room. A warning gives the numbers.
   */
  fits: boolean;
  /**
   * The view does not fit, or `force` ended above the target. Compact it yourself.
   */
  needsNativeCompaction: boolean;
  warnings: Notice[];
  /**
   * The view, unless the request had `base`.
   */
  messages?: unknown[] | null;
  /**
   * Where each message stands in the history; null for a changed one.
   */
  origins?: (number | null)[] | null;
  delta?: Delta | null;
  /**
   * When this call made one.
   */
  plan?: PlanReport | null;
  /**
   * After `overflowError`: whether the view shrank.
   */
  retry?: boolean | null;
  /**
   * An opaque name for this history and its view.
   */
  revision: string;
  /**
   * The plan in force, for `compact/replay`.
   */
  snapshot?: string | null;
}
/**
 * Sizes as the provider is expected to count them, overhead included.
 */
export interface Tokens {
  /**
   * The history.
   */
  before: number;
  /**
   * The view.
   */
  after: number;
  trigger: number;
  target: number;
}
/**
 * A warning: something the host should know about a call that still succeeded.
 */
export interface Notice {
  code: string;
  message: string;
}
/**
 * The view is the first `keep` messages of the base revision's view, then these.
 */
export interface Delta {
  keep: number;
  /**
   * Native messages, in the format named.
   */
  messages: unknown[];
  /**
   * Where each message stands in the history; null for a changed one.
   */
  origins: (number | null)[];
}
export interface PlanReport {
  reason:
    | "bytes"
    | "cache-expired"
    | "forced"
    | "overflow"
    | "policy-changed"
    | "prefix-changed"
    | "summaries-bypassed"
    | "trigger";
  stages: StageSaving[];
  /**
   * The first message of the history that shows differently.
   */
  firstChangedIndex: number;
  /**
   * Where the newest part, which the stages spare, begins.
   */
  rawTailIndex: number;
  transcriptPath: string;
}
export interface StageSaving {
  name: string;
  /**
   * Negative where the stage added text.
   */
  savedTokens: number;
}
export interface PlanResult {
  /**
   * `unchanged`: the view is the history. `replayed`: a stored plan was applied. `planned`: this call made a new plan.
   */
  outcome: "planned" | "replayed" | "unchanged";
  tokens: Tokens;
  /**
   * False when the view is over the room. A warning gives the numbers.
   */
  fits: boolean;
  /**
   * The view does not fit, or `force` ended above the target. Compact it yourself.
   */
  needsNativeCompaction: boolean;
  warnings: Notice[];
  /**
   * The view, unless the request had `base`.
   */
  messages?: unknown[] | null;
  /**
   * Where each message stands in the history; null for a changed one.
   */
  origins?: (number | null)[] | null;
  delta?: Delta | null;
  /**
   * When this call made one.
   */
  plan?: PlanReport | null;
  /**
   * After `overflowError`: whether the view shrank.
   */
  retry?: boolean | null;
  stages: StageSaving[];
  summaryJobs: SummarizeParams[];
  attachmentJobs: AttachmentInfo[];
}
export interface SummarizeParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * The same for the same job.
   */
  key: string;
  prompt: string;
  /**
   * The heading lines that the text must have.
   */
  sections: string[];
  maxChars: number;
}
export interface AttachmentInfo {
  /**
   * The same for the same bytes.
   */
  id: string;
  mediaType: string;
  bytes: number;
  width?: number | null;
  height?: number | null;
  name?: string | null;
}
/**
 * Give `sessionKey` or `snapshot`. A policy field that is left out is taken from the plan.
 */
export interface ReplayParams {
  /**
   * Selects image prices and the reasoning policy.
   */
  model?: string | null;
  reasoning?: Reasoning | null;
  /**
   * The request's system prompt, unless it is in `messages`.
   */
  system?: unknown;
  /**
   * The request's tool definitions.
   */
  tools?: unknown;
  /**
   * When it changes, bound reasoning is removed. Default: a hash of `system` and `tools`.
   */
  prefixKey?: string | null;
  /**
   * By tool name, over the built-in ones.
   */
  conventions?: {
    [k: string]: Convention;
  } | null;
  /**
   * A bare number is a message's index; a bare string is a call id, a tool name or a handle.
   */
  pins?: (number | string | Pin)[] | null;
  /**
   * Tools whose calls and results stay.
   */
  protectedTools?: string[] | null;
  attachments?: Attachments | null;
  /**
   * Keep all that the user and the model wrote. Default: as configured, else false.
   */
  bypassSummaries?: boolean | null;
  /**
   * `turns`, `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `ai-sdk`, `pi` or `opencode`.
   */
  format: string;
  /**
   * Native messages, in the format named.
   */
  messages: unknown[];
  /**
   * The host's name for a conversation.
   */
  sessionKey?: string | null;
  /**
   * A plan from `returnSnapshot`, in place of the stored one.
   */
  snapshot?: string | null;
  /**
   * Replay even if the view has grown past the plan's trigger.
   */
  allowRegrown?: boolean;
}
export interface ReplayResult {
  outcome: "rejected" | "replayed";
  warnings: Notice[];
  /**
   * Native messages, in the format named.
   */
  messages?: unknown[] | null;
  /**
   * Where each message stands in the history; null for a changed one.
   */
  origins?: (number | null)[] | null;
  reason?: ("no-plan" | "policy-changed" | "prefix-changed" | "regrown" | "summaries-bypassed") | null;
}
/**
 * The host replaces the messages before `firstKeptIndex` with the summary.
 */
export interface HandoverResult {
  /**
   * The user's words, what was done, and handles that still recall.
   */
  summary: string;
  /**
   * The first message to keep. Zero means that there is nothing to cut.
   */
  firstKeptIndex: number;
  tokensBefore: number;
  warnings: Notice[];
}
export interface ConfigureParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  bypassSummaries: boolean;
}
export interface RecallParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  handle: string;
  /**
   * In characters (code points).
   */
  offset?: number;
  /**
   * In characters. Default: all the rest.
   */
  limit?: number | null;
}
export interface RecallResult {
  text: string;
  warnings: Notice[];
  /**
   * Present when there is more.
   */
  nextOffset?: number | null;
}
export interface SearchParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * Words, identifiers or paths. It is text, never syntax.
   */
  query: string;
  limit?: number;
}
export interface SearchResult {
  /**
   * The best first.
   */
  hits: Hit[];
  warnings: Notice[];
  /**
   * There are more hits than `limit`.
   */
  more?: boolean;
}
export interface Hit {
  handle: string;
  /**
   * The line or the record that matches.
   */
  snippet: string;
  /**
   * Where the snippet begins in the original.
   */
  offset: number;
  /**
   * For a text of no tool: `user`, `assistant` or `host`.
   */
  speaker?: string | null;
  /**
   * Equal texts share a handle, so there may be several.
   */
  calls?: HitCall[];
  /**
   * How many are not listed.
   */
  moreCalls?: number;
}
/**
 * A tool call whose input or result a hit is.
 */
export interface HitCall {
  tool: string;
  /**
   * The start of its file, command or query.
   */
  target: string;
  /**
   * Its handle, if it has been archived.
   */
  input?: string | null;
  /**
   * Its handle, if it has been archived.
   */
  result?: string | null;
}
export interface SessionParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
}
export interface StatusResult {
  exists: boolean;
  plans: number;
  archivedItems: number;
  archivedCharacters: number;
  warnings: Notice[];
  view?: ViewStatus | null;
  calibration?: CalibrationStatus | null;
  transcriptPath?: string | null;
}
/**
 * The last view that this server gave.
 */
export interface ViewStatus {
  revision: string;
  historyMessages: number;
  viewMessages: number;
  historyTokens: number;
  viewTokens: number;
  room: number;
  /**
   * Where the view's tokens are.
   */
  tokensByKind: {
    [k: string]: number;
  };
}
/**
 * The provider's count is taken to be `offset` plus `slope` times Turnfold's.
 */
export interface CalibrationStatus {
  offset: number;
  slope: number;
}
export interface ExplainParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * A handle, a block's name, or words to search the archive for.
   */
  query?: string;
  /**
   * The most items to explain.
   */
  limit?: number;
}
export interface ExplainResult {
  /**
   * The oldest first.
   */
  plans: ExplainedPlan[];
  /**
   * In the view's order.
   */
  notes: ExplainedNote[];
  /**
   * What `query` found, the best first.
   */
  items: ExplainedItem[];
  warnings: Notice[];
}
/**
 * A plan that was made. A fact that was not recorded is left out.
 */
export interface ExplainedPlan {
  /**
   * Plans are counted from 1.
   */
  number: number;
  /**
   * Whether it is the latest plan, or one that the latest builds on.
   */
  current: boolean;
  /**
   * The length of the history that it was made for.
   */
  historyMessages: number;
  stages: ExplainedStage[];
  /**
   * A `PlanReport`'s reason, `compress` or `upkeep`.
   */
  reason?: string | null;
  /**
   * In seconds since 1970, UTC.
   */
  madeAt?: number | null;
  /**
   * The view without this plan.
   */
  tokensBefore?: number | null;
  tokensAfter?: number | null;
  trigger?: number | null;
}
export interface ExplainedStage {
  name: string;
  /**
   * Negative where the stage added text.
   */
  savedTokens?: number | null;
}
/**
 * Text that the latest plan adds to the view.
 */
export interface ExplainedNote {
  kind: string;
  text: string;
  /**
   * Recalls what the note replaced.
   */
  handle?: string | null;
}
/**
 * Where an original is under the latest plan. A fact that was not recorded is left out.
 */
export interface ExplainedItem {
  handle: string;
  snippet: string;
  /**
   * `unknown`: the latest plan has no record of it.
   */
  place: "folded" | "linked" | "removed" | "shown" | "stubbed" | "truncated" | "unknown";
  /**
   * Its message's index in the history.
   */
  index?: number | null;
  /**
   * Such as `call`, `result`, `reply` or `note`.
   */
  kind?: string | null;
  tool?: string | null;
  /**
   * The stage that edited it last, `compress` or `upkeep`.
   */
  stage?: string | null;
  /**
   * The number of the plan in which that stage did so.
   */
  plan?: number | null;
  /**
   * The handle of the note that stands for it.
   */
  note?: string | null;
  /**
   * What the model reads in its place.
   */
  shownAs?: string | null;
  /**
   * The working set has excerpts of it.
   */
  excerpted?: boolean;
}
export interface ListParams {
  /**
   * Only keys that start with this.
   */
  prefix?: string;
  /**
   * The `next` of the page before.
   */
  after?: string;
  limit?: number;
}
export interface ListResult {
  /**
   * In the order of their keys.
   */
  sessions: ListedSession[];
  warnings: Notice[];
  /**
   * Present when there are more.
   */
  next?: string | null;
}
export interface ListedSession {
  sessionKey: string;
  /**
   * In seconds since 1970, UTC, to within a minute.
   */
  lastUsed: number;
  bytes: number;
  hostName?: string | null;
  project?: string | null;
  /**
   * Its start, with credentials masked.
   */
  firstPrompt?: string | null;
}
export interface DeleteResult {
  /**
   * False when there was nothing under the key.
   */
  deleted: boolean;
  warnings: Notice[];
}
export interface DeletePrefixParams {
  /**
   * Plain text, so `user-4` also covers `user-42`.
   */
  prefix: string;
}
export interface DeletePrefixResult {
  /**
   * Their keys.
   */
  deleted: string[];
  warnings: Notice[];
}
export interface TurnParams {
  /**
   * Selects image prices and the reasoning policy.
   */
  model?: string | null;
  reasoning?: Reasoning | null;
  /**
   * The request's system prompt, unless it is in `messages`.
   */
  system?: unknown;
  /**
   * The request's tool definitions.
   */
  tools?: unknown;
  /**
   * When it changes, bound reasoning is removed. Default: a hash of `system` and `tools`.
   */
  prefixKey?: string | null;
  /**
   * By tool name, over the built-in ones.
   */
  conventions?: {
    [k: string]: Convention;
  } | null;
  /**
   * A bare number is a message's index; a bare string is a call id, a tool name or a handle.
   */
  pins?: (number | string | Pin)[] | null;
  /**
   * Tools whose calls and results stay.
   */
  protectedTools?: string[] | null;
  attachments?: Attachments | null;
  /**
   * Keep all that the user and the model wrote. Default: as configured, else false.
   */
  bypassSummaries?: boolean | null;
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * `turns`, `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `ai-sdk`, `pi` or `opencode`.
   */
  format: string;
  /**
   * Native messages, in the format named.
   */
  messages: unknown[];
  /**
   * The model's window, in tokens.
   */
  contextLimit: number;
  base?: Base | null;
  /**
   * Room for the reply.
   */
  reserveTokens?: number;
  /**
   * What is sent beside `messages`. Zero counts `system` and `tools`.
   */
  overheadTokens?: number;
  /**
   * The usage object of the provider's last response, as it came.
   */
  usage?: unknown;
  /**
   * The provider's count of the last request. If it is zero, `usage` is read.
   */
  providerReportedTokens?: number;
  /**
   * The revision that the usage or the overflow is about. Default: the last.
   */
  reportedFor?: string | null;
  overflowError?: Refusal | null;
  /**
   * Defaults for the next four fields. `auto` prunes when that pays, and `max` the deepest.
   */
  preset?: "auto" | "light" | "max" | "moderate";
  /**
   * Plan from this share of the room: the window less the reserve.
   */
  triggerRatio?: number | null;
  /**
   * Prune down to this share of the room.
   */
  targetRatio?: number | null;
  /**
   * How many tokens of the newest calls and results are favoured.
   */
  recentToolTokens?: number | null;
  /**
   * How many summaries are asked for at once.
   */
  summaryConcurrency?: number | null;
  /**
   * Prune before a request reaches this size, however large the window is.
   */
  maxRequestTokens?: number | null;
  /**
   * Added to every summary prompt.
   */
  summaryGuidance?: string;
  /**
   * False writes outlines and calls no model.
   */
  summariesAllowed?: boolean;
  /**
   * The stages to allow. Earlier ones go first.
   */
  stages?: string[] | null;
  /**
   * Prune now, even below the trigger.
   */
  force?: boolean;
  /**
   * The provider's prompt cache has expired, so prune from halfway between target and trigger.
   */
  cacheExpired?: boolean;
  /**
   * Marks a side request, which leaves the stored plan alone.
   */
  ephemeral?: boolean;
  /**
   * The key of the conversation that this one was forked from.
   */
  forkOf?: string | null;
  /**
   * For `turnfold stats`. Default: `clientInfo.name`.
   */
  hostName?: string | null;
  /**
   * Its folder, for `turnfold stats`. Default: `rootUri`.
   */
  project?: string | null;
  /**
   * For this call, in place of the server's option.
   */
  recovery?: Recovery | null;
  /**
   * Adds `snapshot` to the result.
   */
  returnSnapshot?: boolean;
  /**
   * Asks for `$/progress` on summaries.
   */
  workDoneToken?: number | string | null;
  kernel?: KernelSettings;
  /**
   * Fall back on the ladder if the view outgrows the room.
   */
  backstop?: boolean;
  state?: HostState | null;
}
/**
 * When to nudge, and what may be compressed. Each `Pct` is the share of the room that the view fills.
 */
export interface KernelSettings {
  /**
   * No nudge below this usage.
   */
  minContextLimitPct?: number;
  /**
   * From here, less is needed for a nudge.
   */
  maxContextLimitPct?: number;
  /**
   * From here, a nudge on every call.
   */
  emergencyThresholdPct?: number;
  /**
   * Default: a quarter of the window, to 100,000.
   */
  growthTokens?: number | null;
  /**
   * Default: 45% of `growthTokens`.
   */
  growthFloor?: number | null;
  /**
   * In characters. Default: 5,000, or a tenth of a small room.
   */
  minCompressRange?: number | null;
  minSummaryChars?: number;
  maxSummaryChars?: number;
  /**
   * Default: 5, or one for each 2,000 tokens of a small room.
   */
  protectRecentMessages?: number | null;
  /**
   * Default: 5,000, or a fifth of a small room.
   */
  protectRecentTokens?: number | null;
  /**
   * Replacements for the texts that the model reads, by name.
   */
  texts?: {
    [k: string]: string;
  } | null;
}
/**
 * State that the host keeps itself. What it gives wins over what is stored.
 */
export interface HostState {
  compressRejects?: number | null;
  nudge?: Stamps | null;
}
/**
 * The view's size when a nudge last went into it. Zero or absent is never.
 */
export interface Stamps {
  lastNudgeShownTokens: number;
  lastShownByTier: {
    [k: string]: number;
  };
}
export interface TurnResult {
  /**
   * `unchanged`: the view is the history. `replayed`: a stored plan was applied. `planned`: this call made a new plan.
   */
  outcome: "planned" | "replayed" | "unchanged";
  tokens: Tokens;
  /**
   * False when the view is over the room. A warning gives the numbers.
   */
  fits: boolean;
  /**
   * The view does not fit, or `force` ended above the target. Compact it yourself.
   */
  needsNativeCompaction: boolean;
  warnings: Notice[];
  /**
   * The view, unless the request had `base`.
   */
  messages?: unknown[] | null;
  /**
   * Where each message stands in the history; null for a changed one.
   */
  origins?: (number | null)[] | null;
  delta?: Delta | null;
  /**
   * When this call made one.
   */
  plan?: PlanReport | null;
  /**
   * After `overflowError`: whether the view shrank.
   */
  retry?: boolean | null;
  /**
   * An opaque name for this history and its view.
   */
  revision: string;
  /**
   * The plan in force, for `compact/replay`.
   */
  snapshot?: string | null;
  nudge: Nudge;
  state: KernelState;
}
export interface Nudge {
  /**
   * True when the server has put a nudge at the end of the view.
   */
  shouldInject: boolean;
  /**
   * Of the blocks that it asks for.
   */
  tier: (1 | 2 | 3) | null;
  emergency: boolean;
  usage: number;
  reason:
    | "already-shown"
    | "calls-pending"
    | "emergency"
    | "growth"
    | "little-growth"
    | "little-pending"
    | "low-usage"
    | "no-room"
    | "nothing-pending"
    | "pressure"
    | "side-request";
  /**
   * Ranges that would be accepted now.
   */
  ranges: OfferedRange[];
}
export interface OfferedRange {
  startRef: string;
  endRef: string;
  tokens: number;
}
export interface KernelState {
  /**
   * Calls in a row that made no block.
   */
  compressRejects: number;
  nudge: Stamps;
}
export interface CompressParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * The model's call, so that it is counted once.
   */
  toolCallId?: string | null;
  /**
   * The view that the model saw. Default: the last.
   */
  revision?: string | null;
  state?: HostState | null;
  /**
   * Replacements for the texts that the model reads, by name.
   */
  texts?: {
    [k: string]: string;
  } | null;
  ranges: CompressRange[];
}
export interface CompressRange {
  startRef: string;
  endRef: string;
  summary: string;
  topic?: string;
}
export interface CompressResult {
  blocksCreated: number;
  blockIds: string[];
  /**
   * The size of the ranges that became blocks.
   */
  tokensCompressed: number;
  errors: RangeRefusal[];
  warnings: Notice[];
  /**
   * The tool's result, for the model.
   */
  text: string;
  state: KernelState;
}
export interface RangeRefusal {
  code:
    | "already-covered"
    | "no-saving"
    | "protected"
    | "range-too-small"
    | "summary-too-long"
    | "summary-too-short"
    | "unknown-ref"
    | "unreadable";
  message: string;
}
/**
 * Give `sessionKey` or `state`.
 */
export interface FeedbackParams {
  baseText: string;
  /**
   * The host's name for a conversation.
   */
  sessionKey?: string | null;
  state?: HostState | null;
  /**
   * Replacements for the texts that the model reads, by name.
   */
  texts?: {
    [k: string]: string;
  } | null;
}
export interface FeedbackResult {
  text: string;
  compressRejects: number;
  warnings: Notice[];
}
export interface DecompressParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  blockId: string;
  /**
   * In characters (code points).
   */
  offset?: number;
  /**
   * In characters. Default: all the rest.
   */
  limit?: number | null;
  state?: HostState | null;
}
export interface ToolsParams {
  /**
   * `turns`, `anthropic`, `openai-chat`, `openai-responses`, `gemini`, `ai-sdk`, `pi` or `opencode`.
   */
  format: string;
  /**
   * Default: all four.
   */
  names?: ("compress" | "context_status" | "recall" | "search_context")[] | null;
  /**
   * Replacements for the texts that the model reads, by name.
   */
  texts?: {
    [k: string]: string;
  } | null;
  state?: HostState | null;
}
export interface ToolsResult {
  /**
   * Definitions, in the shape that the format's API takes.
   */
  tools: {
    [k: string]: unknown;
  }[];
  /**
   * A short section to add to the host's own.
   */
  systemPrompt: string;
  warnings: Notice[];
}
export interface CallToolParams {
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * The model's call, so that it is counted once.
   */
  toolCallId?: string | null;
  /**
   * The view that the model saw. Default: the last.
   */
  revision?: string | null;
  state?: HostState | null;
  /**
   * Replacements for the texts that the model reads, by name.
   */
  texts?: {
    [k: string]: string;
  } | null;
  name: string;
  /**
   * As the model gave them, parsed or not.
   */
  arguments?: unknown;
}
export interface CallToolResult {
  text: string;
  isError: boolean;
  warnings: Notice[];
  /**
   * After `compress`.
   */
  state?: KernelState | null;
}
/**
 * The methods that the host answers.
 */
export interface HostMethods {
  /**
   * Ask a model for a summary.
   */
  "host/summarize": {
    params: SummarizeParams;
    result: SummarizeResult | null;
  };
  /**
   * Store a file durably and give its link.
   */
  "host/storeAttachment": {
    params: StoreAttachmentParams;
    result: StoreAttachmentResult | null;
  };
  /**
   * Say what a file costs in tokens.
   */
  "host/priceAttachment": {
    params: PriceAttachmentParams;
    result: PriceAttachmentResult | null;
  };
}
export interface SummarizeResult {
  text?: string | null;
}
export interface StoreAttachmentParams {
  /**
   * The same for the same bytes.
   */
  id: string;
  mediaType: string;
  bytes: number;
  width?: number | null;
  height?: number | null;
  name?: string | null;
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  /**
   * The bytes, in base64.
   */
  data: string;
}
export interface StoreAttachmentResult {
  /**
   * Where the agent can open it. Null is failure.
   */
  link?: string | null;
}
export interface PriceAttachmentParams {
  /**
   * The same for the same bytes.
   */
  id: string;
  mediaType: string;
  bytes: number;
  width?: number | null;
  height?: number | null;
  name?: string | null;
  /**
   * The host's name for a conversation.
   */
  sessionKey: string;
  model?: string | null;
}
export interface PriceAttachmentResult {
  /**
   * Null is unknown.
   */
  tokens?: number | null;
}
/**
 * The `initializationOptions` of `initialize`.
 */
export interface InitializationOptions {
  /**
   * Default: the user's data folder.
   */
  stateDir?: string | null;
  /**
   * A `postgresql://` URL, or `sqlite` for `stateDir`. Default: `TURNFOLD_STORE`, else `sqlite`.
   */
  store?: string | null;
  /**
   * Keeps tenants or applications apart in one store: any name of up to 200 characters. Default: `TURNFOLD_NAMESPACE`, else `default`.
   */
  namespace?: string | null;
  /**
   * `auto`, `estimate`, `o200k_base`, `cl100k_base`, or the path of either's vocabulary.
   */
  tokenizer?: string;
  host?: HostOffers;
  /**
   * The wait for one `host/…` answer.
   */
  hostTimeoutMs?: number;
  /**
   * Tried ahead of the built-in rules.
   */
  models?: ModelRule[];
  recovery?: Recovery1;
  retention?: Retention;
}
/**
 * The `host/…` requests that the host answers.
 */
export interface HostOffers {
  summarize?: boolean;
  storeAttachment?: boolean;
  priceAttachment?: boolean;
}
/**
 * Facts about a family of models. For each fact, the first matching rule that states it wins.
 */
export interface ModelRule {
  /**
   * A regular expression, searched for in `model`, ignoring case.
   */
  pattern: string;
  bound?: boolean | null;
  required?: boolean | null;
  /**
   * It has no effect: every view keeps the order of roles.
   */
  alternate?: boolean | null;
  images?:
    | ("claude" | "claude-4.7" | "gemini-2.5" | "gemini-3" | "gpt-4o" | "gpt-5" | "gpt-5.2" | "gpt-5.5" | "gpt-5.6")
    | null;
}
/**
 * The ways in which the agent can get back what was pruned. A view names only these.
 */
export interface Recovery1 {
  /**
   * It has the `recall` tool.
   */
  tool?: boolean;
  /**
   * It can run this shell command, such as `turnfold recall`, with a key and a handle after it.
   */
  command?: string | null;
  /**
   * It can read the files in `stateDir`.
   */
  files?: boolean;
}
/**
 * What the server deletes as it runs. By default, nothing.
 */
export interface Retention {
  /**
   * What has been unused for this long, such as `30d` or `12h`.
   */
  maxAge?: string | null;
  /**
   * The longest unused, until the namespace is within this, such as `2GB`.
   */
  maxSize?: string | null;
}
/**
 * `capabilities.experimental.turnfold` in the answer to `initialize`.
 */
export interface Capabilities {
  protocolVersion: number;
  methods: string[];
  formats: string[];
  tokenizer: string;
}

export const PROTOCOL_VERSION = 1;

export const INITIALIZATION_OPTIONS = [
  "stateDir",
  "store",
  "namespace",
  "tokenizer",
  "host",
  "hostTimeoutMs",
  "models",
  "recovery",
  "retention",
] as const;

export const ErrorCode = {
  PARSE_ERROR: -32700,
  INVALID_REQUEST: -32600,
  METHOD_NOT_FOUND: -32601,
  INVALID_PARAMS: -32602,
  INTERNAL_ERROR: -32603,
  SERVER_NOT_INITIALIZED: -32002,
  REQUEST_CANCELLED: -32800,
  HISTORY_NOT_HELD: 1001,
  UNKNOWN_HANDLE: 1002,
  STORE_FAILED: 1003,
} as const;
