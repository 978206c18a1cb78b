// Fetches the page that the address names, with the token, and keeps it fresh. All HTML is made by the server.
const EVERY = 1000;
const SCROLLING = ".timeline, .scrolls, details > pre";
const main = document.querySelector("main");
const problem = document.querySelector("#problem");
const sources = new WeakMap(); // each part as it was served, before anyone typed in it or opened it
let shown = null;
let latest = 0;
let unreachable = false;

async function ask(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.token}` };
  const response = await fetch(location.origin + path, { ...options, headers }).catch(() => {
    throw new Error(problem.dataset.offline);
  });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function replace(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement.closest("[id]").id;
  for (const open of old.querySelectorAll("details[open]")) {
    const twin = fresh.querySelector(`#${CSS.escape(open.id)}`);
    if (twin) twin.open = true;
  }
  const scrolled = [...old.querySelectorAll(SCROLLING)]
    .map((box) => [box.closest("[id]").id, box.localName, box.scrollLeft, box.scrollTop])
    .filter(([, , left, top]) => left || top);
  old.replaceWith(fresh);
  for (const [id, tag, left, top] of scrolled) document.getElementById(id)?.querySelector(tag)?.scrollTo(left, top);
  const again = focused && document.getElementById(focused);
  if (again) (again.matches("details") ? again.firstElementChild : again).focus({ preventScroll: true });
}

async function refresh() {
  if (location.hash.startsWith("#token=")) {
    localStorage.token = location.hash.slice("#token=".length);
    history.replaceState(null, "", "/");
  }
  const path = location.hash.match(/^#(\/background|\/sessions(\/\w+)?(\?page=\d+)?)$/)?.[1] ?? "/sessions";
  const turn = ++latest;
  const page = document.createElement("template");
  try {
    page.innerHTML = await (await ask(path)).text();
  } catch (error) {
    if (turn === latest) [problem.textContent, unreachable] = [error.message, true];
    return;
  }
  if (turn !== latest) return;
  if (unreachable || path !== shown) [problem.textContent, unreachable] = ["", false];
  const parts = [...page.content.querySelectorAll("[data-part]")];
  for (const part of parts) sources.set(part, part.outerHTML);
  if (path === shown) {
    for (const part of parts) {
      const old = document.getElementById(part.id);
      if (sources.get(old) !== sources.get(part)) replace(old, part);
    }
  } else {
    main.replaceChildren(page.content);
    if (shown) main.focus();
    scrollTo(0, 0);
    shown = path;
  }
  document.title = main.querySelector("h1")?.textContent ?? "Athlete";
}

function on(type, handle) {
  const complain = (error) => (problem.textContent = error.message);
  main.addEventListener(type, (event) => handle(event).catch(complain), true);
}

on("submit", async (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const body = new FormData(form, event.submitter);
    const action = event.submitter?.getAttribute("formaction") ?? form.getAttribute("action");
    const next = await (await ask(action, { method: "POST", body })).text();
    form.reset();
    problem.textContent = "";
    location.hash = next;
  } finally {
    form.ariaBusy = null;
  }
  await refresh();
});

on("keydown", async (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.matches("textarea"))
    event.target.form.requestSubmit();
});

on("toggle", async ({ target }) => {
  if (target.open && target.dataset.source)
    target.lastElementChild.innerHTML = await (await ask(target.dataset.source)).text();
});

on("click", async ({ target: { dataset } }) => {
  if (!dataset.export) return;
  const bytes = await (await ask(dataset.export)).arrayBuffer();
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: dataset.name }).click();
});

addEventListener("hashchange", refresh);
for (;;) {
  if (!document.hidden || !shown) await refresh();
  await new Promise((wake) => setTimeout(wake, EVERY));
}
