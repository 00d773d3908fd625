// Keeps the page current by asking for it again, and carries searches on.

const interval = 2000;
const eagerInterval = 400;
const mostWaits = 2;
const waits = new WeakMap();
const toggle = document.querySelector(".live");
const paused = () => toggle?.getAttribute("aria-pressed") === "false";
const count = (page, selector) => page.querySelectorAll(selector).length;

async function load(address) {
  const response = await fetch(address, { headers: { "Interlock-Background": "yes" } });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.getElementById("sign-in")) location.reload();
  // A proxy may answer in the dashboard's place.
  if (!page.getElementById("main")) throw new Error(`status ${response.status}`);
  return page;
}

/** Makes `ours` like `theirs`, and keeps what is the same, so that focus and hover survive. */
function merge(ours, theirs) {
  if (ours.isEqualNode(theirs)) return;
  if (ours.nodeName !== theirs.nodeName || ours.nodeType !== Node.ELEMENT_NODE) return ours.replaceWith(theirs);
  for (const name of ours.getAttributeNames()) if (!theirs.hasAttribute(name)) ours.removeAttribute(name);
  for (const { name, value } of theirs.attributes) if (ours.getAttribute(name) !== value) ours.setAttribute(name, value);
  const [present, wanted] = [[...ours.childNodes], [...theirs.childNodes]];
  wanted.forEach((child, index) => (present[index] ? merge(present[index], child) : ours.append(child)));
  for (const extra of present.slice(wanted.length)) extra.remove();
}

/** On a phone, each cell shows the name of its column. */
function labelCells() {
  for (const cell of document.querySelectorAll("tbody td:not(.pick, .actions)")) {
    cell.dataset.label = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  }
}

function announce() {
  labelCells();
  document.dispatchEvent(new Event("refreshed"));
}

/** A region keeps its numbers through a short wait for new ones, but not through a read that hangs. */
function waitsFor(region, fresh) {
  const waited = count(fresh, ".loading") > count(region, ".loading") ? (waits.get(region) ?? 0) + 1 : 0;
  waits.set(region, waited);
  return waited > 0 && waited <= mostWaits;
}

function update(page, regions) {
  const selection = getSelection();
  for (const region of regions) {
    const fresh = page.getElementById(region.id);
    const isCopying = !selection.isCollapsed && selection.containsNode(region, true);
    if (fresh && !isCopying && !waitsFor(region, fresh)) merge(region, fresh);
  }
  announce();
}

/** The layout alone has no page of its own to mark in the menu or to come back to. */
function adopt(layout) {
  const current = document.querySelector("#pages [aria-current]")?.getAttribute("href");
  for (const link of layout.querySelectorAll("#pages a")) {
    if (link.getAttribute("href") === current) link.setAttribute("aria-current", "page");
  }
  for (const back of layout.querySelectorAll("[name=back]")) back.value = location.href.slice(new URL(".", location).href.length);
  return layout;
}

async function refresh() {
  const isWhole = "refreshes" in document.body.dataset && !paused();
  const wasChanging = count(document, "[data-running]") > 0;
  const page = isWhole ? await load(location.href) : adopt(await load("pulse"));
  if (isWhole && document.getElementById("error") && !page.getElementById("error")) return location.reload();
  update(page, document.querySelectorAll(isWhole ? "[data-live]" : "#pages, #tasks"));
  if (page.getElementById("error")) throw new Error(page.getElementById("error").textContent);
  const jobs = document.getElementById("jobs");
  if (jobs && wasChanging && count(document, "[data-running], #jobs :checked") === 0) {
    jobs.replaceWith((await load(location.href)).getElementById("jobs"));
    announce();
    fillList();
  }
}

async function reporting(work) {
  const offline = document.getElementById("offline");
  try {
    await work();
    offline.hidden = true;
  } catch {
    offline.hidden = document.getElementById("error") !== null;
  }
}

function keepFresh() {
  const isWaiting = count(document, ".loading, [data-running]") > 0;
  setTimeout(async () => {
    if (!document.hidden) await reporting(refresh);
    keepFresh();
  }, isWaiting ? eagerInterval : interval);
}

/** Each request searches for a few milliseconds. This asks until the page is full. */
async function fillList() {
  const list = document.querySelector("#jobs:not([data-live])");
  while (list?.isConnected && count(list, "tbody tr") < list.dataset.length) {
    const next = list.querySelector("[rel=next]");
    if (!next) return;
    const page = await load(next.href);
    const shown = new Set([...list.querySelectorAll("tbody tr")].map((row) => row.dataset.job));
    list.querySelector("tbody").append(...[...page.querySelectorAll("#jobs tbody tr")].filter((row) => !shown.has(row.dataset.job)));
    // What the first answer said of its own place in the list still holds.
    const paging = page.getElementById("paging");
    if (!list.querySelector(".first")) paging.querySelector(".first")?.remove();
    if (paging.querySelector("#no-jobs")) paging.querySelector("#no-jobs").textContent = list.dataset.ifNone;
    merge(list.querySelector("#paging"), paging);
    announce();
  }
}

async function findJob() {
  for (let search = document.getElementById("job-search"); search; ) {
    const next = search.querySelector("[rel=next]").href;
    const further = (await load(next)).getElementById("job-search");
    if (!further) return location.replace(next);
    merge(search, further);
  }
}

toggle?.addEventListener("click", () => toggle.setAttribute("aria-pressed", paused()));
if (document.getElementById("pages")) {
  labelCells();
  keepFresh();
  reporting(fillList);
  reporting(findJob);
}
