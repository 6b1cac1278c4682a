// What an analyst decides. Each request names the incident as it was shown, or the verdict by its
// number, and the server refuses it if that has changed.

import { $, PATIENCE_MS, refresh, showToast } from "/live.js";
import { credentials } from "/session.js";

const GIVEN = "flowvane-given";
const MOST_REMEMBERED = 100;

class Refusal extends Error {}

async function post(path, members) {
  const body = JSON.stringify({ ...members, analyst: $("#analyst input").value.trim() });
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(path, { method: "POST", headers: credentials(), body, signal }).catch(() => {
    throw new Error("the console is not answering");
  });
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  await refresh();
  if (!response.ok) throw new (response.status === 409 ? Refusal : Error)(answer.error);
  return answer;
}

// ---- Verdicts

/** The verdicts given in this tab, as `{ ids, numbers }`, the latest last. */
const given = () => JSON.parse(sessionStorage.getItem(GIVEN) ?? "[]");
const remember = (all) => sessionStorage.setItem(GIVEN, JSON.stringify(all.slice(-MOST_REMEMBERED)));

/** After a refused undo, pressing the key again must not reach a colleague's verdict. */
let wasRefused = false;

function report(verb, { incidents, effects }, canUndo) {
  const what = incidents.length > 1 ? `${incidents.length} incidents` : incidents[0].summary;
  showToast(`${verb}: ${what}.`, effects, canUndo);
}

/** `stamps` has the stamp of each incident, by its id. */
export async function give(stamps, verdict) {
  const answer = await post("/api/verdicts", { verdict, incidents: stamps });
  const { numbers } = answer;
  const unreplaced = given().filter((each) => !each.ids.every((id) => id in stamps));
  if (numbers.length) remember([...unreplaced, { ids: Object.keys(stamps), numbers }]);
  report(`Marked ${verdict}`, answer, numbers.length > 0);
}

/** Returns the id of the first incident that it changed. A request that was lost can be repeated. */
export async function undoNumbers(numbers) {
  const forget = () => {
    const rest = given().map((each) => ({ ...each, numbers: each.numbers.filter((n) => !numbers.includes(n)) }));
    remember(rest.filter((each) => each.numbers.length));
  };
  const answer = await post("/api/verdicts/undo", { numbers }).catch((error) => {
    if (error instanceof Refusal) forget();
    wasRefused ||= error instanceof Refusal;
    throw error;
  });
  forget();
  report("Undone", answer, false);
  return answer.incidents[0].id;
}

/** Undo the verdict that a row shows, whoever gave it. */
export async function undoShown(row) {
  const { number, stamp } = $("[data-stamp]", row).dataset;
  if (number) return undoNumbers([Number(number)]);
  const answer = await post(`/api/incidents/${row.dataset.incident}/verdict`, { verdict: "undo", stamp });
  report("Undone", { ...answer, incidents: [answer.incident] }, false);
  return answer.incident.id;
}

/** Undo this tab's last verdict. On the page of a judged incident, only that incident's counts. */
export async function undoLast(row) {
  const { label, number } = row?.querySelector("[data-stamp]").dataset ?? {};
  const own = given().findLast((each) => !number || each.ids.includes(row.dataset.incident));
  if (own) return undoNumbers(number && own.ids.length > 1 ? [Number(number)] : own.numbers);
  if (label && !wasRefused) return undoShown(row);
  showToast("You have no verdict to undo here.");
}

// ---- Case work

export async function addNote(row, form) {
  await post(`/api/incidents/${row.dataset.incident}/notes`, { text: form.elements.text.value });
  form.reset();
}

export async function moveCase(id, stamp, action) {
  await post(`/api/incidents/${id}/${action}`, { stamp });
  if (action === "close") showToast("Closed.", ["It comes back if it grows."]);
  else showToast("Reopened.");
}

export async function allow(domain) {
  await post("/api/allowed", { domain });
  showToast(`${domain} is always allowed.`, ["The next review withdraws what it covers."]);
}

export async function disallow(domain) {
  await post("/api/allowed/remove", { domain });
  showToast(`${domain} is no longer allowed.`, ["The next review judges its traffic again."]);
}

export const useModel = (version) => post("/api/models/active", { version: Number(version) || version });
