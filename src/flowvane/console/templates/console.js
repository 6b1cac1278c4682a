// Keyboard triage and live updates. The server renders every page; this only fetches it again.

import { credentials } from "/session.js";

const REFRESH_MS = 3000;
const SETTLE_MS = 1000;
const PATIENCE_MS = 15000;

const $ = (selector, within = document) => within.querySelector(selector);
const rows = () => [...document.querySelectorAll("[data-incident]:not([data-always-selected])")];
const rowOf = (id) => rows().find((row) => row.dataset.incident === id);
const selected = () => $("[data-always-selected]") ?? $(".selected");

/** The verdicts given on this page, the latest last. */
const given = [];
let lastHtml;
let lastPointed = 0;

// Each step waits for the one before, so that quick keys act on the rows they were meant for.
let steps = Promise.resolve();
function inTurn(step) {
  steps = steps.then(step).catch((error) => showToast(`That did not work: ${error.message}`));
  return steps;
}

// ---- Selection

function select(row) {
  if (!row) return;
  $(".selected")?.classList.remove("selected");
  row.classList.add("selected");
  $("a.summary", row).focus({ preventScroll: true }); // so Enter opens it
  row.scrollIntoView({ block: "nearest" });
  history.replaceState(row.dataset.incident, ""); // so Back returns to it
}

function move(by) {
  const all = rows();
  const place = all.indexOf($(".selected"));
  if (by > 0 && place === all.length - 1) $("a[rel=next]")?.click();
  else if (place < 0) select(all.find((row) => row.getBoundingClientRect().top > 0));
  else select(all[place + by]);
}

// ---- Live updates

const keyOf = (node) => `${node.nodeName} ${node.id || node.dataset?.incident || ""}`;

/** Change `old` to match `fresh` in place, which keeps focus, scrolling and what is unfolded. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh) || old.nodeName === "FORM") return;
  if (!(old instanceof Element)) return void (old.nodeValue = fresh.nodeValue);
  if (old.matches(".selected")) fresh.classList.add("selected");
  if (old.nodeName === "DETAILS") fresh.open = old.open;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);

  const spare = Map.groupBy([...old.childNodes], keyOf);
  const children = [...fresh.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    if (kept) patch(kept, child);
    return kept ?? child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}

async function refresh() {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(location.href, { signal, headers: credentials() }).catch(() => null);
  const html = await response?.text();
  const page = new DOMParser().parseFromString(html ?? "", "text/html");
  const cause = $(".refusal p", page)?.textContent ?? "The console is not answering.";
  $("#trouble").textContent = `Not up to date. ${cause}`;
  $("#trouble").hidden = Boolean(response?.ok);
  if (!response?.ok || html === lastHtml) return;
  lastHtml = html;

  // The selected row, or else the one under the pointer, stays where it is on the screen.
  const focused = document.activeElement;
  const anchor = $(".selected") ?? $("[data-incident]:hover");
  const top = anchor?.getBoundingClientRect().top;
  patch($("#live"), $("#live", page));
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  focused.focus({ preventScroll: true });
}

async function keepFresh() {
  const busy = Date.now() - lastPointed < SETTLE_MS; // a button must not move as it is aimed at
  if (!document.hidden && !busy) await inTurn(refresh);
  setTimeout(keepFresh, busy ? SETTLE_MS : REFRESH_MS);
}

// ---- Verdicts

async function post(path, body) {
  const request = { method: "POST", headers: credentials(), body: JSON.stringify(body) };
  const response = await fetch(path, request);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function showToast(message) {
  $("#toast span").textContent = message;
  $("[data-undo-last]").hidden = !given.length;
  $("#toast").hidden = false;
}

async function answer(id, verdict) {
  const { incident, also_changed } = await post(`/api/incidents/${id}/verdict`, { verdict });
  if (verdict !== "undo") given.push(id);
  const others = also_changed.length ? ` That also changed ${also_changed.length} like it.` : "";
  await refresh();
  showToast(`${verdict === "undo" ? "Undone" : `Marked ${verdict}`}: ${incident.summary}.${others}`);
}

async function judge(row, verdict) {
  if (!row || row.querySelector(".tag." + verdict)) return;
  const all = rows();
  const place = all.indexOf(row);
  const nearest = [...all.slice(place + 1), ...all.slice(0, place).reverse()];
  await answer(row.dataset.incident, verdict);
  select(nearest.find((each) => each.isConnected));
}

async function undo(id) {
  if (!id) return;
  if (given.includes(id)) given.splice(given.lastIndexOf(id), 1);
  await answer(id, "undo");
  select(rowOf(id));
}

async function useModel(version) {
  await post("/api/models/active", { version });
  await refresh();
}

// ---- Input

const toggleHelp = () => ($("#help").open ? $("#help").close() : $("#help").showModal());

const KEYS = {
  j: () => inTurn(() => move(1)),
  k: () => inTurn(() => move(-1)),
  b: () => inTurn(() => judge(selected(), "benign")),
  a: () => inTurn(() => judge(selected(), "attack")),
  u: () => inTurn(() => undo(given.at(-1) ?? selected()?.dataset.incident)),
  "/": () => $("[type=search]")?.select(),
  "?": toggleHelp,
};

addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (!$("#live")) return;
  if (target.matches("input, select")) return void (key === "Escape" && target.blur());
  if (!(key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  if ($("#help").open && key !== "?") return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) KEYS[key](); // a held key must not judge a whole queue
});

addEventListener("click", (event) => {
  const row = event.target.closest("[data-incident]");
  const button = event.target.closest("button")?.dataset;
  if (!button) return void (rows().includes(row) && getSelection().isCollapsed && select(row));
  if (event.detail > 1) return; // a double click would land on the row that moved up
  if (button.verdict === "undo") inTurn(() => undo(row.dataset.incident));
  else if (button.verdict) inTurn(() => judge(row, button.verdict));
  else if (button.version) inTurn(() => useModel(Number(button.version)));
  else if ("undoLast" in button) KEYS.u();
  else if ("help" in button) toggleHelp();
  else if ("dismiss" in button) {
    given.length = 0;
    $("#toast").hidden = true;
  }
});

addEventListener("change", ({ target }) => target.matches("select") && target.form.submit());
addEventListener("pointermove", () => (lastPointed = Date.now()));

select(rowOf(history.state));
if ($("#live")) setTimeout(keepFresh, REFRESH_MS);
