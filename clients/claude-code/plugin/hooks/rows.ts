/**
 * Turns Claude Code's transcript into a history, and a view back into a transcript.
 *
 * A row shows only its text, calls and results. Images, reminders and what the user typed during a turn are hidden in
 * it, and are lost if it is rebuilt. So the history is made from the Messages API form, which has everything, and each
 * block on the user's side is marked with the row that holds it.
 */
import type { Block, Message, Row } from "./api.ts";

/** `row` is an index into the transcript. Turnfold keeps a field that it does not know. */
export type Marked = Block & { row?: number };

/** Claude Code appends these to a tool's result. Left there, they would be pruned with it. */
const MID_TURN_MESSAGE =
  /<system-reminder>\n([^\n]* sent a (?:new )?message while you were working:\n.*?)\n<\/system-reminder>/gs;
/** The user's own words in such a message. */
const TYPED = /^The user sent a new message while you were working:\n(.+?)(?:\n\nThis is how Claude Code [^\n]*)?$/s;
/** Claude Code's lists of tools and skills. One that is not in a whole row, it writes again, but a request too late. */
const LIST = /^<system-reminder>\nThe following (?:deferred tools|skills)/;
const REMINDER = /<system-reminder>\n(.*?)\n<\/system-reminder>/gs;
const NOTE = "<turnfold-history>";
const STUB = "[turnfold";

export function historyOf(messages: Message[], rows: Row[]): Message<Marked>[] {
  let next = 0;
  const notes = rows.flatMap(({ toolResults = [] }) => toolResults).filter(({ text }) => text.includes(NOTE));
  const isNoted = (list: string) => notes.some(({ text }) => text.includes(`«${list}»`));
  const history = messages.map(({ role, content }) => {
    if (role === "assistant") return { role, content };
    let row: number | undefined;
    const blocks = content.flatMap((block): Marked[] => {
      const shownBy = rowShowing(block, rows, next);
      row = shownBy ?? row;
      next = Math.max(next, (shownBy ?? -1) + 1);
      return withMessagesApart(block, rows[row ?? -1], isNoted).map((each) => ({ ...each, row }));
    });
    const first = blocks.find((block) => block.row !== undefined)?.row;
    return { role, content: blocks.map((block) => ({ ...block, row: block.row ?? first })) };
  });

  const marked = blocksByRow(history);
  if (rows.some((row, at) => row.toolResults?.length && !marked.has(at))) {
    throw new Error("Claude Code showed it only a part of the conversation.");
  }
  return history;
}

/**
 * A row on the user's side stays whole if the view has not changed it, or shows something of it that is not text.
 * So does the first while its own words are there, since it holds the environment and the lists of skills and agents.
 * The model's rows are always rebuilt. That drops their thinking, whose signatures a compaction voids.
 *
 * A rebuilt text would be listed as a prompt in /rewind. So what the user did not type is given apart, as `reminders`.
 */
export function rowsOf(noted: Message<Marked>[], history: Message<Marked>[], rows: Row[]) {
  const before = blocksByRow(history);
  const { view, reminders } = withNotesMoved(noted, before);
  const whole = new Map<number | undefined, Row | undefined>();
  for (const [at, blocks] of blocksByRow(view)) {
    const isUnchanged = JSON.stringify(blocks) === JSON.stringify(before.get(at));
    const isOpening = at === 0 && blocks.some((block) => textOf(block).trim() === rows[0]?.text.trim());
    if (isUnchanged || isOpening || !blocks.every(isText)) whole.set(at, rows[at]);
  }
  function userSide(block: Marked): Row | Row[] {
    const [row, text] = [whole.get(block.row), textOf(block).trim()];
    if (row) return row;
    const isStub = text.startsWith(STUB) && !rows[block.row ?? -1]?.text.includes(text);
    if (block.type !== "text" || !(isStub || LIST.test(text))) return isWrittenAgain(block, rows) ? [] : userRow(block);
    reminders.push(text);
    return [];
  }
  const rebuilt = view.flatMap(({ role, content }) =>
    role === "assistant" ? modelRow(content) : content.flatMap(userSide),
  );
  return { rows: [...new Set(rebuilt)], reminders };
}

/**
 * Only a result that is all text can be rebuilt with a note. A note on another result has tools' output, so it moves to
 * the nearest such result. One on a prompt becomes a reminder.
 */
function withNotesMoved(noted: Message<Marked>[], before: Map<number, Marked[]>) {
  const view = noted.map(({ role, content }) => ({ role, content: content.map((block) => ({ ...block })) }));
  const blocks = view.flatMap(({ role, content }) => (role === "user" ? content : []));
  const withMedia = new Set(blocks.filter((block) => !isText(block)).map(({ row }) => row));
  const canCarry = (block: Marked) => block.type === "tool_result" && !withMedia.has(block.row);
  const reminders: string[] = [];
  for (const [at, block] of blocks.entries()) {
    const text = textOf(block);
    const originals = (before.get(block.row ?? -1) ?? []).map(textOf).filter((each) => text.startsWith(each));
    const start = text.indexOf(NOTE, Math.max(0, ...originals.map(({ length }) => length)));
    if (start < 0 || canCarry(block)) continue;
    const carrier = blocks.slice(0, at).findLast(canCarry) ?? blocks.find(canCarry);
    if (block.type === "tool_result" && carrier?.type === "tool_result") {
      carrier.content = `${textOf(carrier)}\n\n${text.slice(start).trimEnd()}`;
    } else {
      reminders.push(text.slice(start));
      if (block.type === "text") block.text = text.slice(0, start).replace(/\n\n$/, "");
    }
  }
  return { view, reminders };
}

/** Claude Code repeats the reminders of a prompt that is rebuilt, such as CLAUDE.md. As text they would be there twice. */
function isWrittenAgain(block: Marked, rows: Row[]): boolean {
  const row = rows[block.row ?? -1];
  if (!row || row.toolResults?.length || block.type !== "text") return false;
  const text = block.text.trim();
  return text.startsWith("<system-reminder>") && !row.text.includes(text) && text.search(MID_TURN_MESSAGE) < 0;
}

/** A prompt is looked for only as far as the next result, since a later one may have the same words. */
function rowShowing(block: Block, rows: Row[], from: number): number | undefined {
  if (block.type === "tool_result") {
    const at = rows.findIndex((row) => resultIn(row, block.tool_use_id));
    return at < 0 ? undefined : at;
  }
  const text = block.type === "text" ? block.text.trim() : "";
  for (let at = from; at < rows.length; at++) {
    const row = rows[at];
    if (!row || row.toolResults?.length) break;
    if (row.role === "user" && (text ? row.text.trim().startsWith(text) : !row.text)) return at;
  }
  return undefined;
}

function resultIn(row: Row | undefined, id: string) {
  return row?.toolResults?.find(({ tool_use_id }) => tool_use_id === id);
}

/**
 * Only what follows the tool's own output is searched, so that output cannot pass for the user's words.
 * A list that a note already quotes is left out, or each compaction would add a copy.
 */
function withMessagesApart(block: Block, row: Row | undefined, isNoted: (list: string) => boolean): Block[] {
  if (block.type !== "tool_result") return [block];
  const own = resultIn(row, block.tool_use_id)?.text.trim();
  const whole = textOf(block).trimStart();
  if (own === undefined || !whole.startsWith(own)) return [block];
  const found = [...whole.slice(own.length).matchAll(MID_TURN_MESSAGE)];
  const appended = whole
    .slice(own.length)
    .replace(MID_TURN_MESSAGE, "")
    .replace(REMINDER, (reminder, inner) => (LIST.test(reminder) && isNoted(inner) ? "" : reminder));
  if (own + appended === whole) return [block];

  const text = (own + appended).trimEnd();
  const media = Array.isArray(block.content) ? block.content.filter((each) => !isText(each)) : [];
  const content: Block[] = text ? [{ type: "text", text }, ...media] : media;
  return [{ ...block, content }, ...found.map(([, text = ""]): Block => ({ type: "text", text }))];
}

function blocksByRow(messages: Message<Marked>[]): Map<number, Marked[]> {
  const byRow = new Map<number, Marked[]>();
  for (const block of messages.flatMap(({ content }) => content)) {
    if (block.row !== undefined) byRow.set(block.row, [...(byRow.get(block.row) ?? []), block]);
  }
  return byRow;
}

function isText(block: Block): boolean {
  if (block.type !== "tool_result") return block.type === "text";
  return !Array.isArray(block.content) || block.content.every(isText);
}

function textOf(block: Block): string {
  if (block.type !== "tool_result") return block.type === "text" ? block.text : "";
  return Array.isArray(block.content) ? block.content.map(textOf).join("\n") : (block.content ?? "");
}

function modelRow(blocks: Block[]): Row[] {
  const text = blocks.map(textOf).filter(Boolean).join("\n\n");
  const toolUses = blocks
    .filter((block) => block.type === "tool_use")
    .map(({ id, name, input }) => ({ tool_use_id: id, tool: name, input }));
  return text || toolUses.length ? [{ role: "assistant", text, toolUses }] : [];
}

function userRow(block: Block): Row[] {
  const text = textOf(block);
  if (block.type !== "tool_result")
    return text ? [{ role: "user", text: text.replace(TYPED, "$1"), toolUses: [] }] : [];
  const result = { tool_use_id: block.tool_use_id, text, isError: block.is_error ?? false };
  return [{ role: "user", text: "", toolUses: [], toolResults: [result] }];
}
