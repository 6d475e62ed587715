// The Refit button, and what the last refit changed.

import { $, countOf, element, nameOf, onPress } from "./dom.js";
import { browseAddress } from "./filters.js";
import { warn } from "./footer.js";
import { whenSent } from "./outbox.js";
import { call, Unreachable } from "./server.js";

let isAsking = false, shown = "null";

function showChanges(parts) {
  $("changes").replaceChildren(...parts);
  $("refitted").hidden = parts.length === 0;
}

export function showRefit({ isRefitting, newLabels, lastRefit }) {
  const isBusy = isRefitting || isAsking;
  $("refit").disabled = isBusy;
  $("refit").classList.toggle("main", newLabels > 0);
  $("refit").textContent = isBusy ? "Refitting…" : newLabels ? `Refit with ${countOf(newLabels, "new label")}` : "Refit";

  const current = JSON.stringify(lastRefit);
  if (current !== shown) showChanges(lastRefit ? describe(lastRefit) : []);
  shown = current;
}

function describe({ labels, changed, changes }) {
  const link = (filters, ...children) => element("a", { href: browseAddress(filters) }, ...children);
  return [
    `Refitted with ${countOf(labels, "label")}, and saved.`,
    changed ? link({ show: "refit" }, `${countOf(changed, "image")} changed class`) : " No image changed class.",
    ...changes.map(({ before, after, count }) =>
      link({ was: before, label: after }, nameOf(before), " → ", nameOf(after), ` (${count.toLocaleString("en")})`)),
  ];
}

// Labels can be given meanwhile. The refit goes on in outgrow even if the page is closed.
export async function refit() {
  isAsking = true;
  Object.assign($("refit"), { disabled: true, textContent: "Refitting…" });
  showChanges(["Refitting. You can go on labelling meanwhile."]);
  try {
    await whenSent();
    await call("refit", {});
  } catch (error) {
    showChanges([]);
    if (!(error instanceof Unreachable)) warn(`The refit failed, and your labels are kept. ${error.message}`);
  } finally {
    isAsking = false;
    Object.assign($("refit"), { disabled: false, textContent: "Refit" });
  }
}

onPress($("hide-changes"), () => showChanges([]));
