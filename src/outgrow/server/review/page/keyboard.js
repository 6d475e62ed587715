// Decides whether a key belongs to a control that has the focus, to the view, or to the class picker.

import { $ } from "./dom.js";
import { say } from "./footer.js";
import { undo } from "./labelling.js";
import { focusSearch, pickerAction } from "./picker.js";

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
  if (key === "Backspace") return undo;

  const own = view.action(event);
  if (own) return own;
  if (!view.takesLabels()) return key.length === 1 ? () => say("Select the images first.") : undefined;
  const picking = pickerAction(key);
  if (!picking && key.length === 1) focusSearch(); // which then gets this key
  return picking;
}
