// Packs the package, installs it in an empty folder, and runs the first JavaScript example of the README there.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const readme = readFileSync(new URL("../../../README.md", import.meta.url), "utf8");
const example = /^```js\r?\n(.*?)^```/ms.exec(readme)?.[1];
if (!example) throw new Error("README.md has no ```js block.");

const folder = mkdtempSync(join(tmpdir(), "turnfold-package-"));
const data = join(folder, "data"); // the example uses the default state folder
const isolated = { HOME: data, XDG_DATA_HOME: data, LOCALAPPDATA: data, TIKTOKEN_CACHE_DIR: data };
const node = (args, cwd = folder, env = isolated) =>
  execFileSync(process.execPath, args, { cwd, env: { ...process.env, ...env }, stdio: "inherit" });
const npm = (args, cwd) => node([process.env.npm_execpath, ...args, "--loglevel=error"], cwd, {});
try {
  npm(["pack", "--pack-destination", folder], new URL("..", import.meta.url));
  const [tarball] = readdirSync(folder);
  writeFileSync(join(folder, "package.json"), "{}");
  npm(["install", "--no-audit", "--no-fund", `./${tarball}`]);
  writeFileSync(join(folder, "example.mjs"), example);
  node(["example.mjs"]);
  const adapters = ["pi", "opencode", "ai-sdk"].map((name) => `import "turnfold/${name}";`);
  node(["--input-type=module", "--eval", adapters.join("")]);
} finally {
  rmSync(folder, { recursive: true });
}
