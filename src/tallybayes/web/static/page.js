// What all screens share: filling in parts, showing failures, and waiting for long work.

import { Cancelled, post, upload } from "./server.js";

const POLL_MS = 250;
export const READING_OPTION = /--(sheet|separator|encoding|decimal|(no-)?header|day-first)/;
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
  for (const [id, html] of Object.entries(parts)) if ($(id)) $(id).innerHTML = html;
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
  $("retry").open ||= READING_OPTION.test(error.message);
  scrollTo(0, 0);
}

export function readingOf(form) {
  const given = [...new FormData(form)].filter(([, value]) => value !== "");
  const typed = (name, value) => (form.elements[name] instanceof HTMLSelectElement ? JSON.parse(value) : value);
  return Object.fromEntries(given.map(([name, value]) => [name, typed(name, value)]));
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

// Uploads a file and hands it to `use`, which may be tried again with other ways of reading it.
export async function withFile(purpose, file, use) {
  const stage = `Copying ${file.name}`;
  const stop = new AbortController();
  const attempt = (reading) => use(reading).catch((error) => fail(error, attempt));
  try {
    await waiting(stage, upload(purpose, file, (share) => showProgress(stage, share), stop.signal), () => stop.abort());
  } catch (error) {
    return fail(error);
  }
  $("retry-form").reset();
  $("retry").open = false;
  return attempt({});
}

export function onFile(id, handle) {
  on("change", `#${id}`, (input) => {
    const [file] = input.files;
    input.value = ""; // So that the same file can be chosen again once it is mended.
    if (file) handle(file);
  });
}

on("click", "[data-pick]", (button) => $(button.dataset.pick).click());
on("click", "#dismiss", () => ($("failure").hidden = true));
on("submit", "#retry-form", (form) => retry(readingOf(form)));
on("click", "[data-copy]", async (button) => {
  await navigator.clipboard.writeText(button.closest(".code").querySelector("pre").textContent);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});
