// What all screens share: filling in parts, showing failures, and waiting for long work.

import { choices } from "./choices.js";
import { Cancelled, post, upload } from "./server.js";

const POLL_MS = 250;
let retry;

export const $ = (id) => document.getElementById(id);

// Screens are replaced whole, so their events are caught at the document.
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const element = event.target.closest?.(selector);
    if (!element) return;
    if (type === "submit") event.preventDefault();
    handle(element, event);
  });
}

// The parts are HTML that the server has escaped, by the id of the element that each one fills.
export function fill({ parts }) {
  const focused = document.activeElement;
  for (const [id, html] of Object.entries(parts)) {
    const scrolled = $(id)?.querySelector(".scroll");
    const place = [scrolled?.scrollLeft ?? 0, scrolled?.scrollTop ?? 0];
    if ($(id)) $(id).innerHTML = html;
    $(id)?.querySelector(".scroll")?.scrollTo(...place);
  }
  if (focused?.id && !focused.isConnected) $(focused.id)?.focus({ preventScroll: true });
}

export function show(name) {
  for (const screen of document.querySelectorAll(".screen")) screen.hidden = screen.id !== name;
  for (const step of document.querySelectorAll("nav button")) {
    step.ariaCurrent = step.dataset.go === name ? "page" : null;
  }
  $("failure").hidden = true;
  scrollTo(0, 0);
  $(name).querySelector("h1")?.focus({ preventScroll: true });
}

export function fail(error, again) {
  if (error instanceof Cancelled) return;
  retry = again;
  $("failure").hidden = false;
  $("failure-text").textContent = error.message;
  $("retry").hidden = !again;
  scrollTo(0, 0);
}

// What a form says about a file: `reading`, and `unknown` if it is a file for a model.
function readingOf(form) {
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const typed = (name, value) => (form.elements[name] instanceof HTMLSelectElement ? JSON.parse(value) : value);
  const { unknown, not_blank, ...reading } = Object.fromEntries(given.map(([name, value]) => [name, typed(name, value)]));
  return { reading: { ...reading, not_blank: not_blank?.split(",").map((spelling) => spelling.trim()) }, unknown };
}

// The number in a field, with either decimal mark: null if it is empty, and undefined if it is no number.
export function decimalIn(input) {
  if (!input.checkValidity()) return undefined;
  return input.value === "" ? null : Number(input.value.replace(",", "."));
}

function showProgress(stage, share) {
  if ($("stage").textContent !== `${stage}…`) $("stage").textContent = `${stage}…`;
  if (share === null) $("share").removeAttribute("value");
  else $("share").value = share;
}

async function waiting(stage, work, cancel) {
  $("failure").hidden = true;
  showProgress(stage, null);
  $("cancel").onclick = cancel;
  $("working").oncancel = (event) => {
    event.preventDefault();
    cancel();
  };
  $("working").showModal();
  try {
    return await work;
  } finally {
    $("working").close();
  }
}

export async function job(stage, path, body) {
  let running = true;
  const poll = async () => {
    const now = running && (await post("progress").catch(() => null));
    if (running && now?.stage) showProgress(now.stage, now.share);
    if (running) setTimeout(poll, POLL_MS);
  };
  setTimeout(poll, POLL_MS);
  try {
    return await waiting(stage, post(path, body), () => post("cancel").catch(fail));
  } finally {
    running = false;
  }
}

// Draws what the choices give with this change, which joins them only if that succeeds.
export async function draw(stage, path, change = {}) {
  const answer = await job(stage, path, { ...choices, ...change });
  Object.assign(choices, change);
  fill(answer);
  return answer;
}

// Uploads a file and hands it to `use`, which may be tried again with other ways of reading it.
export async function withFile(purpose, file, use) {
  const stage = `Copying ${file.name}`;
  const stop = new AbortController();
  const sending = upload(purpose, file, (share) => showProgress(stage, share), stop.signal);
  const copied = await waiting(stage, sending, () => stop.abort()).catch(fail);
  if (!copied) return;
  const attempt = (how) => use({ id: copied.id, ...how }).catch((error) => fail(error, attempt));
  fill(copied);
  await attempt({});
}

export function onFile(id, handle) {
  on("change", `#${id}`, (input) => {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again once it is mended.
    if (file) handle(file);
  });
}

// If the file cannot be read that way, the form goes back to the way that still holds.
export function onReading(id, handle) {
  on("submit", `#${id}`, (form) =>
    handle(readingOf(form)).catch((error) => {
      form.reset();
      fail(error);
    }),
  );
}

on("change", "[name=sheet]", ({ form }) => form.requestSubmit());
on("click", "[data-pick]", (button) => $(button.dataset.pick).click());
on("click", "#dismiss", () => ($("failure").hidden = true));
on("submit", "#retry", (form) => retry(readingOf(form)));
on("change", "[inputmode=decimal]", (input) => {
  // Showing the number as it was understood settles what 1,000 means.
  if (input.reportValidity()) input.value = decimalIn(input) ?? "";
});
on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.closest(".code").querySelector("pre").textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
