// Only the review page's own server gets links. Anywhere else, a click says how to start that server.
const isServed = location.pathname === "/report" && ["127.0.0.1", "localhost", "[::1]"].includes(location.hostname);
const help = document.querySelector("dialog");

document.getElementById("review").hidden = isServed;
for (const link of document.querySelectorAll("a[data-browse]")) {
  if (isServed) {
    link.href = `/#browse?${link.dataset.browse}`;
    continue;
  }
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const wanted = new URLSearchParams(link.dataset.browse);
    for (const place of help.querySelectorAll("[data-shows]")) {
      place.textContent = wanted.get(place.dataset.shows);
      place.closest("p").hidden = !wanted.has(place.dataset.shows);
    }
    help.showModal();
  });
}
