// Dialogs, selections, the menu on a phone, and the link that signs in.

function open(button) {
  const dialog = document.getElementById(button.dataset.open);
  const form = dialog.querySelector("form");
  form.reset();
  form.querySelector(".banner")?.remove();
  // A row's button says which queue, process or flag the shared dialog is about.
  for (const [name, value] of Object.entries(button.dataset)) {
    for (const field of form.querySelectorAll(`input[name="${name}"]`)) field.value = value;
    for (const words of form.querySelectorAll(`[data-shows="${name}"]`)) words.textContent = value;
  }
  dialog.showModal();
}

function complain(form, message) {
  form.querySelector(".banner")?.remove();
  const banner = Object.assign(document.createElement("p"), { className: "banner red", role: "alert" });
  banner.textContent = message;
  form.querySelector(".buttons").before(banner);
}

/** Sends a dialog's form in the background, so that a refusal keeps what was typed. */
async function send(form, button) {
  const fields = new URLSearchParams(new FormData(form, button));
  if (form.dataset.with) {
    for (const field of new FormData(document.getElementById(form.dataset.with))) fields.append(...field);
  }
  const address = button.getAttribute("formaction") ?? form.getAttribute("action");
  const response = await fetch(address, { method: "POST", body: fields, headers: { "Interlock-Background": "yes" } });
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  complain(form, page.getElementById("error")?.textContent ?? `The answer was status ${response.status}.`);
}

function countPicked() {
  const bar = document.getElementById("picked");
  if (!bar) return;
  const boxes = [...document.querySelectorAll("tbody [type=checkbox]")];
  const picked = boxes.filter((box) => box.checked).length;
  bar.hidden = picked === 0;
  for (const words of document.querySelectorAll("[data-picked]")) {
    words.textContent = `${picked} job${picked === 1 ? "" : "s"}`;
  }
  const all = document.getElementById("pick-all");
  all.checked = picked > 0 && picked === boxes.length;
  all.indeterminate = picked > 0 && !all.checked;
}

function signInByLink() {
  const form = document.getElementById("sign-in");
  if (!form || location.hash.length < 2) return;
  form.elements.token.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  form.submit();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.open) open(button);
  if (button?.matches("[data-close]")) button.closest("dialog").close();
  if (button?.id === "menu") button.ariaExpanded = button.ariaExpanded !== "true";
});

document.addEventListener("submit", async (event) => {
  const { target: form, submitter: button } = event;
  if (!form.matches("dialog [method=post]")) return;
  event.preventDefault();
  const sending = send(form, button);
  button.disabled = true;
  await sending.catch(() => complain(form, "The dashboard did not answer. The audit log says whether the change was made."));
  button.disabled = false;
});

document.addEventListener("change", ({ target }) => {
  if (target.id === "pick-all") {
    for (const box of document.querySelectorAll("tbody [type=checkbox]")) box.checked = target.checked;
  }
  countPicked();
});
document.addEventListener("refreshed", countPicked);
addEventListener("pageshow", countPicked);
addEventListener("hashchange", signInByLink);
signInByLink();
