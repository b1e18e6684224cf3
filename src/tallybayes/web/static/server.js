// Talking to this tab's workspace.

export class Cancelled extends Error {}

const UNREACHABLE = "The app does not answer. Start it again with `tallybayes app`, and open the address that it prints.";
const connected = request("tabs", {}).then(({ id }) => {
  addEventListener("pagehide", (event) => event.persisted || navigator.sendBeacon(`tabs/${id}/close`));
  return `tabs/${id}`;
});

export const address = async (path) => `${await connected}/${path}`;
export const post = async (path, body = {}) => request(await address(path), body);

async function request(url, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(url, options).catch(() => Promise.reject(new Error(UNREACHABLE)));
  return unwrapped(await response.json().catch(() => ({ error: UNREACHABLE })));
}

function unwrapped(answer) {
  if (answer.cancelled) throw new Cancelled();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

// Unlike fetch, XMLHttpRequest tells how much has been sent.
export async function upload(purpose, file, onShare, signal) {
  const url = await address(`uploads/${purpose}?name=${encodeURIComponent(file.name)}`);
  return new Promise((resolve, reject) => {
    const sending = new XMLHttpRequest();
    sending.open("PUT", url);
    sending.responseType = "json";
    sending.upload.onprogress = (event) => onShare(event.loaded / event.total);
    sending.onload = () => resolve(sending.response ?? { error: UNREACHABLE });
    sending.onerror = () => reject(new Error(`${file.name} could not be sent. Is it a file, and is the app running?`));
    sending.onabort = () => reject(new Cancelled());
    signal.addEventListener("abort", () => sending.abort());
    sending.send(file);
  }).then(unwrapped);
}
