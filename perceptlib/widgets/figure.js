// The view of figure.py. SVG and PNG downloads are built in the browser, so they need no server.
const CAPTION = { fontSize: 8, lineHeight: 11, margin: 6 }; // points
const DOTS_PER_POINT = 300 / 72;

// Split `text` into lines of at most `width` points in the caption's font.
function wrapText(text, width) {
  const context = Object.assign(document.createElement("canvas").getContext("2d"), { font: `${CAPTION.fontSize}px sans-serif` });
  const lines = [];
  for (const word of text.split(" ").filter(Boolean)) {
    const extendedLine = `${lines.at(-1)} ${word}`;
    if (lines.length && context.measureText(extendedLine).width < width) lines[lines.length - 1] = extendedLine;
    else lines.push(word);
  }
  return lines;
}

// Merge both layers into one SVG document, with `caption` below them. Sizes are in points.
function mergeLayers(staticLayer, movingLayer, caption) {
  const svg = staticLayer.firstChild.cloneNode(true);
  const appendElement = (tag, attributes, text = "") => {
    const element = Object.assign(document.createElementNS(svg.namespaceURI, tag), { textContent: text });
    Object.entries(attributes).forEach((pair) => element.setAttribute(...pair));
    return svg.appendChild(element);
  };
  const { width, height: plotHeight } = staticLayer.firstChild.viewBox.baseVal;
  const lines = wrapText(caption, width - 2 * CAPTION.margin);
  const height = plotHeight + (lines.length ? lines.length * CAPTION.lineHeight + CAPTION.margin : 0);
  svg.prepend(appendElement("rect", { width, height, fill: "white" }));
  svg.append(...movingLayer.firstChild.cloneNode(true).childNodes);
  const font = { "font-size": CAPTION.fontSize, "font-family": "sans-serif", fill: "#1f2933" };
  lines.forEach((line, i) => appendElement("text", { x: CAPTION.margin, y: plotHeight + (i + 1) * CAPTION.lineHeight, ...font }, line));
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.setAttribute("height", `${height}pt`);
  svg.setAttribute("stroke-linejoin", "round");
  return { text: new XMLSerializer().serializeToString(svg), width, height };
}

// Convert the result of mergeLayers to a PNG blob at 300 dpi.
async function rasterizeSvg({ text, width, height }) {
  const image = Object.assign(new Image(), { src: `data:image/svg+xml,${encodeURIComponent(text)}` });
  await image.decode();
  const canvas = new OffscreenCanvas(width * DOTS_PER_POINT, height * DOTS_PER_POINT);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob();
}

function render({ model, el }) {
  el.innerHTML = `<div class="pl-static" role="img"></div><div class="pl-moving" aria-hidden="true"></div>`;
  const [staticLayer, movingLayer] = el.children;
  const bindTrait = (name, applyValue) => {
    model.on(`change:${name}`, () => applyValue(model.get(name)));
    applyValue(model.get(name));
  };
  bindTrait("static_layer", (svg) => (staticLayer.innerHTML = svg));
  bindTrait("moving_layer", (svg) => (movingLayer.innerHTML = svg));
  bindTrait("alt", (text) => (staticLayer.ariaLabel = text));
  if (!model.get("downloads")) return;
  const buildSvg = () => mergeLayers(staticLayer, movingLayer, model.get("caption"));
  renderDownloadButtons({ model, el: el.appendChild(createElement("div", {})) }, {
    SVG: () => [`${model.get("file_stem")}.svg`, buildSvg().text],
    PNG: async () => [`${model.get("file_stem")}.png`, await rasterizeSvg(buildSvg())],
  });
}
