// The joint map of words and topics. It follows the chosen topic, and can then wander by itself.
// Neighbours have like colours elsewhere, so here they take others, which tell them apart.
const JOINT_HUES = ["hue-2", "hue-7", "hue-11", "hue-5", "hue-9"];

function drawJointMap() {
  const { topics, words, owners, points } = data.maps[byId("joint-topic").value];
  const width = Math.min(byId("joint-map").clientWidth, 960);
  const height = width < 600 ? 560 : 500;
  const place = ([x, y]) => [30 + (x / 1000) * (width - 60), 20 + (y / 1000) * (height - 40)];
  const markers = topics.map((topic, index) => {
    const [x, y] = place(points[index]);
    return shape("g", { class: JOINT_HUES[index] }, shape("circle", { cx: x, cy: y, r: index ? 13 : 16 }), shape("text", { x, y }, topic));
  });
  const labels = words.map((word, index) => {
    const [x, y] = place(points[topics.length + index]);
    return shape("text", { x, y, class: JOINT_HUES[owners[index]] + (owners[index] ? "" : " own") }, word);
  });
  byId("joint-plot").setAttribute("viewBox", `0 0 ${width} ${height}`);
  byId("joint-plot").replaceChildren(...markers, ...labels);
  keepApart([...markers, ...labels], width, height);
}

function centreJointMap(number) {
  byId("joint-topic").value = number;
  const buttons = data.maps[number].topics.map((topic, index) => {
    const onclick = () => (centreJointMap(topic), byId("joint-topics").firstChild.focus());
    const badge = element("span", { className: "number" }, topic);
    return element("button", { type: "button", className: JOINT_HUES[index], onclick }, badge, isolated(rowOf.get(topic).name));
  });
  byId("joint-topics").replaceChildren(...buttons);
  drawJointMap();
}

byId("joint-map").hidden = false;
byId("joint-topic").append(...[...rowOf.keys()].sort((a, b) => a - b).map((topic) => new Option(`${topic}: ${rowOf.get(topic).name}`, topic)));
byId("joint-topic").addEventListener("change", (event) => centreJointMap(event.target.value));
onNewWidth(byId("joint-map"), drawJointMap);
topicViews.push(() => centreJointMap(chosen));
