// Filters, paging and keys. The listing has a row for each finding, and its first rows are those of
// the cards, in order. Users' text is only ever set as text.
"use strict";

const CARDS_A_PAGE = 24;
const ROWS_A_PAGE = 100;
const MOST_OPTIONS = 2000;

const byId = (id) => document.getElementById(id);
const commas = (count) => count.toLocaleString("en");
const root = document.documentElement;
const form = byId("filters");
const dialog = document.querySelector("dialog");
const cards = [...document.querySelectorAll("#cards > .card")];

let columns; // by field of a finding: its distinct values, and each row's index into them
let matchingCards = [];
let matchingRows = [];
let cardsShown = 0;
let current = -1; // in matchingCards
let enlarged; // the card that the dialog shows

root.classList.add("live");
byId("theme").addEventListener("click", switchTheme);
if (form) start();

async function start() {
  cards.forEach((card, index) => (card.hidden = index >= CARDS_A_PAGE));
  columns = await unpack(byId("listing").textContent);
  for (const select of form.querySelectorAll("select")) fillOptions(select);
  byId("findings").addEventListener("input", applyFilters);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", () => setTimeout(applyFilters)); // fields are cleared afterwards
  byId("more-cards").addEventListener("click", () => showCards(cardsShown + CARDS_A_PAGE));
  byId("more-rows").addEventListener("click", addRows);
  byId("cards").addEventListener("focusin", ({ target }) => {
    current = matchingCards.indexOf(target.closest(".card"));
  });
  byId("cards").addEventListener("click", ({ target }) => {
    const panels = target.closest(".panels");
    if (panels) enlarge(panels.parentElement);
  });
  byId("previous").addEventListener("click", () => step(-1));
  byId("next").addEventListener("click", () => step(1));
  byId("close").addEventListener("click", () => dialog.close());
  dialog.addEventListener("click", ({ target }) => target === dialog && dialog.close());
  dialog.addEventListener("close", () => enlarged.focus());
  document.addEventListener("keydown", onKey);
  applyFilters();
}

function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

// An image may be in several splits.
function partsOf(field, value) {
  return field === "split" ? value.split(", ") : [value];
}

function fillOptions(select) {
  const parts = columns[select.name].values.flatMap((value) => partsOf(select.name, value));
  const names = [...new Set(parts)].filter(Boolean).slice(0, MOST_OPTIONS);
  if (select.name !== "severity") names.sort(new Intl.Collator("en", { numeric: true }).compare);
  select.append(...names.map((name) => new Option(name, name)));
  select.hidden = !names.length;
}

// A test of rows that looks at each distinct value once.
function rowTest(field, accepts) {
  const { values, rows } = columns[field];
  const accepted = values.map(accepts);
  return (row) => accepted[rows[row]];
}

function chosenTests() {
  const { text, ...choices } = Object.fromEntries(new FormData(form));
  const tests = Object.entries(choices)
    .filter(([, choice]) => choice)
    .map(([field, choice]) => rowTest(field, (value) => partsOf(field, value).includes(choice)));
  const fold = (value) => value.normalize().toLowerCase();
  const sought = fold(text.trim());
  if (sought) {
    const holds = (value) => fold(value).includes(sought);
    const places = ["file", "image", "message"].map((field) => rowTest(field, holds));
    tests.push((row) => places.some((test) => test(row)));
  }
  return tests;
}

function applyFilters() {
  const tests = chosenTests();
  const total = columns.rule.rows.length;
  matchingCards = [];
  matchingRows = [];
  for (let row = 0; row < total; row++) {
    if (!tests.every((test) => test(row))) continue;
    if (row < cards.length) matchingCards.push(cards[row]);
    else matchingRows.push(row);
  }
  current = -1;
  for (const about of document.querySelectorAll(".about")) {
    about.hidden = about.dataset.rule !== form.elements.rule.value;
  }
  showCards(CARDS_A_PAGE);
  byId("list").tBodies[0].replaceChildren();
  addRows();
  const matches = tests.length ? `${commas(matchingCards.length + matchingRows.length)} of ` : "";
  byId("status").textContent = `${matches}${commas(total)} finding${total === 1 ? "" : "s"}`;
}

function showCards(count) {
  const shown = new Set(matchingCards.slice(0, count));
  for (const card of cards) card.hidden = !shown.has(card);
  cardsShown = shown.size;
  offerMore(byId("more-cards"), matchingCards.length - cardsShown);
}

function addRows() {
  const body = byId("list").tBodies[0];
  for (const row of matchingRows.slice(body.rows.length, body.rows.length + ROWS_A_PAGE)) {
    const value = (field) => columns[field].values[columns[field].rows[row]];
    const [rule, where, what] = [0, 1, 2].map(() => document.createElement("td"));
    rule.append(element("span", `level ${value("severity")}`, value("severity")), " ", value("rule"));
    where.append(element("p", "where", [value("file"), value("line")].filter(Boolean).join(":")));
    if (value("image") !== value("file")) where.append(element("p", "where aside", value("image")));
    what.append(value("message"));
    body.insertRow().append(rule, where, what);
  }
  byId("list").hidden = !matchingRows.length;
  offerMore(byId("more-rows"), matchingRows.length - body.rows.length);
}

function element(tag, className, textContent) {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function offerMore(button, left) {
  button.hidden = !left;
  button.textContent = `Show more (${commas(left)} left)`;
}

function enlarge(card) {
  enlarged = card;
  current = matchingCards.indexOf(card);
  byId("enlarged").replaceChildren(...card.cloneNode(true).children);
  if (!dialog.open) dialog.showModal();
}

function step(by) {
  const card = matchingCards[current + by];
  if (!card) return;
  current += by;
  if (card.hidden) showCards(cardsShown + CARDS_A_PAGE);
  if (dialog.open) enlarge(card);
  else card.focus();
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const onCard = target.matches(".card");
  const arrows = onCard || dialog.open;
  if (target.matches("select")) return;
  if (target === form.elements.text) {
    if (key !== "Enter" || event.isComposing) return;
    matchingCards[0]?.focus();
  } else if (key === "j" || (arrows && key === "ArrowRight")) step(1);
  else if (key === "k" || (arrows && key === "ArrowLeft")) step(-1);
  else if (key === "Enter" && onCard) enlarge(target);
  else if (key === "/" && !dialog.open) form.elements.text.focus();
  else if (key === "Escape" && !dialog.open) form.reset();
  else return;
  event.preventDefault();
}

function switchTheme() {
  const preferred = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? preferred) === "dark" ? "light" : "dark";
}
