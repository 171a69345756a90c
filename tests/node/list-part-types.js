// Writes, as a JSON array, every value that a `type` field may have in the AI SDK's schema of a message.
import { modelMessageSchema } from "ai";
import { z } from "zod";

const types = new Set();
JSON.stringify(z.toJSONSchema(modelMessageSchema, { unrepresentable: "any", io: "input" }), (key, value) => {
  if (key === "type" && value?.const) types.add(value.const);
  return value;
});
console.log(JSON.stringify([...types]));
