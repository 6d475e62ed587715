// Labels and undos wait here, in the browser's storage, until outgrow says that they are on the disk.
// Any tab of the same run sends them, in order, so they outlast a reload, a closed tab and a stopped server.

import { oneAtATime } from "./dom.js";
import { call, run, uniqueTime } from "./server.js";

// "change" whenever what is waiting changes, "sent" when outgrow has answered an entry, and "refused" if it turned
// some of that entry down.
export const outbox = new EventTarget();
export let failure = null;

const unstored = new Map(); // what the browser's storage had no room for
const prefix = () => `outgrow ${run.identity} `;
const announce = (name, detail) => outbox.dispatchEvent(new CustomEvent(name, { detail }));

// Each has a key, a path and a body. The oldest comes first.
function waiting() {
  const texts = new Map(unstored);
  try {
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(prefix())) texts.set(key, localStorage.getItem(key));
    }
  } catch {
    // The browser allows no storage, so there is only what this tab remembers.
  }
  return [...texts.keys()].sort().map((key) => ({ key, ...JSON.parse(texts.get(key)) })).filter(({ path }) => path);
}

export const isEmpty = () => waiting().length === 0;

// The labels that are waiting, and have not been undone since.
export function unsavedEntries() {
  const all = waiting(), undone = new Set(all.filter(({ path }) => path === "undo").map(({ body }) => body.time));
  return all.map(({ body }) => body).filter(({ time }) => !undone.has(time));
}

export function post(path, body) {
  const key = prefix() + uniqueTime(), text = JSON.stringify({ path, body });
  try {
    localStorage.setItem(key, text);
  } catch {
    unstored.set(key, text);
  }
  announce("change");
  send();
}

async function sendInOrder() {
  for (let next; (next = waiting()[0]); ) {
    try {
      const { refused } = await call(next.path, next.body);
      if (!unstored.delete(next.key)) localStorage.removeItem(next.key);
      failure = null;
      announce("sent");
      if (Object.keys(refused).length) announce("refused", { path: next.path, refused });
    } catch (error) {
      failure = error;
      return;
    } finally {
      announce("change");
    }
  }
  failure = null;
}

// Tabs take turns. Where there are no locks, an entry may be sent twice, which does no harm.
export const send = oneAtATime(async () => {
  if (!isEmpty()) await navigator.locks.request(prefix(), sendInOrder).catch(sendInOrder);
});

// Resolves once what is waiting now has been sent, whatever is added meanwhile. Rejects if it cannot be sent.
export async function whenSent() {
  const last = waiting().at(-1)?.key;
  while (waiting().some(({ key }) => key === last)) {
    await new Promise((resolve) => outbox.addEventListener("change", resolve, { once: true }));
    if (failure) throw failure;
  }
}

addEventListener("storage", ({ key }) => key?.startsWith(prefix()) && announce("change"));
addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());
