/** Tools in the AI SDK's shape: Turnfold's own on their way in, and the host's on their way to the server. */
import type { ToolDefinition } from "./bridge.js";

export interface PrunerTool {
  readonly description: string;
  inputSchema: UncheckedSchema;
  execute(input: unknown, options: { toolCallId: string; abortSignal?: AbortSignal }): Promise<string>;
}

/** A Standard Schema that accepts any input, since the server repairs what it can. */
interface UncheckedSchema {
  "~standard": {
    version: 1;
    vendor: string;
    validate(value: unknown): { value: unknown };
    jsonSchema: Record<"input" | "output", () => Record<string, unknown>>;
  };
}

/** What the adapter reads of one of the host's tools. */
interface HostTool {
  description?: unknown;
  inputSchema?: {
    jsonSchema?: unknown;
    "~standard"?: { jsonSchema?: { input(options: { target: string }): unknown } };
  };
  metadata?: { annotations?: { readOnlyHint?: boolean } };
}

const NOT_YET = { description: "Not available now.", schema: { type: "object", properties: {} } };

/** The SDK reads a tool anew for each step, so its definition may come after the tool was handed over. */
export function toolOf(definition: () => ToolDefinition | undefined, execute: PrunerTool["execute"]): PrunerTool {
  const json = () => structuredClone((definition() ?? NOT_YET).schema);
  const jsonSchema = { input: json, output: json };
  return {
    get description() {
      return (definition() ?? NOT_YET).description;
    },
    inputSchema: { "~standard": { version: 1, vendor: "turnfold", validate: (value) => ({ value }), jsonSchema } },
    execute,
  };
}

/** Whether `tools` is the SDK's own map of tools, and not definitions in a provider's shape. */
export function isToolSet(tools: unknown): tools is Record<string, HostTool> {
  return !Array.isArray(tools) && Object.values(Object(tools)).some((tool) => Object(tool).inputSchema);
}

export function definitionsOf(tools: Record<string, HostTool>): Promise<object[]> {
  return Promise.all(
    Object.entries(tools).map(async ([name, { description, inputSchema, metadata }]) => {
      const readOnlyHint = metadata?.annotations?.readOnlyHint;
      const annotations = readOnlyHint === undefined ? undefined : { readOnlyHint };
      return { name, description, parameters: await schemaOf(inputSchema), annotations };
    }),
  );
}

/** It is only counted, and the provider's usage makes up for one that has no JSON form. */
async function schemaOf(schema: HostTool["inputSchema"]): Promise<unknown> {
  try {
    return schema?.["~standard"]?.jsonSchema?.input({ target: "draft-07" }) ?? (await schema?.jsonSchema);
  } catch {
    return undefined;
  }
}
