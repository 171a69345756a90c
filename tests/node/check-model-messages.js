// Reads a JSON array of messages on stdin. Writes, for each, null or why the AI SDK refuses it.
import { json } from "node:stream/consumers";
import { modelMessageSchema } from "ai";

const messages = await json(process.stdin);
console.log(JSON.stringify(messages.map((message) => modelMessageSchema.safeParse(message).error?.message ?? null)));
