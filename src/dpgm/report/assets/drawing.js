// Drawing in SVG.
function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// Moves each node in turn along a spiral to the nearest free place in the box. One that finds none is hidden.
function keepApart(nodes, width, height) {
  const taken = [];
  const boxes = nodes.map((node) => node.getBBox());
  nodes.forEach((node, index) => {
    const box = boxes[index];
    const [wide, high] = [box.width + 6, box.height + 1];
    for (let step = 0; step < 1500; step++) {
      const [radius, angle] = [3.5 * Math.sqrt(step), 2.4 * step];
      const x = Math.max(0, Math.min(width - wide, box.x + 1.5 * radius * Math.cos(angle)));
      const y = Math.max(0, Math.min(height - high, box.y + radius * Math.sin(angle)));
      if (taken.some((other) => x < other.right && other.x < x + wide && y < other.bottom && other.y < y + high)) continue;
      taken.push({ x, y, right: x + wide, bottom: y + high });
      return node.setAttribute("transform", `translate(${x - box.x} ${y - box.y})`);
    }
    node.setAttribute("display", "none");
  });
}

// Labels are placed by their measured size, so a drawing is renewed when its width changes.
function onNewWidth(node, draw) {
  let width;
  new ResizeObserver(() => {
    if (width !== node.clientWidth) requestAnimationFrame(draw);
    width = node.clientWidth;
  }).observe(node);
}
