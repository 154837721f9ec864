// The chosen topic over time: its share, the period that the reader chooses, and that period's documents.
// A period is a place on the axis, and a run of periods is [first, last].
const time = data.time;
const charts = [byId("share-chart"), byId("course-chart")];
const readings = []; // each is told which period to describe
const periodViews = []; // each is told when the chosen period changes
let period = null;

const runName = ([first, last]) => (first === last ? time.labels[first] : `${time.labels[first]} to ${time.labels[last]}`);
const runAround = (runs, place) => runs.findIndex(([, last]) => place <= last);
const precisely = (share) => (share < 0.000005 ? "0%" : `${Number((100 * share).toPrecision(2))}%`);
const nearest = (items, distance) => items.reduce((best, item) => (Math.abs(distance(item)) < Math.abs(distance(best)) ? item : best));

// A very long axis is drawn through its highs and lows, and only those can be chosen.
const drawnPeriods = () => time.shares[chosen].periods ?? time.x.map((_, place) => place);

// Rules a chart from zero to above `highest`, and returns the function that turns a value into its place.
function rule(chart, highest) {
  const power = 10 ** Math.floor(Math.log10(highest / 5));
  const step = power * [1, 2, 5, 10].find((factor) => 5.5 * factor * power >= highest);
  const heightOf = (value) => 100 - (96 * value) / highest;
  const levels = Array.from({ length: Math.floor(highest / step) + 1 }, (_, index) => {
    const y = `${heightOf(index * step)}%`;
    return [shape("line", { x2: "100%", y1: y, y2: y }), shape("text", { x: -6, y }, precisely(index * step))];
  });
  chart.querySelector(".levels").replaceChildren(...levels.flat());
  return heightOf;
}

// The first and last value stay level out to the edges, for the rest of their periods.
const through = (xs, ys) => [[0, ys[0]], ...xs.map((x, index) => [x, ys[index]]), [100, ys.at(-1)]];

function drawShare() {
  const { middle, low, high } = time.shares[chosen];
  // One period's wide band must not flatten the rest.
  const heightOf = rule(charts[0], Math.min(Math.max(...high), 1.5 * Math.max(...middle)) / 1e4 || 1);
  const xs = drawnPeriods().map((place) => time.x[place]);
  const points = (values) => through(xs, values.map((value) => heightOf(value / 1e4)));
  charts[0].querySelector(".lines").replaceChildren(
    shape("polygon", { class: "band", points: [...points(high), ...points(low).reverse()] }),
    shape("polyline", { class: "line", points: points(middle) }),
  );
}

function readShare(place) {
  const { middle, low, high, peak, changes } = time.shares[chosen];
  const index = drawnPeriods().indexOf(place ?? peak);
  const [share, from, to] = [middle, low, high].map((values) => precisely(values[index] / 1e4));
  const when = place === null ? `Highest in ${time.labels[peak]}` : time.labels[place];
  const parts =
    place === null && !changes
      ? [element("b", {}, "No clear change"), ": a level line fits inside the band"]
      : [element("b", {}, `${when}: ${share}`), ` (${from} to ${to}), from ${counted(time.counts[place ?? peak], data.unit)}`];
  byId("share-reading").replaceChildren(...parts);
}

function moveCursors(kind, place) {
  for (const cursor of document.querySelectorAll(`.cursor.${kind}`)) {
    cursor.toggleAttribute("hidden", place === null);
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, `${time.x[place ?? 0]}%`);
  }
}

function point(place) {
  moveCursors("pointed", place);
  for (const read of readings) read(place ?? period);
}

function choosePeriod(place) {
  period = place;
  moveCursors("chosen", place);
  point(null);
  for (const show of periodViews) show();
  charts.forEach((chart, index) => {
    chart.ariaValueNow = place ?? time.shares[chosen].peak;
    chart.ariaValueText = [byId("share-reading"), byId("course-reading")][index].textContent;
  });
}

function showDatedDocuments() {
  const stretch = period === null ? -1 : runAround(time.stretches, period);
  const leads = time.leads[stretch];
  byId("stretch").selectedIndex = stretch + 1;
  byId("stretch-facts").textContent = leads
    ? `It is the main topic of ${leads[chosen].toLocaleString("en")} of the ${counted(leads.reduce((a, b) => a + b), (data.sampled ? "sampled " : "") + data.unit)} of ${runName(time.stretches[stretch])}.`
    : "";
  showDocuments(leads ? data.datedDocuments[stretch][chosen] : data.documents[chosen]);
}

function listen(chart) {
  const under = (event) => {
    const { left, width } = chart.firstElementChild.getBoundingClientRect();
    return nearest(drawnPeriods(), (place) => time.x[place] - (100 * (event.clientX - left)) / width);
  };
  chart.addEventListener("pointermove", (event) => point(under(event)));
  chart.addEventListener("pointerleave", () => point(null));
  chart.addEventListener("click", (event) => choosePeriod(under(event)));
  chart.addEventListener("keydown", (event) => {
    if (event.key === "Escape") return choosePeriod(null);
    const places = drawnPeriods();
    const leap = Math.ceil(places.length / 10);
    const step = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -leap, PageUp: leap, Home: -Infinity, End: Infinity }[event.key];
    if (!step || event.altKey || event.metaKey) return;
    event.preventDefault();
    const index = places.indexOf(period ?? time.shares[chosen].peak) + step;
    choosePeriod(places[Math.max(0, Math.min(places.length - 1, index))]);
  });
}

charts.forEach(listen);
readings.push(readShare);
topicViews.push(drawShare);
if (data.documents) {
  periodViews.push(showDatedDocuments);
  byId("stretch").append(...time.stretches.map((stretch) => new Option(runName(stretch))));
  byId("stretch").addEventListener("change", (event) => {
    const [first, last] = time.stretches[event.target.selectedIndex - 1] ?? [];
    choosePeriod(first === undefined ? null : nearest(drawnPeriods(), (place) => place - (first + last) / 2));
  });
  byId("to-examples").addEventListener("click", () => {
    byId("examples").scrollIntoView();
    byId("stretch").focus({ preventScroll: true });
  });
}
byId("count-list").addEventListener("toggle", () => {
  const line = (label, place) => element("div", {}, element("dt", {}, label), element("dd", {}, time.counts[place].toLocaleString("en")));
  byId("count-list").lastElementChild.replaceChildren(...time.labels.map(line));
});
