// Chooses a class by its key, by a click, or by typing its name. The views share it.

import { $, element, nameOf, onPress } from "./dom.js";
import { run } from "./server.js";

export const KEYS = "1234567890";
const search = $("search");
let choose = () => {}, likely = [], options = [], marked = 0, drawn = "", showsAll = false;

// `action` gets the class's name, or null if no class fits.
export function placePicker(view, action) {
  view.querySelector(".picker-place").append($("picker"));
  choose = action;
}

// With more classes than keys, these get the keys. It also ends any search.
export function offer(names) {
  likely = names;
  showsAll = false;
  search.value = "";
  search.blur();
  draw();
}

export const focusSearch = () => search.focus();

// Returns the action for a key, if it has one here.
export function pickerAction(key) {
  if (document.activeElement === search && search.value) {
    return {
      Enter: () => options[marked] && choose(options[marked].name),
      ArrowDown: () => moveMark(1),
      ArrowUp: () => moveMark(-1),
      Escape: () => offer(likely),
    }[key];
  }
  const option = options.find((one) => one.key === key);
  if (option) return () => choose(option.name);
  return { "-": () => choose(null), "/": focusSearch }[key];
}

// So that "backpack", "Back pack" and "back_pack" find each other, and "cafe" finds "café".
const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/[\s_\-\p{Diacritic}]/gu, "");

function matching(text) {
  const wanted = folded(text) || text;
  const rank = (name) => {
    const own = folded(text) ? folded(name) : name;
    return [name === text, own === wanted, own.startsWith(wanted), own.includes(wanted), true].indexOf(true);
  };
  const ranked = run.classes.map((name) => ({ name, rank: rank(name) }));
  return ranked.filter(({ rank }) => rank < 4).sort((a, b) => a.rank - b.rank).map(({ name }) => name);
}

function keyOf(name, usual) {
  if (run.classes.every((one) => /^\d$/.test(one))) return name; // the digit 7 is labelled with the key 7
  return KEYS[usual.indexOf(name)];
}

function draw() {
  const text = search.value.trim(), isFew = run.classes.length <= KEYS.length;
  const usual = isFew ? run.classes : likely;
  const hasKeys = !text && (isFew || !run.classes.some((name) => /^\d/.test(name))); // otherwise digits spell names
  const names = text ? matching(text) : showsAll ? run.classes : usual;
  options = names.map((name) => ({ name, key: hasKeys ? keyOf(name, usual) : undefined }));

  $("all-classes").hidden = isFew;
  $("all-classes").textContent = `All ${run.classes.length.toLocaleString("en")} classes`;
  $("all-classes").setAttribute("aria-pressed", showsAll);
  const content = JSON.stringify([options, text]);
  if (content !== drawn) {
    drawn = content; // buttons that stay keep the focus
    const hadFocus = $("choices").contains(document.activeElement);
    const buttons = options.map(({ name, key }) =>
      onPress(element("button", {}, key ? element("kbd", {}, key) : "", nameOf(name)), () => choose(name)));
    const nothing = text && !options.length ? element("p", { className: "quiet" }, "No class has that name.") : "";
    $("choices").replaceChildren(...buttons, nothing);
    if (hadFocus) buttons[0]?.focus();
  }
  marked = 0;
  moveMark(0);
}

function moveMark(step) {
  marked = (marked + step + options.length) % Math.max(options.length, 1);
  const buttons = $("choices").querySelectorAll("button");
  buttons.forEach((button, place) => button.classList.toggle("marked", place === marked && search.value !== ""));
  if (step) buttons[marked]?.scrollIntoView({ block: "nearest" });
}

search.oninput = draw;
onPress($("none"), () => choose(null));
onPress($("all-classes"), () => {
  showsAll = !showsAll;
  search.value = "";
  draw();
});
