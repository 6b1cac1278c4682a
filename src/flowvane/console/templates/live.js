// Keeping a page up to date. The server renders every page; this only fetches it again.

import { credentials } from "/session.js";

const REFRESH_MS = 3000;
const SETTLE_MS = 1000;
export const PATIENCE_MS = 15000;

export const $ = (selector, within = document) => within.querySelector(selector);
export const selected = () => $("[data-always-selected]") ?? $(".selected");
export const stampOf = (row) => row?.querySelector("[data-stamp]")?.dataset.stamp;

let lastHtml;
let lastPointed = 0;
let lastSurprise = 0;

// ---- Turns

// Each step waits for the one before, so that quick keys act on the rows they were meant for.
let steps = Promise.resolve();
let waiting = [];

export function inTurn(step) {
  const turn = { step };
  waiting.push(turn);
  steps = steps.then(async () => {
    try {
      if (waiting.includes(turn)) await step();
    } catch (error) {
      dropWaitingSteps();
      showToast(`That did not work: ${error.message}.`);
    }
    waiting = waiting.filter((each) => each !== turn);
  });
}

/** Keys that were typed ahead were meant for a page that did not come about. */
export const dropWaitingSteps = () => void (waiting = []);

export function showToast(message, details = [], canUndo = false) {
  $("#toast b").textContent = message;
  $("#toast small").textContent = details.join(" ");
  $("[data-do=undoLast]").hidden = !canUndo;
  $("#toast").hidden = false;
}

// ---- Updates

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

/** The page as it is now. Null if it cannot be had, which the page then says. */
async function fetchPage() {
  const request = { signal: AbortSignal.timeout(PATIENCE_MS), headers: credentials() };
  const response = await fetch(location.href, request).catch(() => null);
  const html = await response?.text().catch(() => null);
  const isWhole = Boolean(response?.ok && html);
  if (!isWhole) {
    const cause = $(".refusal p", parse(html ?? ""))?.textContent;
    $("#trouble").textContent = `Not up to date. ${cause ?? "The console is not answering."}`;
  }
  $("#trouble").hidden = isWhole;
  return isWhole ? html : null;
}

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function show(html) {
  if (!html || html === lastHtml) return;
  lastHtml = html;

  // The selected row, or else the one under the pointer, stays where it is on the screen.
  const focused = document.activeElement;
  const anchor = $(".selected") ?? $("[data-incident]:hover");
  const top = anchor?.getBoundingClientRect().top;
  patch($("#live"), $("#live", parse(html)));
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  focused.focus({ preventScroll: true });
}

export const refresh = async () => show(await fetchPage());

/** Whether the selected incident changed too lately for a key to have been meant for it. */
export const hasJustChanged = () => Date.now() - lastSurprise < SETTLE_MS;

export async function keepFresh() {
  // A button must not move as it is aimed at, nor an incident change between a key and its turn.
  const isBusy = () => waiting.length || Date.now() - lastPointed < SETTLE_MS;
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  for (;;) {
    const before = steps;
    const html = document.hidden || isBusy() ? null : await fetchPage();
    if (steps === before && !isBusy()) {
      const stamp = stampOf(selected());
      show(html);
      if (selected() && stampOf(selected()) !== stamp) lastSurprise = Date.now();
    }
    await new Promise((resolve) => setTimeout(resolve, isBusy() ? SETTLE_MS : REFRESH_MS));
  }
}

addEventListener("pointermove", () => (lastPointed = Date.now()));
