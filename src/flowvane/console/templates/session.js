// Signing in without a cookie, which a browser would send to every other port of this host.

const KEY = "flowvane-session";
const WANTED = "flowvane-wanted";
const WANTED_MS = 600_000;

/** The header that shows the console that this browser has signed in. */
export const credentials = () => ({ Authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}` });

// A page that was opened with the token brings the session key.
const offered = document.querySelector("meta[name=session]");
if (offered) localStorage.setItem(KEY, offered.content);

const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(history.state, "", address);
}

// A link cannot carry a header, so it leads to the sign-in page, and the real one is fetched here.
// The request blocks, so the page is whole before the browser paints it or restores its scrolling.
if (document.querySelector("#sign-in") && localStorage.getItem(KEY)) {
  const request = new XMLHttpRequest();
  request.open("GET", location.href, false);
  request.setRequestHeader("Authorization", credentials().Authorization);
  request.send();
  const page = new DOMParser().parseFromString(request.responseText, "text/html");
  for (const unneeded of page.querySelectorAll("noscript")) unneeded.remove();
  document.title = page.title;
  document.body.replaceWith(page.body);
}

// Someone who followed a link may sign in by the printed address, which is the overview's.
const form = document.querySelector("#sign-in");
if (form) {
  localStorage.setItem(WANTED, JSON.stringify({ href: address.href, time: Date.now() }));
  for (const [name, value] of address.searchParams) {
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name, value }));
  }
} else if (offered) {
  const { href, time } = JSON.parse(localStorage.getItem(WANTED) ?? "{}");
  localStorage.removeItem(WANTED);
  const waited = Date.now() - time;
  if (address.pathname === "/" && href !== address.href && waited < WANTED_MS) location.replace(href);
}
