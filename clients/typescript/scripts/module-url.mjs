// What stands for `import.meta.url` in the CommonJS copy. A bundler that writes an ES module leaves no `__filename`.
export const moduleUrl = typeof __filename === "string" ? require("node:url").pathToFileURL(__filename).href : "";
