/** The two variables that make Claude Code compact at a given size. */

export interface Variables {
  window?: string | undefined;
  percent?: string | undefined;
}

const LEAST_WINDOW = 100_000;
/** Claude Code takes this from its window. The percentage is a share of what is left. */
const REPLY_TOKENS = 20_000;
/** With no percentage, it compacts this far below what is left. */
const MARGIN_TOKENS = 13_000;

/** The window does as much as it can, since a percentage would be too little for a subagent on a smaller model. */
export function variablesFor(size: number): Variables {
  const window = Math.floor(size) + REPLY_TOKENS + MARGIN_TOKENS;
  if (window >= LEAST_WINDOW) return { window: String(window) };
  return { window: String(LEAST_WINDOW), percent: String((100 * size) / (LEAST_WINDOW - REPLY_TOKENS)) };
}
