// The chosen topic.
const FIRST_DOCUMENTS = 3;

// The list is in the page already, and is the source of each topic's name, share and colour.
const rows = [...byId("list").querySelectorAll("a")].map((link) => ({
  link,
  number: Number(link.dataset.topic),
  name: link.querySelector(".name").textContent,
  words: link.querySelector(".words").textContent,
  share: link.querySelector(".share").textContent,
  width: link.querySelector("rect").getAttribute("width"),
}));
const rowOf = new Map(rows.map((row) => [row.number, row]));
const topicViews = []; // what other scripts show of the chosen topic
let chosen;

function showTopic(number) {
  chosen = number;
  const { link, name, share } = rowOf.get(number);
  const { leads, coherence, similar } = data.topics[number];
  Object.assign(byId("topic"), { hidden: false, className: link.className });
  byId("topic-number").textContent = `Topic ${number}`;
  byId("topic-name").textContent = name;
  // In very short documents even a good topic's words seldom meet, so the caution needs a corpus where most do.
  const isLoose = coherence < 0 && data.coherence > 0.05;
  byId("topic-facts").textContent =
    `${share} of the text, and the main topic of ${data.sampled ? `about ${counted(Number((leads * data.sampled).toPrecision(2)), data.unit)}` : counted(leads, data.unit)}.` +
    (isLoose ? " Its leading words seldom occur together, so read it with care." : "");
  const remark = ([id, sentence]) => element("li", {}, element("a", { href: `#${id}` }, isolated(sentence)));
  byId("topic-remarks").replaceChildren(...(data.remarks[number] ?? []).map(remark));
  byId("topic-coherence").textContent = coherence.toFixed(2);
  byId("similar")?.replaceChildren(...similar.map((other) => element("li", {}, topicLink(other))));
  showWords();
  if (data.documents) showDocuments(data.documents[number]);
  for (const show of topicViews) show();
  markChosen();

  // Only the list scrolls here; scrollIntoView would move the page too.
  const list = byId("list");
  const lowest = link.offsetTop + link.offsetHeight - list.clientHeight;
  list.scrollTop = Math.min(link.offsetTop, Math.max(list.scrollTop, lowest));
}

function markChosen() {
  for (const link of document.querySelectorAll("[data-topic]")) {
    if (Number(link.dataset.topic) === chosen) link.setAttribute("aria-current", "true");
    else link.removeAttribute("aria-current");
  }
  // The list is one stop for the Tab key, and the arrows move within it.
  const stop = byId("list").querySelector("[aria-current]") ?? byId("list").querySelector("a");
  for (const { link } of rows) link.tabIndex = link === stop ? 0 : -1;
}

function topicLink(number) {
  const { link, name } = rowOf.get(number);
  const badge = element("span", { className: "number" }, number);
  return element("a", { href: `#topic-${number}`, className: link.className }, badge, isolated(name));
}

function showWords() {
  const { words, probabilities, ownership, rankings } = data.topics[chosen];
  const longest = Math.max(...probabilities);
  const figure = (text) => element("td", { className: "share" }, text);
  const lines = rankings[byId("slider").value].map((word) => {
    const bar = element("div", { className: "fill" });
    bar.style.width = `${(100 * probabilities[word]) / longest}%`;
    const share = (100 * probabilities[word]).toFixed(probabilities[word] < 0.001 ? 2 : 1);
    const cells = [element("td", {}, wordButton(words[word])), element("td", {}, bar)];
    return element("tr", {}, ...cells, figure(`${share}%`), figure(percent(ownership[word])));
  });
  byId("words").tBodies[0].replaceChildren(...lines);
}

function showDocuments(documents, count = FIRST_DOCUMENTS) {
  const figures = documents.slice(0, count).map(({ id, period, share, pieces }) => {
    const source = element("span", {}, data.unit === "passage" ? "From document " : "Document ", isolated(id));
    if (period && !id.includes(period)) source.append(`, ${period}`);
    const weight = element("span", { className: "share" }, `${percent(share)} this topic`);
    const figure = element("figure", { tabIndex: -1 }, element("figcaption", { className: "note" }, source, weight));
    const text = pieces.map((piece, index) => (index % 2 ? element("mark", {}, piece) : piece));
    if (text.length) figure.append(element("blockquote", { dir: "auto", lang: data.language }, ...text));
    return figure;
  });
  if (!figures.length) figures.push(element("p", { className: "note" }, `No ${data.unit} is a good example of it.`));
  byId("documents").replaceChildren(...figures);
  byId("more").hidden = documents.length <= count;
  byId("more").textContent = `Show ${documents.length - count} more`;
  byId("more").onclick = () => {
    showDocuments(documents, Infinity);
    byId("documents").children[count].focus();
  };
}

byId("slider").addEventListener("input", showWords);
