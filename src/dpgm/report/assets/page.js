// What the other scripts share. They are joined into one module.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

// Strings become text nodes, so nothing from a document is ever read as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// <bdi> keeps right-to-left words from reordering the sentence around them.
const isolated = (text) => element("bdi", {}, text);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
