/**
 * Tells a frozen server from a busy one. A server answers a ping while it plans or waits for a summary, so one that
 * does not, and uses no processor time either, is frozen.
 *
 * Silence is counted in ticks and not by the clock, so a host that was itself blocked or asleep blames nobody.
 */
import { readdirSync, readFileSync } from "node:fs";
import type { Connection } from "./rpc.js";

const TICK_MS = 250;
/** A server that keeps the processor busy may be silent this many times as long. */
const BUSY_FACTOR = 10;
const LEAST_WORK_JIFFIES = 2;

/** Calls `onFrozen` after `patienceMs` of silence. It pings after a third of that. Gives the way to stop watching. */
export function watch(connection: Connection, pid: number | undefined, patienceMs: number, onFrozen: () => void) {
  const patience = Math.max(Math.ceil(patienceMs / TICK_MS), 2);
  let [heard, silentTicks, worked] = [connection.bytesHeard, 0, 0];
  const timer = setInterval(() => {
    silentTicks = heard === connection.bytesHeard ? silentTicks + 1 : 0;
    heard = connection.bytesHeard;
    if (silentTicks === Math.ceil(patience / 3)) {
      connection.request("$/ping").answer.catch(() => undefined); // LSP has every server refuse an unknown `$/` request
      worked = processorJiffies(pid);
    } else if (silentTicks > 0 && silentTicks % patience === 0) {
      const before = worked;
      worked = processorJiffies(pid);
      if (worked - before < LEAST_WORK_JIFFIES || silentTicks >= BUSY_FACTOR * patience) onFrozen();
    }
  }, TICK_MS).unref();
  return () => clearInterval(timer);
}

/**
 * The command may be a wrapper, so its descendants count, and so do those that have ended.
 *
 * Node can read it only on Linux, which is also where a container's quota can slow a server to a crawl.
 */
function processorJiffies(pid: number | undefined): number {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, "latin1");
    const times = stat
      .slice(stat.lastIndexOf(") ") + 2)
      .split(" ")
      .slice(11, 15);
    return [...times.map(Number), ...childrenOf(pid).map(processorJiffies)].reduce((sum, each) => sum + each);
  } catch {
    return 0;
  }
}

/** Linux lists a child under the thread that started it, and some kernels have no such list. */
function childrenOf(pid: number | undefined): number[] {
  return readdirSync(`/proc/${pid}/task`).flatMap((thread) => {
    try {
      return readFileSync(`/proc/${pid}/task/${thread}/children`, "latin1").match(/\d+/g)?.map(Number) ?? [];
    } catch {
      return [];
    }
  });
}
