/** OpenCode stores a compaction as two messages: a question from the user, and the summary as the model's answer. */
import type { Message } from "./opencode-api.js";

const HANDOVER_ENDS = "[turnfold: the shortened conversation ends here]";

/** Moves each handover to the user's side, since a model copies what it seems to have written. */
export function withHandoversFromUser(messages: Message[]): Message[] {
  const handovers = messages.filter((message) => summaryIn(message)?.includes(HANDOVER_ENDS));
  return messages
    .filter((message) => !handovers.includes(message))
    .map((message) => answered(message, handovers) ?? message);
}

/** The latest summary, whoever wrote it, as a message from the user. */
export function lastSummary(messages: Message[]): Message | undefined {
  const summaries = messages.filter(summaryIn);
  return messages.flatMap((message) => answered(message, summaries) ?? []).at(-1);
}

function summaryIn({ info, parts }: Message): string | undefined {
  const isComplete = info.summary === true && info.finish && !info.error;
  return isComplete ? parts.find(({ type }) => type === "text")?.text : undefined;
}

function answered(question: Message, summaries: Message[]): Message | undefined {
  const summary = summaries.findLast(({ info }) => info.parentID === question.info.id);
  const text = summary && summaryIn(summary);
  return text ? { ...question, parts: [{ ...question.parts[0], type: "text", text, synthetic: true }] } : undefined;
}
