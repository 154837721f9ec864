// Word search: the list narrows to the topics that use a word, by their share of its uses.
const BACKGROUND = data.topics.length;
const SUGGESTIONS = 6;
let entries; // unpacked at the first search, so that the page opens quickly

// Forgives case, accents and the dotless i. A word spelled exactly as typed still comes first.
const loosely = (text) =>
  text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[\s_]+/g, " ").trim()
    .replace(/[ıςß’]/g, (letter) => ({ ı: "i", ς: "σ", ß: "ss", "’": "'" })[letter]);

function unpack() {
  return data.search.blocks.flatMap((block) => {
    let end = 0;
    return block.words.map((word, index) => ({ word, key: loosely(word), block, start: end, end: (end += block.sizes[index]) }));
  });
}

// Returns [topic, share of the word's uses] pairs, largest first.
function usesOf({ word, block, start, end }) {
  const uses = new Map();
  for (let index = start; index < end; index++) uses.set(block.topics[index], block.percents[index] / 100);
  // A common word can lead a small topic that has too few of its uses to be in the index.
  rowOf.forEach((_, topic) => {
    const { words, ownership, rankings } = data.topics[topic];
    const index = words.indexOf(word);
    if (rankings[0].includes(index) && ownership[index] >= 0.005) uses.set(topic, ownership[index]);
  });
  return [...uses].sort((a, b) => b[1] - a[1]);
}

function wordButton(word) {
  return element("button", { type: "button", onclick: () => searchFor(word) }, isolated(word));
}

function searchFor(word) {
  byId("query").value = word;
  search();
  byId("query").scrollIntoView({ block: "nearest" });
}

function search() {
  const typed = byId("query").value.trim().normalize();
  const key = loosely(typed);
  byId("clear").hidden = !key;
  if (!key) {
    byId("answer").replaceChildren();
    return showList();
  }
  entries ??= unpack();
  const alike = entries.filter((entry) => entry.key.includes(key));
  const found =
    alike.find(({ word }) => word === typed) ??
    alike.find(({ word }) => word === typed.toLowerCase()) ??
    alike.find((entry) => entry.key === key);
  const parts = key.includes(" ") ? entries.filter((entry) => key.split(" ").includes(entry.key)) : [];
  const others = [...new Set([...alike.filter((entry) => entry.key.startsWith(key)), ...parts, ...alike])]
    .filter((entry) => entry !== found)
    .slice(0, SUGGESTIONS);

  const uses = found ? usesOf(found) : undefined;
  const topics = uses?.filter(([topic]) => topic !== BACKGROUND);
  byId("answer").replaceChildren(
    element("b", {}, "“", isolated(found?.word ?? typed), "”"),
    (found ? describeUses(topics, new Map(uses).get(BACKGROUND)) : describeAbsence()) + (others.length ? " Try also:" : ""),
    element("div", { className: "chips" }, ...others.map(({ word }) => wordButton(word))),
  );
  showList(topics);
}

function describeUses(topics, background) {
  const where = topics.length ? ` is used mainly in ${counted(topics.length, "topic")}.` : " belongs to no topic.";
  return where + (background ? ` The background has ${percent(background)} of its uses.` : "");
}

function describeAbsence() {
  const total = data.search.vocabularySize;
  return entries.length < total
    ? ` is not in this page’s index, which has room for the ${entries.length.toLocaleString("en")} most frequent of the model’s ${counted(total, "word")}.`
    : ` is not among the model’s ${counted(total, "word")}. Very common and very rare words are usually left out.`;
}

// Lists the given [topic, share] pairs, or every topic by size.
function showList(uses) {
  const shown = uses?.map(([topic, share]) => ({ ...rowOf.get(topic), share: percent(share), width: `${100 * share}%` })) ?? rows;
  for (const { link, share, width } of shown) {
    link.querySelector(".share").textContent = share;
    link.querySelector("rect").setAttribute("width", width);
  }
  byId("list").replaceChildren(...shown.map(({ link }) => link.parentNode));
  byId("list").scrollTop = 0;
  byId("list").classList.toggle("searched", Boolean(uses));
  byId("measure").textContent = uses ? "Share of the word’s uses" : "Share of the text";
  dimMapExcept(new Set(shown.map(({ number }) => number)));
  markChosen();
}

byId("clear").addEventListener("click", () => searchFor(""));
byId("query").addEventListener("input", search);
byId("query").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && !event.isComposing) byId("list").querySelector("a")?.click();
});
