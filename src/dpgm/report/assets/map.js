// The map is drawn already; this names the circle under the pointer and follows the search.
function dimMapExcept(topics) {
  for (const bubble of byId("bubbles").children) {
    bubble.classList.toggle("unmatched", !topics.has(Number(bubble.dataset.topic)));
  }
}

function describeBubble(event) {
  const row = rowOf.get(Number(event.target.closest("a")?.dataset.topic));
  if (!row) return;
  const heading = element("b", {}, `Topic ${row.number}, ${row.share} of the text: `, isolated(row.name));
  byId("pointed").replaceChildren(heading, element("br"), isolated(row.words));
}

byId("map").addEventListener("pointerover", describeBubble);
byId("map").addEventListener("focusin", describeBubble);
