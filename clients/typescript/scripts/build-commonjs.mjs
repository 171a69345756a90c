// Writes cjs/, a CommonJS copy of dist/ with the same types, for hosts that cannot `require` an ES module.
import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";

rmSync("cjs", { recursive: true, force: true });
cpSync("dist", "cjs", { recursive: true, filter: (path) => !path.endsWith(".js") });
buildSync({
  entryPoints: readdirSync("dist", { recursive: true })
    .filter((path) => path.endsWith(".js"))
    .map((path) => `dist/${path}`),
  outdir: "cjs",
  format: "cjs",
  platform: "node",
  define: { "import.meta.url": "moduleUrl" },
  inject: ["scripts/module-url.mjs"],
});
writeFileSync("cjs/package.json", '{ "type": "commonjs" }\n');
