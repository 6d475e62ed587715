// Opens the view that the address names, and keeps the page in step with the run.

import { browseView } from "./browse.js";
import { $, oneAtATime, onPress } from "./dom.js";
import { say, showTrouble } from "./footer.js";
import { handleKey } from "./keyboard.js";
import { restoreSteps } from "./labelling.js";
import { outbox, send } from "./outbox.js";
import { queueView } from "./queue.js";
import { refit, showRefit } from "./refit.js";
import { call, openRun, run } from "./server.js";

const POLL_MS = 2000;
const VIEWS = { browse: browseView, audit: queueView, gain: queueView, improve: queueView };
let view, status, hasSent = false;

function openView() {
  const [, wanted, query] = location.hash.match(/^#?([^?]*)(.*)/);
  const name = Object.hasOwn(VIEWS, wanted) ? wanted : "browse";
  if (view !== VIEWS[name]) view?.close();
  view = VIEWS[name];
  for (const { node } of Object.values(VIEWS)) node.hidden = node !== view.node;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.dataset.view === name ? "page" : null;
  if (document.activeElement.matches("a")) document.activeElement.blur(); // so that Space and Enter reach the view
  say();
  view.open(name, new URLSearchParams(query));
}

function showStatus() {
  $("report").hidden = !status.hasReport;
  showRefit(status);
}

const checkStatus = oneAtATime(async () => {
  const before = status, isOutdated = hasSent || !$("error").hidden;
  hasSent = false;
  try {
    status = await call("status");
  } catch (error) {
    return showTrouble(error);
  }
  if (status.contents !== before.contents) return location.reload();
  showTrouble(null);
  showStatus();
  if (isOutdated || status.version !== before.version) {
    view.refresh({ hasRefitted: status.lastRefit?.time !== before.lastRefit?.time });
  }
});

function poll() {
  send();
  if (!document.hidden) checkStatus();
}

while (!(status = await openRun().catch(showTrouble))) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
showTrouble(null);
document.title = `${run.name} · outgrow review`;
$("run-name").textContent = run.name;
restoreSteps();
showStatus();
openView();
send();

setInterval(poll, POLL_MS);
document.onvisibilitychange = poll;
document.onkeydown = (event) => handleKey(event, view);
addEventListener("hashchange", openView);
outbox.addEventListener("sent", () => {
  hasSent = true;
  checkStatus();
});
onPress($("refit"), () => refit().then(checkStatus));
