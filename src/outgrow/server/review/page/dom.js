// Small pieces that every view uses.

export const $ = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no name is ever read as HTML.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// A user's name for a class or a file. It keeps its own direction, and breaks only between its words.
export function nameOf(text) {
  const words = text.split(/(?<=[_/])/);
  return element("bdi", {}, ...words.flatMap((word, place) => (place ? [element("wbr"), word] : [word])));
}

export const countOf = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const THUMBNAIL_SIDE = devicePixelRatio > 1 ? 320 : 200;
export const imageAddress = (sha256, side) => `images/${sha256}${side ? `?side=${side}` : ""}`;
export const thumbnail = (sha256) => element("img", { src: imageAddress(sha256, THUMBNAIL_SIDE), alt: "" });

// The second click of a double click does nothing, since it would act on whatever the first one brought up.
// After a click with the mouse the button gives up the focus, so that Space does not press it again.
export function onPress(button, action) {
  button.onclick = (event) => {
    if (event.detail) button.blur();
    if (event.detail < 2) action();
  };
  return button;
}

// Calls that come while the work is running make it run once more.
export function oneAtATime(work) {
  let isRunning = false, isWanted = false;
  return async () => {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isRunning = false;
    }
  };
}
