// Talks to outgrow, always in the name of the run that this page opened.

const TRUSTED_CLOCK_MS = 5000;

export const run = { identity: "", name: "", classes: [] };
let clockOffset = 0, lastMicroseconds = 0;

// The server is stopped, or another run has its port.
export class Unreachable extends Error {}

export async function call(path, body) {
  const headers = { "Content-Type": "application/json", "Outgrow-Run": run.identity };
  const request = body === undefined ? { headers } : { headers, method: "POST", body: JSON.stringify(body) };
  let reply, text;
  try {
    reply = await fetch(`api/${path}`, request);
    text = await reply.text();
  } catch {
    throw new Unreachable("outgrow is not answering.");
  }
  if (reply.status === 409) throw new Unreachable("This address now serves another run.");
  const content = reply.headers.get("Content-Type") === "application/json" ? JSON.parse(text) : undefined;
  if (!reply.ok) throw new Error(content?.error ?? `outgrow answered with status ${reply.status}.`);
  return content;
}

// Returns the run's status.
export async function openRun() {
  const { run: identity, name, classes, now, status } = await call("run");
  Object.assign(run, { identity, name, classes });
  // Through a tunnel the two clocks may differ, and labels are put in order by the server's.
  const offset = Date.parse(now) - Date.now();
  clockOffset = Math.abs(offset) > TRUSTED_CLOCK_MS ? offset : 0;
  return status;
}

// Now, as the label files write it. The random microseconds keep two tabs from giving the same time.
export function uniqueTime() {
  const microseconds = (Date.now() + clockOffset) * 1000 + Math.floor(Math.random() * 1000);
  lastMicroseconds = Math.max(microseconds, lastMicroseconds + 1);
  const toMilliseconds = new Date(Math.floor(lastMicroseconds / 1000)).toISOString().slice(0, -1);
  return `${toMilliseconds}${String(lastMicroseconds % 1000).padStart(3, "0")}+00:00`;
}
