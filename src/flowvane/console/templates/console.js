// Triage by keyboard and by pointer: which incident is meant, and what is done to it.

import * as actions from "/actions.js";
import { download } from "/exports.js";
import { $, PATIENCE_MS, dropWaitingSteps, hasJustChanged, inTurn, keepFresh, refresh, selected, showToast, stampOf } from "/live.js";

const NAME = "flowvane-analyst";

const rows = () => [...document.querySelectorAll("[data-incident]:not([data-always-selected])")];
const rowOf = (id) => rows().find((row) => row.dataset.incident === id);

/** Once the next page is on its way, keys are meant for that one, and this one ignores them. */
let leftAt = 0;

// ---- Selection

function mark(row) {
  $(".selected")?.classList.remove("selected");
  row.classList.add("selected");
  history.replaceState(row.dataset.incident, ""); // so Back returns to it
}

function select(row) {
  if (!row) return;
  mark(row);
  $("a.summary", row).focus({ preventScroll: true }); // so Enter opens it
  row.scrollIntoView({ block: "nearest" });
}

function move(by) {
  const all = rows();
  const place = all.indexOf($(".selected"));
  if (by > 0 && place === all.length - 1) leave($("a[rel=next]"));
  else if (place < 0) select(all.find((row) => row.getBoundingClientRect().top > 0));
  else select(all[place + by]);
}

function leave(link) {
  if (!link) return;
  leftAt = Date.now();
  dropWaitingSteps();
  link.click();
}

// ---- Verdicts

async function judge(row, verdict, stamp) {
  const all = rows();
  const place = all.indexOf(row);
  const nearest = [...all.slice(place + 1), ...all.slice(0, place).reverse()];
  await actions.give({ [row.dataset.incident]: stamp }, verdict);
  select(nearest.find((each) => each.isConnected));
}

/** A key changes a verdict only on the incident's own page, where that verdict is in plain view. */
function judgeSelected(verdict) {
  const row = selected();
  if (!row) return;
  const { label, stamp } = $("[data-stamp]", row).dataset;
  if (hasJustChanged()) throw new Error("this incident has just changed; look again");
  if (label === verdict || (label && rows().includes(row))) return showToast(`It is already marked ${label}.`);
  return judge(row, verdict, stamp);
}

const undo = (step) => inTurn(async () => select(rowOf(await step())));

// ---- Ticking several

/** The stamp that each box's incident had when it was ticked. */
const ticked = new WeakMap();

function tick(box, checked) {
  if (!box || box.disabled) return;
  box.checked = checked;
  ticked.set(box, stampOf(box.closest("[data-incident]")));
}

const idOf = (box) => box.closest("[data-incident]").dataset.incident;
const boxes = (which) => [...document.querySelectorAll(`.tick:enabled${which}`)];

/** Tick a group, or the whole page. If all of it is ticked already, untick it. */
function tickGroup(ids) {
  const group = boxes("").filter((box) => !ids || ids.split(" ").includes(idOf(box)));
  const checked = !group.every((box) => box.checked);
  for (const box of group) tick(box, checked);
}

function judgeTicked(verdict) {
  const chosen = boxes(":checked");
  const stamps = Object.fromEntries(chosen.map((box) => [idOf(box), ticked.get(box)]));
  if (!chosen.length) return;
  inTurn(() => actions.give(stamps, verdict).finally(() => chosen.forEach((box) => (box.checked = false))));
}

// ---- Input

const toggleHelp = () => ($("#help").open ? $("#help").close() : $("#help").showModal());

const KEYS = {
  j: () => inTurn(() => move(1)),
  k: () => inTurn(() => move(-1)),
  b: () => inTurn(() => judgeSelected("benign")),
  a: () => inTurn(() => judgeSelected("attack")),
  x: () => inTurn(() => tick($(".selected .tick"), !$(".selected .tick")?.checked)),
  u: () => undo(() => actions.undoLast(selected())),
  "/": () => ($("main [type=search]") ?? $("#search input")).select(),
  "?": toggleHelp,
};

/** By a button's `data-do`. Each gets its other data, and its incident as it was when clicked. */
const BUTTONS = {
  judge: ({ verdict }, row, stamp) => inTurn(() => judge(row, verdict, stamp)),
  judgeTicked: ({ verdict }) => judgeTicked(verdict),
  tick: ({ ids }) => tickGroup(ids),
  undo: (_, row) => undo(() => actions.undoShown(row)),
  undoLast: () => undo(() => actions.undoLast()),
  undoNumber: ({ number }) => undo(() => actions.undoNumbers([Number(number)])),
  moveCase: ({ action }, row, stamp) => inTurn(() => actions.moveCase(row.dataset.incident, stamp, action)),
  allow: ({ domain }) => inTurn(() => actions.allow(domain)),
  disallow: ({ domain }) => inTurn(() => actions.disallow(domain)),
  useModel: ({ version }) => inTurn(() => actions.useModel(version)),
  download: ({ file }, row) => inTurn(() => download(row.dataset.incident, file)),
  help: toggleHelp,
  dismiss: () => ($("#toast").hidden = true),
};

function onKey(event) {
  const { key, target } = event;
  if (target.matches("input:not(.tick), select, textarea")) return void (key === "Escape" && target.blur());
  if (!(key in KEYS) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (($("#help").open && key !== "?") || Date.now() - leftAt < PATIENCE_MS) return;
  event.preventDefault();
  if (!event.repeat || "jk".includes(key)) KEYS[key](); // a held key must not judge a whole queue
}

function onClick(event) {
  const row = event.target.closest("[data-incident]") ?? $("[data-always-selected]");
  const data = event.target.closest("button")?.dataset;
  if (!data) return void (rows().includes(row) && getSelection().isCollapsed && select(row));
  if (event.detail > 1) return; // a double click would land on the row that moved up
  BUTTONS[data.do]?.({ ...data }, row, stampOf(row));
}

function onChange({ target }) {
  if (target.matches("select")) target.form.submit();
  else if (target.matches(".tick")) tick(target, target.checked);
}

function onSubmit(event) {
  const form = event.target;
  if (!form.matches("#note, #analyst")) return;
  event.preventDefault();
  if (form.id === "analyst") document.activeElement.blur();
  else inTurn(() => form.elements.text.value && actions.addNote(selected(), form));
}

/** Back and Forward bring back what was typed or chosen before leaving, which the list never saw. */
function onShow({ persisted }) {
  leftAt = 0;
  for (const form of document.querySelectorAll("form:not(#note)")) form.reset();
  $("#analyst input").value = localStorage.getItem(NAME) ?? "";
  if (persisted) inTurn(refresh);
}

if ($("#live")) {
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("change", onChange);
  addEventListener("submit", onSubmit);
  addEventListener("pageshow", onShow);
  addEventListener("focusin", ({ target }) => {
    const row = rows().find((each) => each.contains(target));
    if (row) mark(row);
  });
  $("#analyst input").addEventListener("input", ({ target }) => localStorage.setItem(NAME, target.value));
  select(rowOf(history.state));
  keepFresh();
}
