// Building blocks of every page. Strings always enter the page as text, never as markup.

const $ = (selector, root = document) => root.querySelector(selector);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const embedded = (id) => JSON.parse(document.getElementById(id).textContent);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

function swatch(colour) {
  return element("i", { className: "swatch", style: `background:${colour}` });
}

function fillList(list, rows, otherwise) {
  const empty = element("li", { className: "muted" }, otherwise);
  list.replaceChildren(...(rows.length ? rows : [empty]));
}

function clock(seconds, digits = 0) {
  const rounded = Number(seconds.toFixed(digits));
  const rest = (rounded % 60).toFixed(digits).padStart(digits ? digits + 3 : 2, "0");
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

// Whether a key belongs to the control that has the focus rather than to the page.
function isForControl(event) {
  const activates = event.key === " " || event.key === "Enter";
  const control = `dialog, textarea, select, input[type=text]${activates ? ", button, a, input" : ""}`;
  return Boolean(event.target.closest(control));
}

// After a click the keys should go on driving the player, not press that button again.
addEventListener("click", (event) => {
  if (event.detail && !event.target.closest("dialog")) {
    requestAnimationFrame(() => $("main :is(button, a, input):focus, header button:focus")?.blur());
  }
});
