// The shapes task: training scenes, then two-alternative familiarity questions. shapes.py supplies both.
//
// Stored keys: a session has `drawings`, `scenes` (their count) and `design`. A training step is {grid}, and a
// question is {kind, target, foil, shown}, where `shown` holds the two displays in the order of presentation.
const SCENE_MS = 2000;
const GAP_MS = 1000;
const RESPONSE_BUTTONS = `<fieldset class="pl-pair" disabled>
  <button data-key="1">1: First</button><button data-key="2">2: Second</button></fieldset>`;

// Return SVG for `grid`, whose cells hold a shape index or -1. `outlines` holds the polygon of each shape index.
function formatGridSvg(grid, outlines) {
  const cells = grid.flatMap((row, y) =>
    row.map((shapeIndex, x) => {
      const points = outlines[shapeIndex];
      const transform = `translate(${x + 0.5} ${y + 0.5}) scale(0.62)`;
      return `<rect x="${x}" y="${y}" width="1" height="1"/>${points ? `<polygon points="${points}" transform="${transform}"/>` : ""}`;
    }),
  );
  return `<svg class="pl-grid" role="img" aria-label="A grid in which shapes appear" viewBox="0 0 ${grid[0].length} ${grid.length}">${cells.join("")}</svg>`;
}

const task = {
  name: "shapes",
  welcomeHtml: `<h2>New session</h2>
    <p>You will watch a series of scenes made of simple shapes, and then answer a few questions about them.
    Afterwards you will see what the experiment is about, and how you compare with other people and with a model.</p>`,

  planSession({ scenes, tests, drawings, design }) {
    const targetFirstMask = shuffleItems(tests.map((_, index) => index % 2 === 0));
    const questions = shuffleItems(tests).map(({ target, foil, kind }, index) => ({
      kind,
      target: target.shapes,
      foil: foil.shapes,
      shown: targetFirstMask[index] ? [target, foil] : [foil, target],
    }));
    return {
      drawings: shuffleItems(drawings).join(""), // randomised, so that appearance is not confounded with pairing
      scenes: scenes.length,
      design, // the JSON of a saved design; undefined for the default experiment
      steps: [...shuffleItems(scenes).map((grid) => ({ grid })), ...questions],
    };
  },

  async prepareStep(stage, { done: stepIndex, scenes: sceneCount, steps }, isResuming) {
    if (stepIndex < sceneCount && isResuming) {
      const remainingMinutes = Math.ceil(((sceneCount - stepIndex) * (SCENE_MS + GAP_MS)) / 60000);
      const html = `<p>Scenes will appear one after another, for about ${remainingMinutes} minute${remainingMinutes > 1 ? "s" : ""}.</p>
        <p><b>Just watch them attentively.</b> There is nothing to press, and no need to take notes.</p>`;
      await stage.showInstructions("Part 1: watch", html);
    } else if (stepIndex === sceneCount || isResuming) {
      const html = `<p>You will see two small displays, one after the other. Choose the one that looks <b>more familiar</b>
        from the scenes you watched.</p>
        <p>Press <kbd>1</kbd> for the first or <kbd>2</kbd> for the second, or use the buttons. It may feel like
        guessing: go with your first impression. Questions to go: ${steps.length - stepIndex}.</p>`;
      await stage.showInstructions("Part 2: choose", html);
    }
  },

  async runStep(stage, { scenes, drawings }, { grid, shown: displays, target, foil, kind }, resources) {
    const grids = displays?.map((display) => display.grid) ?? [grid];
    const outlines = Array.from(drawings, (drawing) => resources.outlines[drawing]);
    const showGrid = (cells, polygons, prompt = "") =>
      stage.setContent(`<p class="pl-prompt">${prompt}</p>${formatGridSvg(cells, polygons)}${RESPONSE_BUTTONS}`);
    for (const [index, cells] of grids.entries()) {
      showGrid(cells, []);
      await stage.waitForTimeout(GAP_MS);
      showGrid(cells, outlines, displays && ["First", "Second"][index]);
      await stage.waitForTimeout(SCENE_MS);
    }
    if (!displays) return;
    showGrid(grids[0], [], "Which was more familiar?");
    const { buttonIndex, reactionTimeMs } = await stage.waitForChoice();
    const chosenShapes = displays[buttonIndex].shapes;
    const isCorrect = Number(chosenShapes === target);
    return { scenes, target, foil, first: displays[0].shapes, chosen: chosenShapes, correct: isCorrect, rt_ms: reactionTimeMs, drawings, ...(kind && { kind }) };
  },
};
