// Makes the page interactive. A log's text only ever reaches the document as a text node or an attribute's value.
"use strict";

const PAGE_ROWS = 25;

const number = (value) => value.toLocaleString("en");
const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const chosenPreset = () => document.querySelector("[name=preset]:checked").value;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

/** Takes the keyboard's focus along. */
function jumpTo(node, block) {
  node.tabIndex = -1;
  node.focus({ preventScroll: true });
  node.scrollIntoView({ block });
}

/** Each message's changes, in order. */
function changesByMessage(log, preset) {
  const changes = log.messages.map(() => []);
  for (const change of log.runs[preset].changes) changes[change.message].push(change);
  return changes;
}

const fateAt = (changes, request) => changes.findLast((change) => change.request <= request)?.fate ?? "kept";

/** The charts' cursor, and the map of the messages at that request. */
class Timeline {
  constructor(article, log) {
    Object.assign(this, { article, log, slider: article.querySelector(".request") });
    this.cells = log.messages.map((message, index) => {
      const cell = element("i", "cell");
      cell.dataset.message = index;
      cell.title = `${number(index + 1)}. ${message.role}, ${number(message.tokens)} tokens\n${message.preview}`;
      return cell;
    });
    const map = article.querySelector(".map");
    for (const cell of this.cells) map.append(cell);
    this.slider.addEventListener("input", () => this.draw());
    for (const plot of all(".plot", article)) {
      plot.addEventListener("pointermove", ({ clientX }) => {
        const { left, width } = plot.getBoundingClientRect();
        this.slider.value = 1 + Math.round(((clientX - left) / width) * (log.historyLengths.length - 1));
        this.draw();
      });
    }
  }

  show(changes) {
    this.changes = changes;
    this.draw();
  }

  draw() {
    const { article, log } = this;
    const request = this.slider.valueAsNumber - 1;
    const requests = log.historyLengths.length;
    const counts = {};
    this.cells.forEach((cell, index) => {
      const fate = index < log.historyLengths[request] ? fateAt(this.changes[index], request) : "future";
      counts[fate] = (counts[fate] ?? 0) + 1;
      if (!cell.classList.contains(fate)) cell.className = `cell ${fate}`;
    });
    article.querySelector(".position").textContent = `Request ${number(request + 1)} of ${number(requests)}`;
    for (const cursor of all(".cursor", article)) cursor.style.left = `${(100 * request) / (requests - 1 || 1)}%`;
    for (const size of all("[data-size]", article)) {
      size.textContent = number(log.runs[size.dataset.size].sizes[request]);
    }
    for (const count of all("[data-count]", article)) count.textContent = number(counts[count.dataset.count] ?? 0);
  }
}

/** The table of messages, a page at a time. */
class MessageList {
  constructor(article, log) {
    Object.assign(this, { article, log, first: 0 });
    this.filters = [".find", ".role", ".fate"].map((selector) => article.querySelector(selector));
    for (const filter of this.filters) filter.addEventListener("input", () => this.draw(0));
    article.querySelector(".previous").addEventListener("click", () => this.draw(this.first - PAGE_ROWS));
    article.querySelector(".next").addEventListener("click", () => this.draw(this.first + PAGE_ROWS));
    article.addEventListener("click", ({ target }) => {
      if (target.dataset.message) this.reveal(Number(target.dataset.message));
    });
  }

  show(changes) {
    this.changes = changes;
    this.draw(this.first);
  }

  reveal(index) {
    for (const filter of this.filters) filter.value = "";
    this.draw(index - (index % PAGE_ROWS));
    jumpTo(this.article.querySelector(".messages tbody").rows[index % PAGE_ROWS], "center");
  }

  matching() {
    const [text, role, fate] = this.filters.map((filter) => filter.value.toLowerCase());
    return [...this.log.messages.keys()].filter((index) => {
      const message = this.log.messages[index];
      if (role && message.role !== role) return false;
      if (fate && fateAt(this.changes[index], Infinity) !== fate) return false;
      return message.preview.toLowerCase().includes(text);
    });
  }

  draw(wanted) {
    const { article } = this;
    const matching = this.matching();
    const lastPage = Math.floor((matching.length - 1) / PAGE_ROWS) * PAGE_ROWS;
    this.first = Math.max(0, Math.min(wanted, lastPage));
    const shown = matching.slice(this.first, this.first + PAGE_ROWS);
    article.querySelector(".messages tbody").replaceChildren(...shown.map((index) => this.row(index)));
    article.querySelector(".range").textContent = shown.length
      ? `${number(this.first + 1)}–${number(this.first + shown.length)} of ${number(matching.length)}`
      : "No message matches";
    // Not `disabled`, which would throw the keyboard's focus off the button.
    article.querySelector(".previous").ariaDisabled = this.first === 0;
    article.querySelector(".next").ariaDisabled = this.first >= lastPage;
  }

  row(index) {
    const { role, preview, tokens } = this.log.messages[index];
    const badge = (fate, when) => element("span", `badge ${fate}`, element("i", "cell"), fate, when);
    const badges = this.changes[index].map(({ fate, request }) => badge(fate, ` at ${number(request + 1)}`));
    const begins = element("td", "text preview", preview);
    begins.title = preview;
    return element(
      "tr",
      "",
      element("td", "muted", number(index + 1)),
      element("td", "text", role),
      begins,
      element("td", "", number(tokens)),
      element("td", "text", ...(badges.length ? badges : [badge("kept", "")])),
    );
  }
}

const opened = new Map(); // a log is read when it is first shown

function open(article) {
  const log = JSON.parse(article.querySelector("script").textContent);
  return { log, parts: [new Timeline(article, log), new MessageList(article, log)] };
}

function refresh() {
  const preset = chosenPreset();
  const articles = all("article");
  const article = articles[document.querySelector("#log").selectedIndex];
  for (const each of articles) each.hidden = each !== article;
  for (const each of all("[data-preset]")) each.hidden = each.dataset.preset !== preset;
  for (const each of all("[data-run]")) each.classList.toggle("chosen", each.dataset.run === preset);
  for (const line of all("g.chosen", article)) line.parentNode.append(line); // on top of the others
  if (!opened.has(article)) opened.set(article, open(article));
  const { log, parts } = opened.get(article);
  const changes = changesByMessage(log, preset);
  for (const part of parts) part.show(changes);
}

document.querySelector("nav").addEventListener("change", refresh);
for (const button of all("[data-log]")) {
  button.addEventListener("click", () => {
    document.querySelector("#log").selectedIndex = Number(button.dataset.log);
    refresh();
    jumpTo(document.querySelector("article:not([hidden]) h2"), "start");
  });
}
refresh();
