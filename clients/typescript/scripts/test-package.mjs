// Packs the package, installs it in an empty folder, runs the README's JavaScript example there, and checks the types
// and the use from CommonJS.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const readme = readFileSync(new URL("../../../README.md", import.meta.url), "utf8");
const example = /^```js\r?\n(.*?)^```/ms.exec(readme)?.[1];
if (!example) throw new Error("README.md has no ```js block.");

const COMMONJS = `
import { Turnfold, TurnfoldError } from "turnfold";
import { createPruner } from "turnfold/ai-sdk";
import { instrument } from "turnfold/otel";

async function activate() {
  instrument();
  const client = new Turnfold();
  const { prepareStep } = await createPruner({ sessionKey: "cjs", contextLimit: 9000, client });
  const step = await prepareStep({ model: "m", messages: [{ role: "user", content: "Hello" }], steps: [] });
  const refusal = await client.recall({ sessionKey: "cjs", handle: "h1" }).catch((error: unknown) => error);
  if (step?.messages.length !== 1 || !(refusal instanceof TurnfoldError)) throw new Error("CommonJS does not work.");
}
void activate();
`;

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

  // As a VS Code extension has it: compiled to CommonJS, in a Node that cannot `require` an ES module.
  npm(["install", "--no-audit", "--no-fund", "@opentelemetry/api@1.9"]);
  writeFileSync(join(folder, "extension.cts"), COMMONJS);
  const tsc = fileURLToPath(new URL("../node_modules/typescript/bin/tsc", import.meta.url));
  node([tsc, "types.mts", "extension.cts", "--strict", "--module", "node16", "--target", "es2022"]);
  node([...(process.features.require_module ? ["--no-experimental-require-module"] : []), "extension.cjs"]);
} finally {
  rmSync(folder, { recursive: true });
}
