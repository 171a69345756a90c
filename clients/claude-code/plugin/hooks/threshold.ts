/** Makes Claude Code compact at Turnfold's trigger, through two of its environment variables. */
import type { PlanResult, ProcessParams } from "../../../typescript/src/protocol.ts";
import type { Breakdown, Compaction, Host } from "./api.ts";
import { call, HOST } from "./wire.ts";

const LEAST_WINDOW = 100_000;
/** Claude Code takes this from its window. The percentage is a share of what is left. */
const REPLY_TOKENS = 20_000;
/** With no percentage, it compacts this far below what is left. */
const MARGIN_TOKENS = 13_000;
/** The rows of `/context` that are sent beside the messages. */
const OVERHEAD = ["system_prompt", "system_tools", "mcp_tools"];
/** A view that stays above the target may still grow by this share of the way from the target to the trigger. */
const LEAST_GROWTH = 2 / 3;
/** It may always grow by one large step. */
const STEP_TOKENS = 4000;

export interface Limits {
  model: string;
  /** Claude Code's window, and where it would compact, under the user's own settings. */
  window: number;
  threshold: number;
  /** Where Turnfold would prune. */
  trigger: number;
  leastGrowth: number;
}

interface Variables {
  window?: string | undefined;
  percent?: string | undefined;
}

let measured: Limits | undefined;
/** The size at which Claude Code now compacts, if that is below its own threshold. */
let lowered: number | undefined;
/** The number of rows at the last compaction that was put off. If it comes again, the provider has refused them. */
let putOffAt: number | undefined;

export function overheadOf({ categories }: Breakdown): number {
  return categories.reduce((sum, { id = "", tokens }) => sum + (OVERHEAD.includes(id) ? tokens : 0), 0);
}

/** They are measured once for each model, and from then on Claude Code compacts at Turnfold's trigger. */
export async function limitsOf($: Host, targetRatio: number | undefined): Promise<Limits> {
  const chosen = await $.session.model();
  if (measured?.model === chosen) return measured;
  measured = undefined;
  await setVariables($, await usersVariables($));
  const { breakdown } = (await $.session.usage({ breakdown: "summary" })).context;
  const { model, rawMaxTokens: window, autoCompactThreshold: threshold = window } = breakdown;
  const empty: ProcessParams = {
    sessionKey: HOST,
    format: "anthropic",
    messages: [],
    model,
    contextLimit: window,
    overheadTokens: overheadOf(breakdown),
    targetRatio,
  };
  const { trigger, target } = (await call<PlanResult>($, "compact/plan", empty)).tokens;
  const leastGrowth = Math.max(LEAST_GROWTH * (trigger - target), STEP_TOKENS);
  const limits = { model: chosen, window, threshold, trigger, leastGrowth };
  measured = limits;
  await compactAt($, trigger, limits);
  return limits;
}

export async function compactAt($: Host, size: number, { threshold }: Limits): Promise<void> {
  lowered = size < threshold ? size : undefined;
  await setVariables($, lowered ? variablesFor(lowered) : await usersVariables($));
}

/** After Claude Code's own summary, the conversation is small again. */
export async function startAgain($: Host): Promise<void> {
  if (measured) await compactAt($, measured.trigger, measured);
}

/** They are kept in the environment, which outlasts a reload of the plugin, and reaches a `claude` that this one starts. */
async function usersVariables($: Host): Promise<Variables> {
  const saved = await $.env.get("TURNFOLD_USERS_COMPACTION");
  if (saved) return JSON.parse(saved);
  const window = await $.env.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW");
  const percent = await $.env.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE");
  await $.env.set("TURNFOLD_USERS_COMPACTION", JSON.stringify({ window, percent }));
  return { window, percent };
}

async function setVariables($: Host, { window, percent }: Variables): Promise<void> {
  await $.env.set("CLAUDE_CODE_AUTO_COMPACT_WINDOW", window);
  await $.env.set("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", percent);
}

/** No summary is wanted at a size that only Turnfold asked for. So the threshold goes up, and true is given. */
export async function putOff($: Host, { trigger, agentId, messages }: Compaction): Promise<boolean> {
  if (trigger !== "auto" || agentId || !measured || !lowered) return false;
  const { totalTokens } = (await $.session.usage({ breakdown: "summary" })).context.breakdown;
  if (totalTokens >= measured.threshold || putOffAt === messages.length) return false;
  putOffAt = messages.length;
  await compactAt($, Math.max(totalTokens, lowered) + measured.leastGrowth, measured);
  return true;
}

/** The window does as much as it can, since a percentage would be too little for a subagent on a smaller model. */
function variablesFor(size: number): Variables {
  const window = Math.floor(size) + REPLY_TOKENS + MARGIN_TOKENS;
  if (window >= LEAST_WINDOW) return { window: String(window) };
  return { window: String(LEAST_WINDOW), percent: String((100 * size) / (LEAST_WINDOW - REPLY_TOKENS)) };
}
