/** A home, a project and a provider that last for one test. */
import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { text } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { fileURLToPath } from "node:url";
import { CHAT_API } from "./chat-api.ts";
import { type Api, Provider, type Script } from "./provider.ts";
import { CHAPTERS, chapter, PNG, WINDOW } from "./task.ts";

export const MODULES = fileURLToPath(new URL("../node_modules", import.meta.url));
export const PACKAGE = join(MODULES, "turnfold");
/** Installed from the wheel. It is not on a host's PATH. */
export const TURNFOLD = join(MODULES, "../.venv/bin/turnfold");

/** A host's own settings, and whether `turnfold setup` is run for it. */
export type Settings = { isSetUp?: boolean } & Record<string, unknown>;

export class Sandbox {
  readonly home = realpathSync(mkdtempSync(join(tmpdir(), "turnfold-host-")));
  readonly project = join(this.home, "project");
  readonly provider: Provider;
  /** Nothing is inherited, so a host finds no keys and no settings of the user's. */
  readonly env: Record<string, string> = {
    HOME: this.home,
    TMPDIR: this.home,
    PATH: [join(this.home, "bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(delimiter),
  };
  readonly #children: ChildProcessWithoutNullStreams[] = [];

  static async open(test: TestContext, script: Script, api: Api<unknown> = CHAT_API): Promise<Sandbox> {
    const sandbox = new Sandbox(script, api);
    test.after(() => sandbox.#close());
    await sandbox.provider.listen();
    // Should a host's offline switches miss a request, it comes to the provider, and the test fails.
    const { origin } = sandbox.provider;
    Object.assign(sandbox.env, { HTTP_PROXY: origin, HTTPS_PROXY: origin, NO_PROXY: "127.0.0.1" });
    return sandbox;
  }

  private constructor(script: Script, api: Api<unknown>) {
    this.provider = new Provider(script, WINDOW, api);
    for (let number = 1; number <= CHAPTERS; number++) this.write(`project/chapter-${number}.txt`, chapter(number));
    this.write("project/cover.png", Buffer.from(PNG, "base64"));
  }

  write(path: string, content: string | Buffer | object, mode?: number): string {
    const file = join(this.home, path);
    mkdirSync(dirname(file), { recursive: true });
    const isRaw = typeof content === "string" || Buffer.isBuffer(content);
    writeFileSync(file, isRaw ? content : JSON.stringify(content), { mode });
    return file;
  }

  /** Puts a host on PATH, as if the user had installed it. */
  provide(name: string, ...command: string[]): void {
    const words = command.map((word) => `'${word.replaceAll("'", "'\\''")}'`);
    this.write(`bin/${name}`, `#!/bin/sh\nexec ${words.join(" ")} "$@"\n`, 0o755);
  }

  async turnfold(...args: string[]): Promise<string> {
    const { code, stdout, stderr } = await this.run(TURNFOLD, args);
    assert.equal(code, 0, stdout + stderr);
    return stdout;
  }

  async setUp(host: string, config?: string): Promise<void> {
    if (config) this.write(".config/turnfold/config.toml", config);
    await this.turnfold("setup", host, "--yes");
  }

  /** What `turnfold doctor` says of a host. */
  async examine(host: string): Promise<string> {
    const { findings } = JSON.parse((await this.run(TURNFOLD, ["doctor", "--json"])).stdout);
    const own = (findings as Record<string, string>[]).filter(({ check }) => check === host);
    return own.map(({ level, message }) => `${level}: ${message}`).join("\n");
  }

  /** Each folder and file of the home, with its content. */
  contents(): string[][] {
    return readdirSync(this.home, { recursive: true, withFileTypes: true }).map((entry) => {
      const path = join(entry.parentPath, entry.name);
      return entry.isFile() ? [path, readFileSync(path, "base64")] : [path];
    });
  }

  spawn(program: string, args: string[]): ChildProcessWithoutNullStreams {
    const child = spawn(program, args, { cwd: this.project, env: this.env });
    this.#children.push(child);
    return child;
  }

  async run(program: string, args: string[]): Promise<{ code: number; stdout: string; stderr: string }> {
    const child = this.spawn(program, args);
    child.stdin.end();
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    return { code, stdout, stderr };
  }

  async #close(): Promise<void> {
    await Promise.all(this.#children.map((child) => child.kill("SIGKILL") && once(child, "exit")));
    this.provider.close();
    rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}
