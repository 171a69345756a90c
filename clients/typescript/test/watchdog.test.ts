import assert from "node:assert/strict";
import { once } from "node:events";
import { PassThrough } from "node:stream";
import { test } from "node:test";
import { kill, launch } from "../src/command.js";
import { Connection } from "../src/rpc.js";
import { watch } from "../src/watchdog.js";

const WRAPPER = ["sh", "-c", '"$@"; exit', "sh"];
/** For each line, it uses a tenth of a second of the processor, and then says so. */
const WORKER = `
process.stdin.on("data", () => {
  for (const start = process.cpuUsage(); process.cpuUsage(start).user < 100_000; );
  console.log("done");
});
`;

for (const depth of [0, 1, 2]) {
  test(`the work of a server behind ${depth} wrapper(s) counts`, { skip: process.platform !== "linux" }, async (t) => {
    const wrappers = Array.from({ length: depth }, () => WRAPPER).flat();
    const [program, ...args] = [...wrappers, process.execPath, "--eval", WORKER];
    const child = launch([program, ...args], undefined);
    t.after(() => kill(child));
    async function work() {
      child.stdin.write("\n");
      await once(child.stdout, "data");
    }

    await work();
    t.mock.timers.enable({ apis: ["setInterval"] });
    const [silent, onFrozen] = [new Connection(new PassThrough(), new PassThrough(), assert.fail), t.mock.fn()];
    watch(silent, child.pid, 500, onFrozen);
    t.mock.timers.tick(250);
    await work();
    t.mock.timers.tick(250);
    assert.equal(onFrozen.mock.callCount(), 0);

    kill(child);
    await once(child, "exit");
    t.mock.timers.tick(500);
    assert.equal(onFrozen.mock.callCount(), 1);
  });
}
