// Editor for shapes on grids. Each grid is a "card": one combo of a design, or one display of a test.
//
// The model's `value` is stored in the browser as part of a draft, so its keys must not change:
//   {grid: [rows, columns], combos: [{cells: [[shape, row, column]], frequency, probability}], apart: [[index, index]]}
// `mode` is "frequency" or "probability" (the number that each card shows), "listed" (no number), or "test".
// `createElement` comes from dom.js. A position is [cardIndex, row, column].
// An edit renders immediately and sends the whole value to the kernel.

const ARROW_OFFSETS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const ORDINALS = ["First", "Second"];
const DRAG_THRESHOLD_PIXELS = 6;

// `focusKey` identifies the button across renders, so that it keeps the keyboard focus.
function createLinkButton(text, focusKey, onclick, label = text) {
  return createElement("button", { className: "ce-link", type: "button", "data-key": focusKey, "aria-label": label, onclick }, text);
}

// Empty the cell at a position of `value`.
function removeShape(value, [cardIndex, row, column]) {
  const card = value.combos[cardIndex];
  card.cells = card.cells.filter((cell) => cell[1] !== row || cell[2] !== column);
}

// Put `shape` at a position of `value`. A card holds each shape at most once.
function insertShape(value, shape, [cardIndex, row, column]) {
  removeShape(value, [cardIndex, row, column]);
  const card = value.combos[cardIndex];
  card.cells = [...card.cells.filter((cell) => cell[0] !== shape), [shape, row, column]];
}

function render({ model, el }) {
  const isTest = model.get("mode") === "test";
  let selection = null; // {shape, origin}; `origin` is a position, or null for the palette
  let isExclusionListOpen = false;
  let isEndingDrag = false;
  const getValue = () => model.get("value");
  const getShapeNames = () => model.get("palette").map(({ name }) => name);

  function getShapeAt([cardIndex, row, column]) {
    return getValue().combos[cardIndex].cells.find((cell) => cell[1] === row && cell[2] === column)?.[0];
  }

  // Join the names of a combo's shapes in palette order: "AB", or "star + moon" for longer names.
  function formatCombo(combo) {
    const paletteOrder = getShapeNames();
    const shapes = combo.cells.map((cell) => cell[0]).sort((shapeA, shapeB) => paletteOrder.indexOf(shapeA) - paletteOrder.indexOf(shapeB));
    return shapes.join(shapes.every((shape) => /^[^\d_-]\d*$/.test(shape)) ? "" : " + ") || "(empty)";
  }

  function setSelection(newSelection) {
    selection = newSelection;
    renderEditor();
  }

  // Call `mutate` on a copy of the value, and send the copy to the kernel.
  function applyEdit(mutate) {
    const value = structuredClone(getValue());
    mutate(value);
    model.set("value", value);
    model.save_changes();
    setSelection(null);
  }

  // Move a shape to the position `target`, swapping it with any shape there. A null `target` removes it.
  function moveShape({ shape, origin }, target) {
    const displacedShape = target && getShapeAt(target);
    applyEdit((value) => {
      if (origin) removeShape(value, origin);
      if (origin && displacedShape) insertShape(value, displacedShape, origin);
      if (target) insertShape(value, shape, target);
    });
  }

  // Move the selected shape to a card's cell, or else toggle the selection of the cell's own shape.
  function activateCell(shape, position) {
    if (isEndingDrag) return;
    if (selection && position) return moveShape(selection, position);
    const isSelectedInPalette = selection?.shape === shape && !selection?.origin;
    setSelection(shape && !isSelectedInPalette ? { shape, origin: position } : null);
  }

  // Find the card's cell under the pointer from coordinates, since grid lines belong to no cell.
  function findCellUnderPointer({ clientX, clientY }) {
    const grid = document.elementFromPoint(clientX, clientY)?.closest(".ce-grid");
    if (!el.contains(grid)) return null;
    const { top, left, height, width } = grid.getBoundingClientRect();
    const [rowCount, columnCount] = getValue().grid;
    const toIndex = (fraction, count) => Math.max(0, Math.min(Math.floor(fraction * count), count - 1));
    return grid.children[toIndex((clientY - top) / height, rowCount) * columnCount + toIndex((clientX - left) / width, columnCount)];
  }

  function startDrag(startEvent, shape, origin) {
    if (!shape || startEvent.button) return;
    const button = startEvent.currentTarget;
    const dragImage = createElement("div", { className: "ce-drag-image" }, createShapeImage(shape));
    button.setPointerCapture(startEvent.pointerId);
    button.onpointermove = (event) => {
      const distance = Math.hypot(event.clientX - startEvent.clientX, event.clientY - startEvent.clientY);
      if (!dragImage.isConnected && distance < DRAG_THRESHOLD_PIXELS) return;
      const { left, top } = el.getBoundingClientRect();
      dragImage.style.translate = `${event.clientX - left}px ${event.clientY - top}px`;
      el.append(dragImage);
      el.querySelector(".ce-drop-target")?.classList.remove("ce-drop-target");
      findCellUnderPointer(event)?.classList.add("ce-drop-target");
    };
    button.onpointercancel = renderEditor;
    button.onpointerup = (event) => {
      button.onpointermove = button.onpointerup = null;
      if (!dragImage.isConnected) return;
      isEndingDrag = true; // the click event that follows must not select a shape
      setTimeout(() => (isEndingDrag = false));
      const target = findCellUnderPointer(event)?.dataset.position.split(",").map(Number);
      const isBetweenCards = !target && document.elementFromPoint(event.clientX, event.clientY)?.closest(".ce-cards");
      if (isBetweenCards) renderEditor();
      else moveShape({ shape, origin }, target);
    };
  }

  function handleKey(event, shape, [gridKey, row, column], position) {
    const letter = event.key.toUpperCase();
    const isCommand = event.ctrlKey || event.metaKey;
    const offset = ARROW_OFFSETS[event.key];
    if (isCommand && !isTest && ["Z", "Y"].includes(letter)) model.send(letter === "Y" || event.shiftKey ? "redo" : "undo");
    else if (isCommand || event.altKey) return;
    else if (offset) focusElement([gridKey, row + offset[0], column + offset[1]].join());
    else if (event.key === "Escape") setSelection(null);
    else if (position && ["Delete", "Backspace"].includes(event.key)) applyEdit((value) => removeShape(value, position));
    else if (position && getShapeNames().includes(letter)) applyEdit((value) => insertShape(value, letter, position));
    else if (["Enter", " "].includes(event.key)) activateCell(shape, position);
    else return;
    event.preventDefault();
    event.stopPropagation(); // JupyterLab has shortcuts on these keys
  }

  // Each grid has one tab stop (a roving tabindex), which the arrow keys move.
  function focusElement(focusKey) {
    const node = el.querySelector(`[data-key="${focusKey}"]`);
    if (node?.matches(".ce-cell")) {
      for (const sibling of node.parentNode.children) sibling.tabIndex = sibling === node ? 0 : -1;
    }
    node?.focus();
  }

  function createShapeImage(shape) {
    const points = model.get("palette").find(({ name }) => name === shape)?.points ?? "";
    const markup = `<svg viewBox="-0.62 -0.62 1.24 1.24"><polygon points="${points}"/></svg>`;
    return document.createRange().createContextualFragment(markup);
  }

  // `address` is [gridKey, row, column]. `position` equals it on a card, and is null in the palette.
  function createCell(shape, address, position, label) {
    const isSelected = Boolean(shape) && selection?.shape === shape && String(selection.origin) === String(position);
    const properties = {
      className: "ce-cell",
      type: "button",
      title: shape ?? "",
      tabIndex: address[1] || address[2] ? -1 : 0,
      "aria-label": label,
      "aria-pressed": String(isSelected),
      "data-key": address.join(),
      "data-shape": shape ?? false,
      "data-position": position?.join() ?? false,
      onclick: () => activateCell(shape, position),
      onpointerdown: (event) => startDrag(event, shape, position),
      onkeydown: (event) => handleKey(event, shape, address, position),
    };
    return createElement("button", properties, shape && createShapeImage(shape));
  }

  // A design's palette has at least two rows, and always offers an unused shape.
  function createPalette() {
    const usedShapes = new Set(getValue().combos.flatMap((combo) => combo.cells.map((cell) => cell[0])));
    const minShapeCount = Math.max(usedShapes.size, getShapeNames().findLastIndex((name) => usedShapes.has(name))) + 1;
    const columnCount = isTest ? 6 : 8;
    const rowCount = isTest ? Infinity : Math.max(2, Math.ceil(minShapeCount / columnCount));
    const cells = model.get("palette").slice(0, rowCount * columnCount).map(({ name, label }, index) => {
      const address = ["palette", Math.floor(index / columnCount), index % columnCount];
      const cell = createCell(name, address, null, `Shape ${name}${usedShapes.has(name) ? ", in use" : ""}`);
      cell.classList.toggle("ce-used", usedShapes.has(name) && !isTest);
      cell.append(createElement("small", {}, label));
      return cell;
    });
    return createElement("div", { className: "ce-palette", style: `--columns: ${columnCount}`, role: "group", "aria-label": "Shapes" }, ...cells);
  }

  function createCard(cardIndex, title, color, headerItems, footer) {
    const [rowCount, columnCount] = getValue().grid;
    const cells = Array.from({ length: rowCount * columnCount }, (_, cellIndex) => {
      const position = [cardIndex, Math.floor(cellIndex / columnCount), cellIndex % columnCount];
      const shape = getShapeAt(position);
      return createCell(shape, position, position, `${title}, row ${position[1] + 1}, column ${position[2] + 1}: ${shape ?? "empty"}`);
    });
    const header = createElement("div", { className: "ce-line" }, ...headerItems);
    const properties = { className: "ce-card", style: `--combo: ${color}`, role: "group", "aria-label": title };
    return createElement("div", properties, header, createElement("div", { className: "ce-grid" }, ...cells), footer);
  }

  function createDisplayCard(_display, cardIndex) {
    const name = ORDINALS[cardIndex];
    const clearDisplay = () => applyEdit((value) => (value.combos[cardIndex].cells = []));
    const clearButton = createLinkButton("×", `clear ${cardIndex}`, clearDisplay, `Clear the ${name.toLowerCase()} display`);
    return createCard(cardIndex, `${name} display`, "var(--pl-ink)", [createElement("b", {}, name), clearButton]);
  }

  function createComboCard(combo, cardIndex) {
    // Empty cards are not part of the design, so they do not advance the colour or the rate.
    const comboIndex = getValue().combos.slice(0, cardIndex).filter((card) => card.cells.length).length;
    const [colors, mode] = [model.get("colors"), model.get("mode")];
    const headerItems = [
      createElement("b", { title: formatCombo(combo) }, formatCombo(combo)),
      createElement("small", { title: "Share of scenes", "data-rate-index": combo.cells.length ? comboIndex : false }),
      createLinkButton("×", `remove ${cardIndex}`, () => removeCombo(cardIndex), `Remove combo ${cardIndex + 1}`),
    ];
    const footer = mode in combo && createFrequencyInput(combo, cardIndex, mode);
    return createCard(cardIndex, `Combo ${cardIndex + 1}`, colors[comboIndex % colors.length], headerItems, footer);
  }

  // `field` is "frequency" or "probability".
  function createFrequencyInput(combo, cardIndex, field) {
    const isProbability = field === "probability";
    const input = createElement("input", {
      type: "number",
      value: Number(combo[field]?.toPrecision(3)),
      min: 0,
      step: isProbability ? 0.025 : 0.5,
      title: isProbability ? "Probability of appearing" : "Relative frequency",
      "aria-label": `${isProbability ? "Probability" : "Frequency"} of combo ${cardIndex + 1}`,
      "data-key": `frequency ${cardIndex}`,
      // Deferred until a Tab key has moved the focus, so that the render restores the new focus.
      onchange: () => setTimeout(() => applyEdit((value) => (value.combos[cardIndex][field] = Number(input.value)))),
    });
    return createElement("label", { className: "ce-line" }, isProbability ? "p" : "freq.", input);
  }

  function addCombo() {
    applyEdit(({ combos }) => combos.push({ cells: [], frequency: 1, probability: combos.at(-1)?.probability ?? 0.3 }));
    focusElement(`${getValue().combos.length - 1},0,0`);
  }

  function removeCombo(cardIndex) {
    const reindexGroup = (group) => group.filter((index) => index !== cardIndex).map((index) => (index > cardIndex ? index - 1 : index));
    applyEdit((value) => {
      value.combos.splice(cardIndex, 1);
      value.apart = value.apart.map(reindexGroup).filter((group) => group.length > 1);
    });
    focusElement("add");
  }

  // List the groups of combos that never share a scene, with controls to add and remove a group.
  function createExclusionList() {
    const { combos, apart: exclusionGroups } = getValue();
    const groupButtons = exclusionGroups.map((group, groupIndex) => {
      const groupLabel = group.map((cardIndex) => formatCombo(combos[cardIndex])).join(" | ");
      const removeGroup = () => {
        applyEdit((value) => value.apart.splice(groupIndex, 1));
        focusElement(exclusionGroups.length > 1 ? `apart ${Math.min(groupIndex, exclusionGroups.length - 2)}` : "apart");
      };
      return createLinkButton(`${groupLabel} ×`, `apart ${groupIndex}`, removeGroup, `Allow ${groupLabel} together`);
    });
    const menus = ORDINALS.map((ordinal, menuIndex) => {
      const options = combos.map((combo, index) => createElement("option", { value: index, selected: index === menuIndex }, formatCombo(combo)));
      return createElement("select", { "aria-label": `${ordinal} combo to keep apart` }, ...options);
    });
    const addGroup = () => {
      const indexPair = menus.map((menu) => Number(menu.value));
      const isListed = exclusionGroups.some((group) => indexPair.every((cardIndex) => group.includes(cardIndex)));
      if (indexPair[0] !== indexPair[1] && !isListed) applyEdit((value) => value.apart.push(indexPair));
    };
    return createElement(
      "details",
      { open: isExclusionListOpen, hidden: model.get("mode") !== "frequency", ontoggle: (event) => (isExclusionListOpen = event.target.open) },
      createElement("summary", { "data-key": "apart" }, `Combos never in one scene (${exclusionGroups.length})`),
      createElement("div", { className: "ce-chips" }, ...groupButtons),
      createElement("div", { className: "ce-line" }, ...menus, createLinkButton("Keep apart", "keep apart", addGroup)),
    );
  }

  function getStatusText() {
    const keyHelp = isTest ? "" : " Keys: arrows, Enter, a shape's letter, Delete, Escape.";
    if (selection) return `Now choose a cell for ${selection.shape}.${keyHelp}`;
    return isTest ? "Put shapes on both grids." : "Drag a shape onto a combo, or click it and then a cell. Drag it away to remove it.";
  }

  function renderRates() {
    for (const node of el.querySelectorAll("[data-rate-index]")) {
      const rate = model.get("rates")[node.dataset.rateIndex];
      node.textContent = rate === undefined ? "" : `${Math.round(100 * rate)}%`;
    }
  }

  // Rebuild the DOM, and restore the keyboard focus and the scroll offset.
  function renderEditor() {
    const focusKey = el.contains(document.activeElement) && document.activeElement.dataset.key;
    const scrollTop = el.querySelector(".ce-cards")?.scrollTop ?? 0;
    const cards = getValue().combos.map(isTest ? createDisplayCard : createComboCard);
    const cardList = createElement("div", { className: "ce-cards", style: `--columns: ${getValue().grid[1]}` }, ...cards);
    el.replaceChildren(createPalette(), createElement("p", { role: "status" }, getStatusText()), cardList);
    if (!isTest) {
      cardList.append(createLinkButton("+ Combo", "add", addCombo, "Add a combo"));
      el.append(createExclusionList());
    }
    cardList.scrollTop = scrollTop;
    renderRates();
    if (focusKey) focusElement(focusKey);
  }

  el.classList.add("ce-editor", isTest ? "ce-test" : "ce-combos");
  for (const trait of ["value", "palette", "mode"]) model.on(`change:${trait}`, () => setSelection(null));
  // Rates arrive after an edit. A full render then would interrupt the next drag or typed number.
  model.on("change:rates", renderRates);
  renderEditor();
}
