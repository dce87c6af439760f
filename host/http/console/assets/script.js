// Keeps a page fresh without moving its reader, and sends its forms in place. Pages work without it.

const main = document.querySelector("main");
const [live, outage, toast] = ["live", "outage", "toast"].map((id) => document.getElementById(id));

// A slow page rests for this many times as long as it took, so that watching costs the database little.
const REST_FACTOR = 10;
const PAGE_SIZE = 50;
const MOST_SEARCH_STEPS = 20;
const PATIENCE_MS = 60_000;

let timer, toastTimer;
let latestRefresh = 0;
let isPaused = false;
let freshAt = new Date();

async function load(address, options = {}) {
  // A page that was opened with a password in its address passes that on, and fetch refuses it.
  const url = new URL(address, document.baseURI);
  url.username = url.password = "";
  const headers = { Accept: "text/html" };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const outcome = page.getElementById("outcome")?.textContent ?? `The server answered ${response.status}.`;
  return { ok: response.ok, page, outcome };
}

// Makes `node` like `model`, and keeps each part that is still there: with it, focus and what was typed.
function morph(node, model) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (node.data !== model.data) node.data = model.data;
    return;
  }
  for (const name of node.getAttributeNames()) if (!model.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of model.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);

  const kind = (child) => [child.nodeName, child.id, child.dataset?.key, child.getAttribute?.("class")].join();
  const spare = Map.groupBy(node.childNodes, kind);
  const children = [...model.childNodes].map((wanted) => {
    const kept = spare.get(kind(wanted))?.shift();
    if (kept) morph(kept, wanted);
    return kept ?? wanted;
  });
  for (const gone of [...spare.values()].flat()) gone.remove();
  children.forEach((child, place) => {
    if (node.childNodes[place] !== child) node.insertBefore(child, node.childNodes[place] ?? null);
  });
}

// One request searches a bounded span of rows. This goes on until the page is full.
async function finishSearch(page) {
  for (let step = 0; step < MOST_SEARCH_STEPS; step++) {
    const next = page.querySelector("[data-unfinished]");
    const rows = page.querySelector("tbody");
    if (!next || rows.children.length >= PAGE_SIZE) return;
    const further = await load(next.getAttribute("href"));
    if (!further.ok) return;
    rows.append(...further.page.querySelectorAll("tbody tr"));
    page.querySelector(".if-empty").replaceWith(further.page.querySelector(".if-empty"));
    const after = further.page.querySelector("#pager [rel=next]");
    if (after) next.replaceWith(after);
    else next.remove();
  }
}

const isInUse = () => document.querySelector(":popover-open") || !getSelection().isCollapsed;

async function refresh() {
  const [turn, began] = [++latestRefresh, performance.now()];
  let failure;
  try {
    const { ok, page, outcome } = await load(location.href);
    if (ok) await finishSearch(page);
    if (turn !== latestRefresh) return;
    if (!ok) {
      failure = outcome;
    } else if (!isInUse()) {
      const focused = document.activeElement;
      morph(main, page.querySelector("main"));
      if (focused !== document.activeElement) focused.focus({ preventScroll: true });
      document.title = page.title;
      freshAt = new Date();
    }
  } catch {
    failure = "the server does not answer";
  }
  outage.hidden = !failure;
  outage.textContent = failure ? `Not refreshed since ${freshAt.toLocaleTimeString()}: ${failure}` : "";
  plan(failure ? 0 : (performance.now() - began) * REST_FACTOR);
}

function plan(restMs = 0) {
  clearTimeout(timer);
  live.hidden = !main.dataset.refresh;
  if (live.hidden) return;
  const tick = () => (isPaused || document.hidden || isInUse() ? plan() : refresh());
  timer = setTimeout(tick, Math.max(main.dataset.refresh * 1000, Math.min(restMs, PATIENCE_MS)));
}

function showLiveness() {
  live.textContent = isPaused ? "Frozen" : "Live";
  live.title = isPaused ? "Refresh this page again" : "Stop refreshing this page";
  live.classList.toggle("frozen", isPaused);
}

function announce(text, ok) {
  toast.textContent = text;
  toast.className = ok ? "good" : "bad";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), ok ? 5000 : 15_000);
}

async function send(form) {
  const body = new URLSearchParams(new FormData(form));
  const unanswered = { outcome: "The server did not answer, so this may or may not have happened." };
  form.ariaBusy = "true";
  const { ok, outcome } = await load(form.getAttribute("action"), { method: "POST", body }).catch(() => unanswered);
  form.ariaBusy = null;

  const isOpen = form.matches(":popover-open");
  if (isOpen && !ok) {
    form.querySelector(".refusal").textContent = outcome;
    return;
  }
  if (isOpen) form.hidePopover();
  form.reset();
  getSelection().removeAllRanges();
  await refresh();
  announce(outcome, ok);
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || "leaves" in form.dataset) return;
  event.preventDefault();
  if (!form.ariaBusy) send(form);
});

// A blank filter stays out of the address.
document.addEventListener("formdata", ({ formData }) => {
  for (const [name, value] of [...formData]) if (value === "") formData.delete(name);
}, true);

document.addEventListener("toggle", ({ target, newState }) => {
  if (newState === "open") target.querySelector("input, select, button").focus();
}, true);

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || !search || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  search.focus();
});

document.addEventListener("visibilitychange", () => {
  if (!document.hidden && !isPaused && main.dataset.refresh) refresh();
});

live.addEventListener("click", () => {
  isPaused = !isPaused;
  showLiveness();
  if (!isPaused) refresh();
});

showLiveness();
plan();
finishSearch(document).catch(refresh);
document.querySelector("[data-goes-on]")?.submit();
