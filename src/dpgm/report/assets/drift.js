// The chosen topic's words over time: the leading ones by era, and the courses of those that the reader follows.
// A word is its place in the topic's list.
const COURSE_HUES = ["hue-2", "hue-7", "hue-11", "hue-5", "hue-9", "hue-3"];
const eraX = time.eras.map(([first, last]) => (time.x[first] + time.x[last]) / 2);
let drift, levels;
let followed = new Map(); // from word to colour

function courseOf(word) {
  return eraX.map((_, era) => drift.peaks[word] * (levels.charCodeAt(word * eraX.length + era) / 255) ** 2);
}

function followButton(word, ...content) {
  const button = element("button", { type: "button", onclick: () => toggle(word) }, ...content);
  button.dataset.word = word;
  button.ariaPressed = followed.has(word);
  return button;
}

// The chosen period's era takes the place of the nearest one.
function erasToShow() {
  const eras = drift.shown;
  if (period === null) return eras;
  const era = runAround(time.eras, period);
  return eras.with(eras.indexOf(nearest(eras, (other) => other - era)), era);
}

function showEras() {
  const columns = erasToShow().map((era, index, eras) => {
    const before = drift.leading[eras[index - 1] ?? era];
    const words = drift.leading[era].map((word) => {
      const text = isolated(drift.words[word]);
      return element("li", {}, followButton(word, before.includes(word) ? text : element("mark", {}, text)));
    });
    const className = period !== null && era === runAround(time.eras, period) ? "chosen" : "";
    // A line may break between two dates, but not at a date's hyphens.
    const name = runName(time.eras[era]).split(/( to )/).map((part, at) => (at % 2 ? part : element("span", {}, part)));
    return element("div", { className }, element("h4", {}, ...name), element("ol", {}, ...words));
  });
  byId("eras").replaceChildren(...columns);
  byId("eras").querySelectorAll("button").forEach((button, index) => (button.tabIndex = index ? -1 : 0));
}

// The table of words is one stop for the Tab key, and the arrows move within it.
function walkEras(event) {
  const buttons = [...byId("eras").querySelectorAll("button")];
  const height = drift.leading[0].length;
  const next = buttons[buttons.indexOf(event.target) + { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -height, ArrowRight: height }[event.key]];
  if (!next || event.altKey || event.metaKey) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

function showMovers() {
  for (const kind of ["rose", "fell"]) {
    const items = drift[kind].map((word) => element("li", {}, followButton(word, isolated(drift.words[word]))));
    byId(kind).replaceChildren(...(items.length ? items : [element("li", { className: "note" }, "None clearly")]));
  }
}

function drawCourses() {
  const chart = charts[1];
  const telling = [...followed.keys()].flatMap((word) => courseOf(word).filter((_, era) => !drift.rare.includes(era)));
  const heightOf = rule(chart, 1.12 * Math.max(...telling, followed.size ? 1e-5 : 0.01));
  const lines = [];
  const names = [];
  for (const [word, hue] of followed) {
    const heights = courseOf(word).map(heightOf);
    const top = nearest([...heights.keys()], (era) => (drift.rare.includes(era) ? Infinity : heights[era]));
    lines.push(shape("polyline", { class: `line ${hue}`, points: through(eraX, heights) }));
    names.push(shape("text", { class: hue, x: `${eraX[top]}%`, y: `${heights[top]}%`, dy: -6 }, drift.words[word]));
  }
  const edge = (era) => (era === 0 ? 0 : era === eraX.length ? 100 : (eraX[era - 1] + eraX[era]) / 2);
  const veil = drift.rare.map((era) => `M${edge(era)} 0H${edge(era + 1)}V100H${edge(era)}z`).join("");
  chart.querySelector(".lines").replaceChildren(...lines, shape("path", { class: "veil", d: veil }));
  chart.querySelector(".names").replaceChildren(...names);
  const { width, height } = chart.firstElementChild.getBoundingClientRect();
  keepApart(names, width, height);
}

function readCourses(place) {
  const era = runAround(time.eras, place);
  const values = [...followed.keys()].flatMap((word, index) => [index ? ", " : ": ", isolated(drift.words[word]), ` ${precisely(courseOf(word)[era])}`]);
  const meaning = `Each word’s share of this topic${drift.rare.length ? "; pale where the topic is too rare to say" : ""}.`;
  const parts = place === null ? [meaning] : [element("b", {}, runName(time.eras[era])), ...values];
  byId("course-reading").replaceChildren(...parts);
}

function showFollowed() {
  const chips = [...followed].map(([word, hue]) => {
    const onclick = () => (toggle(word), charts[1].focus());
    const ariaLabel = `Stop following ${drift.words[word]}`;
    return element("button", { type: "button", className: hue, ariaLabel, onclick }, isolated(drift.words[word]));
  });
  byId("followed").replaceChildren(...chips);
  for (const button of document.querySelectorAll("[data-word]")) button.ariaPressed = followed.has(Number(button.dataset.word));
  byId("follow-answer").replaceChildren();
  drawCourses();
  readCourses(period);
}

// When the colours run out, the word that has been followed longest makes room.
function follow(word) {
  if (followed.has(word)) return;
  if (followed.size === COURSE_HUES.length) followed.delete([...followed.keys()][0]);
  followed.set(word, COURSE_HUES.find((hue) => ![...followed.values()].includes(hue)));
}

function toggle(word) {
  if (!followed.delete(word)) follow(word);
  showFollowed();
}

function findWord(words, typed) {
  const exact = words.indexOf(typed.trim().normalize());
  return exact < 0 ? words.map(loosely).indexOf(loosely(typed)) : exact;
}

function followTyped(event) {
  event.preventDefault();
  const typed = byId("follow-word").value.trim();
  const word = findWord(drift.words, typed);
  if (word >= 0) {
    byId("follow-word").value = "";
    follow(word);
    showFollowed();
  } else if (typed) {
    const absence = `” is not among the ${counted(drift.words.length, "word")} that this page can follow in this topic. `;
    const finder = element("button", { type: "button", onclick: () => searchFor(typed) }, "Find its topics");
    byId("follow-answer").replaceChildren("“", isolated(typed), absence, finder);
  }
}

function showDrift() {
  drift = time.words[chosen];
  levels = atob(drift.levels);
  followed = new Map();
  // A reader who came by the search wants that word.
  const sought = findWord(drift.words, byId("query").value);
  const movers = [...drift.rose.slice(0, 2), ...drift.fell.slice(0, 2)];
  (sought >= 0 ? [sought] : movers.length ? movers : drift.leading[0].slice(0, 3)).forEach(follow);
  byId("followable").replaceChildren(...drift.words.map((word) => new Option(word)));
  showMovers();
  choosePeriod(null);
  showFollowed();
}

byId("eras").addEventListener("keydown", walkEras);
byId("follow").addEventListener("submit", followTyped);
onNewWidth(charts[1], drawCourses);
readings.push(readCourses);
periodViews.push(showEras);
topicViews.push(showDrift);
