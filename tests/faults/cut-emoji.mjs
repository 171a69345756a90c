// Sends a server a prompt that ends in half an emoji, and prints the answer's result.
import { spawn } from "node:child_process";
import { json } from "node:stream/consumers";

const { command, stateDir, output } = await json(process.stdin);
const server = spawn(command[0], command.slice(1), { stdio: ["pipe", "pipe", "inherit"] });

function send(id, method, params) {
  const body = JSON.stringify({ jsonrpc: "2.0", id, method, params });
  server.stdin.write(`Content-Length: ${Buffer.byteLength(body)}\r\n\r\n${body}`);
}

async function* answers() {
  let held = Buffer.alloc(0);
  for await (const chunk of server.stdout) {
    held = Buffer.concat([held, chunk]);
    for (let start; (start = held.indexOf("\r\n\r\n") + 4) > 3; ) {
      const end = start + Number(/\d+/.exec(held.subarray(0, start)));
      if (held.length < end) break;
      yield JSON.parse(held.subarray(start, end));
      held = held.subarray(end);
    }
  }
}

const call = { id: "c1", type: "function", function: { name: "bash", arguments: "{}" } };
const messages = [
  { role: "user", content: output.slice(0, output.indexOf("😅") + 1) },
  { role: "assistant", content: null, tool_calls: [call] },
  { role: "tool", tool_call_id: "c1", content: output },
];
send(1, "initialize", { processId: null, capabilities: {}, initializationOptions: { stateDir, tokenizer: "estimate" } });
for await (const { id, result, error } of answers()) {
  if (error) throw new Error(error.message);
  if (id === 1) send(2, "compact/process", { sessionKey: "chat", format: "openai-chat", messages, contextLimit: 2000 });
  if (id === 2) {
    console.log(JSON.stringify(result));
    server.stdin.end();
  }
}
