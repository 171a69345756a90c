/** Answers Claude Code's compactions with Turnfold's view, and gives the model `recall` and `search_context`. */
import type { CallToolResult, ProcessParams, ProcessResult, ToolsResult } from "../../../typescript/src/protocol.ts";
import type { Compacted, Compaction, Host, Message, On } from "./api.ts";
import { historyOf, type Marked, rowsOf } from "./rows.ts";
import { commandFor, resultOf } from "./wire.ts";

const TIMEOUT_MS = 120_000;
const TOOL_PREFIX = "mcp__turnfold__";
const SESSION_KEY = { plugin: "turnfold", key: "sessionKey" } as const;
/** Claude Code does not let the model read outside the project unasked, so views cite no file. */
const RECOVERY = { files: false };
/** The rows of `/context` that are sent beside the messages. */
const OVERHEAD = ["system_prompt", "system_tools", "mcp_tools"];
/** With a view above this share of what it replaces, the next compaction would follow at once. */
const MOST_KEPT = 0.85;
/** Claude Code ends the task if the context fills in fewer steps than this, three times in a row. */
const LEAST_STEPS = 3;

interface Options {
  targetRatio: number;
  bypassSummaries: boolean;
}

type ToolDefinition = { name: string; description: string; input_schema: object };

const told = new Set<string>();
const subagentsWithRecall = new Set<string | undefined>();
/** By subagent: the steps in its last view, and whether that compaction had come too soon. */
const lastViews = new Map<string | undefined, { steps: number; wasEarly: boolean }>();
/** Undefined until the tools are registered. */
let systemPrompt: string | undefined;

export function register(on: On, options: Options): void {
  on("session.start", async ($, event, next) => {
    await registerTools($).catch((error) => tellOnce($, error));
    return next(event);
  });

  on("prompt.compose", async (_, event, next) => {
    const prompt = await next(event);
    if (!systemPrompt) return prompt;
    return { sections: [...prompt.sections, { id: "turnfold:recall", text: systemPrompt, scope: "session" }] };
  });

  on("tool.offer", { tool: "mcp__turnfold__recall" }, async (_, event, next) => {
    const offer = await next(event);
    if (offer.isOffered) subagentsWithRecall.add(event.agentId);
    return offer;
  });

  on("tool.call", { tool: ["mcp__turnfold__recall", "mcp__turnfold__search_context"] }, async ($, event) => {
    const { tool, handle, offset, query } = event;
    const params = { sessionKey: await sessionKey($), name: tool.slice(TOOL_PREFIX.length) };
    try {
      const answer = await call<CallToolResult>($, "kernel/callTool", {
        ...params,
        arguments: { handle, offset, query },
      });
      return answer.isError ? { deny: answer.text } : { result: answer.text };
    } catch (error) {
      tellOnce($, error);
      return { deny: `${params.name} is not available now. Go on without it.` };
    }
  });

  on("session.compact", async ($, event, next) => {
    // A subagent whose list of tools leaves out `recall` could not follow a handle.
    if (!systemPrompt || (event.agentId && !subagentsWithRecall.has(event.agentId))) return next(event);
    if (event.trigger === "precompute") return { skip: "Turnfold needs no summary ahead of time." };
    // Only a model can follow instructions. Pruning first still archives the older work, for `search_context`.
    const pruned = await prune($, event, options).catch((error) =>
      event.instructions ? undefined : tellOnce($, error),
    );
    return pruned && !event.instructions ? pruned : next(event);
  });
}

async function registerTools($: Host): Promise<void> {
  const params = { format: "anthropic", names: ["recall", "search_context"] };
  const toolset = await call<ToolsResult>($, "kernel/tools", params);
  for (const { name, description, input_schema: inputSchema } of toolset.tools as ToolDefinition[]) {
    await $.tool.register({
      name,
      description,
      inputSchema,
      isDeferred: false,
      isReadOnly: true,
      isConcurrencySafe: true,
    });
  }
  systemPrompt = toolset.systemPrompt;
}

async function prune($: Host, { trigger, agentId, messages: rows }: Compaction, options: Options): Promise<Compacted> {
  const messages = await $.session.messages({ as: "api", agentId });
  if (!Array.isArray(messages)) throw new Error(messages.deny);
  const history = historyOf(messages, rows);
  const key = await sessionKey($);
  await $.state.set(SESSION_KEY, key, { lasts: "transcript" });
  const params: ProcessParams = {
    sessionKey: key,
    format: "anthropic",
    messages: history,
    force: true,
    recovery: RECOVERY,
    bypassSummaries: options.bypassSummaries,
    ...(await sizesOf($, agentId, options)),
  };
  const view = await call<ProcessResult>($, "compact/process", params);
  const { before, after } = view.tokens;

  const last = lastViews.get(agentId);
  lastViews.delete(agentId);
  const isEarly = trigger === "auto" && last !== undefined && stepsIn(history) - last.steps < LEAST_STEPS;
  if (!view.fits || after > MOST_KEPT * Math.min(before, params.contextLimit) || (isEarly && last.wasEarly)) {
    throw new Error("Pruning would not free enough room.");
  }
  const pruned = view.messages as Message<Marked>[];
  lastViews.set(agentId, { steps: stepsIn(pruned), wasEarly: isEarly });
  return { messages: rowsOf(pruned, history, rows), tokensBefore: before, tokensAfter: after };
}

function stepsIn(messages: Message[]): number {
  return messages.filter(({ role }) => role === "assistant").length;
}

/** The limit is the size at which Claude Code compacts. It gives figures for the main conversation alone. */
async function sizesOf($: Host, agentId: string | undefined, { targetRatio }: Options) {
  const { tokens, breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const { model, categories, totalTokens, rawMaxTokens, autoCompactThreshold: limit = rawMaxTokens } = breakdown;
  const overhead = categories.filter(({ id = "" }) => OVERHEAD.includes(id));
  const overheadTokens = overhead.reduce((sum, category) => sum + category.tokens, 0);
  if (agentId) {
    const agent = (await $.agent.list()).find(({ id }) => id === agentId);
    const window = Math.min(rawMaxTokens, agent?.contextWindowSize ?? rawMaxTokens);
    return {
      model: agent?.model,
      contextLimit: Math.floor((limit * window) / rawMaxTokens),
      overheadTokens,
      targetRatio,
    };
  }
  // After `/compact` or an overflow, the conversation is smaller than the limit, and must shrink all the same.
  const share = Math.min(1, totalTokens / limit);
  return {
    model,
    contextLimit: limit,
    overheadTokens,
    targetRatio: targetRatio * share,
    providerReportedTokens: tokens,
  };
}

/** Forks and subagents see the handles of the session that they came from, so they share its key. */
async function sessionKey($: Host): Promise<string> {
  const { value } = await $.state.get(SESSION_KEY);
  return typeof value === "string" ? value : `claude-code:${await $.session.id()}`;
}

/** A hook can keep no server between events, so each call starts one. `$.process.run` would truncate a large view. */
async function call<Result>($: Host, method: string, params: object): Promise<Result> {
  const argv = commandFor(method, await $.env.get("TURNFOLD_COMMAND"));
  const output = { stdout: "", stderr: "" };
  await new Promise<void>((resolve, reject) => {
    const timer = $.clock.after(TIMEOUT_MS, () => reject(new Error(`No answer in ${TIMEOUT_MS} ms.`)));
    read($.process.spawn({ argv, input: JSON.stringify(params) }), output)
      .then(resolve, (cause) => reject(notFound(argv, cause)))
      .finally(() => timer.cancel());
  });
  return resultOf(output);
}

async function read(chunks: ReturnType<Host["process"]["spawn"]>, output: { stdout: string; stderr: string }) {
  for await (const { stream, text } of chunks) output[stream] += text;
}

function notFound([program]: string[], cause: Error): Error {
  return new Error(
    `Could not run \`${program}\` (${cause.message}). Run \`turnfold setup\` again, or check TURNFOLD_COMMAND.`,
  );
}

function tellOnce($: Host, error: unknown): undefined {
  const cause = error instanceof Error ? error.message : String(error);
  if (!told.has(cause)) $.ui.log(`Claude Code will write its own summary. ${cause}`);
  told.add(cause);
}
