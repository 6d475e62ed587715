// Browse's filters. The address holds them all, so a view can be linked to, reloaded and gone back from.

import { $, element, nameOf, thumbnail } from "./dom.js";
import { run } from "./server.js";

const TYPING_PAUSE_MS = 200;
const form = $("filters"), fields = [...form.querySelectorAll("input, select")];
let typing;

export const browseAddress = (filters) => `#browse?${new URLSearchParams(filters)}`.replace(/\?$/, "");
export const focusNameSearch = () => form.elements.search.focus();

export function showFilters(filters) {
  for (const select of [form.elements.label, form.elements.blackbox]) {
    if (select.length === 1) select.append(...run.classes.map((name) => new Option(name, name)));
  }
  for (const field of fields) {
    const isBeingTyped = field === form.elements.search && typing;
    if (!isBeingTyped) field.value = filters.get(field.name) ?? "";
  }
  const like = filters.get("like"), was = filters.get("was");
  form.elements.order.disabled = Boolean(like);
  $("conditions").replaceChildren(
    was ? element("span", {}, "that were ", nameOf(was), " before the last refit ") : "",
    like ? element("span", {}, "with those most like ", thumbnail(encodeURIComponent(like)), " first") : "",
  );
  const chosen = ["show", "blackbox", "label"].filter((name) => filters.get(name)).length;
  $("more-filters").textContent = chosen ? `Filters (${chosen})` : "Filters";
  $("clear-filters").hidden = filters.size === 0;
}

function apply({ name, value }) {
  if (!location.hash.startsWith("#browse") && location.hash) return;
  const filters = new URLSearchParams(location.hash.replace(/^[^?]*/, ""));
  const goesOnTyping = name === "search" && filters.has(name);
  if (value) filters.set(name, value);
  else filters.delete(name);
  location[goesOnTyping ? "replace" : "assign"](browseAddress(filters));
}

form.oninput = ({ target }) => {
  if (target !== form.elements.search) return apply(target);
  clearTimeout(typing);
  typing = setTimeout(() => {
    typing = null;
    apply(target);
  }, TYPING_PAUSE_MS);
};
form.onsubmit = (event) => {
  event.preventDefault();
  $("grid").focus();
};
$("more-filters").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded !== "true");
