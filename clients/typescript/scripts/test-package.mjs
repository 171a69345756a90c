// Packs the package, installs it in an empty folder, runs the README's JavaScript example there, and checks the types.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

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
  const imports = ["", "/pi", "/opencode", "/ai-sdk"].map((path) => `import "turnfold${path}";`).join("");
  node(["--input-type=module", "--eval", imports]);
  writeFileSync(join(folder, "types.mts"), imports);
  const tsc = fileURLToPath(new URL("../node_modules/typescript/bin/tsc", import.meta.url));
  node([tsc, "types.mts", "--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]);
} finally {
  rmSync(folder, { recursive: true });
}
