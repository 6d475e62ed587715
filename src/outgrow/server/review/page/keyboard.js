// Decides whether a key belongs to a control that has the focus, to the view, or to the class picker.

import { $ } from "./dom.js";
import { say } from "./footer.js";
import { undo } from "./labelling.js";
import { focusSearch, pickerAction } from "./picker.js";

// Someone who starts to type a class with nothing selected will erase it, and does not mean to undo.
const ERASING_TIME = 3000;
let typedInVainAt = -Infinity;

function typeInVain(event) {
  typedInVainAt = event.timeStamp;
  say("Select the images first.");
}

export function handleKey(event, view) {
  if (event.isComposing || event.altKey || $("enlarged").open) return;
  const action = actionFor(event, view);
  if (action) {
    event.preventDefault();
    if (!event.repeat || action.repeats || event.key.startsWith("Arrow")) action(); // a held key must not label on
  } else if (event.repeat && event.key === "Enter") {
    event.preventDefault(); // nor press a button again and again
  }
}

function actionFor(event, view) {
  const { key, target } = event, inSearch = target === $("search");
  if (inSearch && target.value) return event.ctrlKey || event.metaKey ? undefined : pickerAction(key);
  if (!inSearch && target.matches("input, select")) return undefined;
  if (event.ctrlKey || event.metaKey) return key === "z" ? undo : view.action(event);
  if (target.matches("button, a") && (key === " " || key === "Enter")) return undefined;

  // Someone who erases a search may press Backspace once too often, or Enter on nothing.
  if (inSearch && (key === "Backspace" || key === "Enter")) return undefined;
  if (inSearch && key === "Escape") return () => target.blur();
  if (key === "Backspace") return event.timeStamp - typedInVainAt < ERASING_TIME ? () => typeInVain(event) : undo;

  const own = view.action(event);
  if (own) return own;
  if (!view.takesLabels()) return key.length === 1 ? () => typeInVain(event) : undefined;
  const picking = pickerAction(key);
  if (!picking && key.length === 1) focusSearch(); // which then gets this key
  return picking;
}
