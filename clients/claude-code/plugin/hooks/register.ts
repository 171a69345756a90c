/** Answers Claude Code's compactions with Turnfold's view, and gives the model `recall` and `search_context`. */
import type { CallToolResult, ProcessParams, ProcessResult, ToolsResult } from "../../../typescript/src/protocol.ts";
import type { Compaction, Host, Message, On, Pruned } from "./api.ts";
import { historyOf, type Marked, rowsOf } from "./rows.ts";
import { compactAt, type Limits, limitsOf, overheadOf, putOff, startAgain } from "./threshold.ts";
import { call, HOST } from "./wire.ts";

const TOOL_PREFIX = "mcp__turnfold__";
const SESSION_KEY = { plugin: "turnfold", key: "sessionKey" } as const;
/** Claude Code does not let the model read outside the project unasked, so views cite no file. */
const RECOVERY = { files: false };
/** With a view above this share of what it replaces, the next compaction would follow at once. */
const MOST_KEPT = 0.85;
/** Claude Code ends the task if the context fills in fewer steps than this, three times in a row. */
const LEAST_STEPS = 3;

/** One that is set wins over the config file. */
interface Options {
  targetRatio: number | undefined;
  bypassSummaries: boolean | undefined;
}

type ToolDefinition = { name: string; description: string; input_schema: object };

const told = new Set<string>();
const subagentsWithRecall = new Set<string | undefined>();
/** By subagent: the steps in its last view, and whether that compaction had come too soon. */
const lastViews = new Map<string | undefined, { steps: number; wasEarly: boolean }>();
/** Undefined until the tools are registered. */
let systemPrompt: string | undefined;

export function register(on: On, given: Options): void {
  // An option that the user has not set comes as "" or false.
  const options = { targetRatio: given.targetRatio || undefined, bypassSummaries: given.bypassSummaries || undefined };

  on("session.start", async ($, event, next) => {
    await registerTools($)
      .then(() => limitsOf($, options.targetRatio))
      .catch((error) => tellOnce($, error));
    return next(event);
  });

  // The model may have changed. Claude Code does not hold its requests for this hook, as it does for the one above.
  on("turn.start", async ($, event, next) => {
    if (systemPrompt && !event.agentId) await limitsOf($, options.targetRatio).catch((error) => tellOnce($, error));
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
    try {
      const pruned = await prune($, event, options);
      // Only a model can follow instructions. Pruning first has still archived the older work, for `search_context`.
      if (!event.instructions) {
        $.ui.log(report(pruned, event.agentId));
        return pruned;
      }
    } catch (error) {
      if (await putOff($, event)) return { skip: `Turnfold will try again later. ${causeOf(error)}` };
      if (!event.instructions) tellOnce($, error);
    }
    if (!event.agentId) await startAgain($);
    return next(event);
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

async function prune($: Host, event: Compaction, options: Options): Promise<Pruned> {
  const { trigger, agentId, instructions, messages: rows } = event;
  const messages = await $.session.messages({ as: "api", agentId });
  if (!Array.isArray(messages)) throw new Error(messages.deny);
  const history = historyOf(messages, rows);
  const key = await sessionKey($);
  await $.state.set(SESSION_KEY, key, { lasts: "transcript" });
  const limits = await limitsOf($, options.targetRatio);
  const params: ProcessParams = {
    sessionKey: key,
    format: "anthropic",
    messages: history,
    force: true,
    recovery: RECOVERY,
    hostName: HOST,
    project: await $.session.root(),
    bypassSummaries: options.bypassSummaries,
    ...(await sizesOf($, agentId, limits, options)),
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
  const { rows: kept, reminders } = rowsOf(pruned, history, rows);
  if (reminders.length && !instructions) {
    const content = [{ type: "text", text: reminders.join("\n\n") } as const];
    await $.session.append({ message: { type: "user", content }, agentId });
  }
  lastViews.set(agentId, { steps: stepsIn(pruned), wasEarly: isEarly });
  if (!agentId) await compactAt($, Math.max(limits.trigger, after + limits.leastGrowth), limits);
  return { messages: kept, tokensBefore: before, tokensAfter: after };
}

function stepsIn(messages: Message[]): number {
  return messages.filter(({ role }) => role === "assistant").length;
}

/** Claude Code gives figures for the main conversation alone. */
async function sizesOf($: Host, agentId: string | undefined, limits: Limits, { targetRatio }: Options) {
  const { tokens, breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const { model, totalTokens } = breakdown;
  const overheadTokens = overheadOf(breakdown);
  if (agentId) {
    const agent = (await $.agent.list()).find(({ id }) => id === agentId);
    const share = Math.min(1, (agent?.contextWindowSize ?? limits.window) / limits.window);
    return { model: agent?.model, contextLimit: Math.floor(limits.threshold * share), overheadTokens, targetRatio };
  }
  // After `/compact` or an overflow, the conversation may be small, and must shrink all the same.
  const goal = targetRatio
    ? { targetRatio: targetRatio * Math.min(1, totalTokens / limits.threshold) }
    : { maxRequestTokens: totalTokens < limits.trigger ? totalTokens : undefined };
  return { model, contextLimit: limits.threshold, overheadTokens, providerReportedTokens: tokens, ...goal };
}

/** Forks and subagents see the handles of the session that they came from, so they share its key. */
async function sessionKey($: Host): Promise<string> {
  const { value } = await $.state.get(SESSION_KEY);
  return typeof value === "string" ? value : `${HOST}:${await $.session.id()}`;
}

function report({ tokensBefore, tokensAfter }: Pruned, agentId: string | undefined): string {
  const [before, after] = [tokensBefore, tokensAfter].map((tokens) => tokens.toLocaleString("en-US"));
  return `Pruned ${agentId ? "a subagent's " : ""}${before} tokens to ${after}, with no summary. Claude can recall the rest.`;
}

function causeOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function tellOnce($: Host, error: unknown): undefined {
  const cause = causeOf(error);
  if (!told.has(cause)) $.ui.log(`Claude Code will write its own summary. ${cause}`);
  told.add(cause);
}
