// Times calls through the client, for `make bench`. Stdin has {stateDir, messages, calls}, and each call is a method,
// its params, and its history's length or null. It prints the seconds for the server's start and for each call.
import { json } from "node:stream/consumers";
import { Turnfold } from "../dist/index.js";

const { stateDir, messages, calls } = await json(process.stdin);
const turnfold = new Turnfold({ stateDir, tokenizer: "estimate" });
const seconds = [];

async function time(work) {
  const start = performance.now();
  await work();
  seconds.push((performance.now() - start) / 1000);
}

try {
  await time(() => turnfold.start());
  for (const [method, params, length] of calls) {
    const history = length ? { messages: structuredClone(messages.slice(0, length)) } : {};
    await time(() => turnfold[method.split("/")[1]]({ ...params, ...history }));
  }
  console.log(JSON.stringify(seconds));
} finally {
  await turnfold.close();
}
