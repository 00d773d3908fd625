// Shortcuts. Everything that they do can also be reached with Tab and Enter.

const pageLinks = () => document.querySelectorAll("#pages [data-key]");
let afterG = false;

function moveRow(step) {
  const links = [...document.querySelectorAll("tbody tr")].map((row) => row.querySelector("a, button")).filter(Boolean);
  const current = links.findIndex((link) => link.closest("tr").contains(document.activeElement));
  links[current < 0 ? 0 : current + step]?.focus();
}

const shortcuts = {
  "/": () => (document.querySelector("[data-search]") ?? document.querySelector("[type=search]")).focus(),
  "?": () => document.getElementById("shortcuts").showModal(),
  j: () => moveRow(1),
  k: () => moveRow(-1),
  x: () => document.activeElement.closest("tr")?.querySelector("[type=checkbox]")?.click(),
  g: () => (afterG = true),
};

function listPageKeys(list) {
  const element = (name, ...children) => {
    const made = document.createElement(name);
    made.append(...children);
    return made;
  };
  for (const link of pageLinks()) {
    const name = [...link.childNodes].filter((node) => node.nodeType === Node.TEXT_NODE).map((node) => node.data);
    list.append(element("dt", element("kbd", "g"), " ", element("kbd", link.dataset.key)), element("dd", ...name));
  }
}

function react(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), dialog *");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const link = afterG && [...pageLinks()].find((each) => each.dataset.key === event.key);
  afterG = false;
  const action = link ? () => link.click() : shortcuts[event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

const list = document.getElementById("page-keys");
if (list) {
  listPageKeys(list);
  document.addEventListener("keydown", react);
}
