// Writes src/protocol.ts from protocol/openrpc.json. With --check, fails if the file is out of date.
import { readFile, writeFile } from "node:fs/promises";
import { compile } from "json-schema-to-typescript";

const target = new URL("../src/protocol.ts", import.meta.url);
const source = await readFile(new URL("../../../protocol/openrpc.json", import.meta.url), "utf8");
const { info, methods, components } = JSON.parse(source.replaceAll("#/components/schemas/", "#/definitions/"));

/** The schemas have one type for each method's params, but the method lists only its fields. */
function paramsType(method) {
  const shape = (entries) => JSON.stringify(entries.toSorted(([a], [b]) => a.localeCompare(b)));
  const wanted = shape(method.params.map(({ name, schema }) => [name, schema]));
  const found = Object.entries(components.schemas).find(([, s]) => shape(Object.entries(s.properties)) === wanted);
  if (!found) throw new Error(`No schema matches the params of ${method.name}`);
  return found[0];
}

function table(servedBy) {
  const rows = methods
    .filter((method) => method["x-served-by"] === servedBy)
    .map(({ name, summary, result, ...method }) => [
      name,
      object(
        { params: ref(paramsType({ name, ...method })), result: result?.schema ?? { tsType: "undefined" } },
        summary,
      ),
    ]);
  return object(Object.fromEntries(rows), `The methods that the ${servedBy} answers.`);
}

const ref = (name) => ({ $ref: `#/definitions/${name}` });
const object = (properties, description) => ({
  type: "object",
  description,
  properties,
  required: Object.keys(properties),
});

/** Left to itself, the generator reads "any JSON" as an object, and drops a description inside `anyOf`. */
function tidy(schema) {
  if (schema.anyOf) {
    schema.anyOf.forEach(tidy);
    schema.description ??= schema.anyOf[0].description;
  } else if (schema.properties) {
    Object.values(schema.properties).forEach(tidy);
  } else if (schema.type === "object") {
    schema.additionalProperties ??= true;
  } else if (schema.items) {
    tidy(schema.items);
  } else if (!(schema.type || schema.enum || schema.$ref)) {
    schema.tsType = "unknown";
  }
}

const tables = { ServerMethods: table("server"), HostMethods: table("host") };
Object.values(components.schemas).forEach(tidy);
const types = await compile(
  {
    ...object(
      {
        server: ref("ServerMethods"),
        host: ref("HostMethods"),
        initializationOptions: ref("InitializationOptions"),
        capabilities: ref("Capabilities"),
      },
      "All that crosses the wire.",
    ),
    definitions: { ...components.schemas, ...tables },
  },
  "Protocol",
  {
    additionalProperties: false,
    bannerComment: "// Generated from protocol/openrpc.json by `npm run generate`. Do not edit.",
    style: { printWidth: 120, bracketSpacing: true },
  },
);
const codes = Object.entries(components.errors).map(([name, { code }]) => `  ${name}: ${code},\n`);
const options = Object.keys(components.schemas.InitializationOptions.properties).map((name) => `  "${name}",\n`);
const text = `${types}
export const PROTOCOL_VERSION = ${Number(info.version)};

export const INITIALIZATION_OPTIONS = [
${options.join("")}] as const;

export const ErrorCode = {
${codes.join("")}} as const;
`;

if (!process.argv.includes("--check")) {
  await writeFile(target, text);
} else if ((await readFile(target, "utf8")).replaceAll("\r\n", "\n") !== text) {
  console.error("src/protocol.ts does not match protocol/openrpc.json. Run `npm run generate`.");
  process.exitCode = 1;
}
