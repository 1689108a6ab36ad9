// The ventriloquist task: a flash and a noise burst, then a report of the position of each.
// ventriloquist.py supplies the positions and conditions. A stored step is [s_v, s_a], with null for an absent cue.
const FIELD_SIZE = { width: 40, height: 14 }; // in nominal degrees
// The flash is a cloud of dots: a single dot above its button would always be localised correctly, leaving
// sigma_v unidentifiable.
const DOT_CLOUD = { dotCount: 8, sigmaX: 5, sigmaY: 2 };
const FRAME_MS = 1000 / 60; // the flash lasts twice this, at any refresh rate
const HEADPHONE_TRIAL_COUNT = 6;
const TRIALS_PER_BLOCK = 70;
const PRACTICE_POSITION_INDICES = [[1, null], [null, 4], [3, 3], [4, 1]];

let checkedSessionCode; // the last session that passed the headphone check since the page loaded

// Draw a standard normal variate (the Box-Muller transform).
const sampleNormal = () => Math.sqrt(-2 * Math.log(1 - Math.random())) * Math.cos(2 * Math.PI * Math.random());

// Show the fixation cross, above a disabled row of response buttons for each cue.
function showField(stage, positions, prompt = "") {
  const widthPercent = (100 * (positions[1] - positions[0])) / FIELD_SIZE.width;
  const buttonsHtml = positions.map((_, index) => `<button data-key="${index + 1}" style="width:${widthPercent}%">${index + 1}</button>`).join("");
  const formatRow = (cue) => `<fieldset class="pl-positions pl-${cue}" aria-label="${cue}" disabled><span>${cue}</span>${buttonsHtml}</fieldset>`;
  stage.setContent(`<p class="pl-prompt">${prompt}</p>
    <svg class="pl-field" role="img" aria-label="A cross to look at, where flashes appear" viewBox="${-FIELD_SIZE.width / 2} ${-FIELD_SIZE.height / 2} ${FIELD_SIZE.width} ${FIELD_SIZE.height}">
    <path d="M-.5 0h1M0-.5v1"/><g></g></svg>${formatRow("sound")}${formatRow("flash")}`);
}

// Flash the dots in the frame nearest to `delayMs` from now. Return the duration in milliseconds, by frame timestamps.
async function showFlash(stage, position, delayMs) {
  const formatDot = () => `<circle cx="${position + DOT_CLOUD.sigmaX * sampleNormal()}" cy="${DOT_CLOUD.sigmaY * sampleNormal()}" r="0.4"/>`;
  const dotGroup = stage.findElement(".pl-field g");
  const waitForNearestFrame = (time) => stage.waitForFrame(time - FRAME_MS / 2);
  const onsetTime = await waitForNearestFrame(performance.now() + delayMs - FRAME_MS); // painted one frame later
  dotGroup.innerHTML = Array.from({ length: DOT_CLOUD.dotCount }, formatDot).join("");
  const offsetTime = await waitForNearestFrame(onsetTime + 2 * FRAME_MS);
  dotGroup.innerHTML = "";
  return Math.round(offsetTime - onsetTime);
}

// Return the reported position of `cue` ("sound" or "flash"), and the reaction time in milliseconds.
async function collectReport(stage, cue, positions) {
  stage.findElement(".pl-prompt").innerHTML = `Where was the <b class="pl-${cue}">${cue}</b>?`;
  const { buttonIndex, reactionTimeMs } = await stage.waitForChoice(`.pl-positions.pl-${cue}`);
  return [positions[buttonIndex], reactionTimeMs];
}

// Run one trial. The keys of the result are columns of the CSV file.
async function runTrial(stage, [s_v, s_a], positions) {
  showField(stage, positions);
  await stage.waitForTimeout(600 + 300 * Math.random());
  const delayMs = s_a === null ? 1000 * ONSET_DELAY_SECONDS : playNoise(computeChannels(s_a));
  const flashDurationMs = s_v === null ? null : await showFlash(stage, s_v, delayMs);
  await stage.waitForTimeout(s_v === null ? delayMs + 300 : 300);
  const [r_a, rt_a_ms] = s_a === null ? [null, null] : await collectReport(stage, "sound", positions);
  const [r_v, rt_v_ms] = s_v === null ? [null, null] : await collectReport(stage, "flash", positions);
  return { s_v, s_a, r_v, r_a, rt_v_ms, rt_a_ms, shown_ms: flashDurationMs };
}

async function adjustVolume(stage) {
  const html = `<p>Turn the volume down, put your headphones on, and play the test sound. Raise the volume until it is
    clear but comfortable, then leave it there. Wired headphones are best: wireless ones can lag behind the picture.</p>
    <p>Next comes a check of left and right.</p>`;
  while (await stage.showInstructions("Headphones on", html, ["Continue", "Play a test sound"])) {
    await resumeAudio(stage);
    playNoise(computeChannels(0), 0.4);
  }
  await resumeAudio(stage);
}

// Play bursts in one channel at a time. Return the number of wrong responses, or Infinity if nothing was heard.
async function countChannelErrors(stage) {
  let errorCount = 0;
  const channelIndices = shuffleItems(Array.from({ length: HEADPHONE_TRIAL_COUNT }, (_, index) => index % 2));
  for (const [trialIndex, channelIndex] of channelIndices.entries()) {
    stage.setContent(`<article><h2>Which ear? (${trialIndex + 1} of ${HEADPHONE_TRIAL_COUNT})</h2><p>Press <kbd>←</kbd> or <kbd>→</kbd>, or use the buttons.</p>
      <fieldset disabled><button data-key="ArrowLeft">← Left</button><button data-key="ArrowRight">Right →</button>
      <button>I heard nothing</button></fieldset></article>`);
    await stage.waitForTimeout(playNoise([{ gain: 1 - channelIndex }, { gain: channelIndex }], 0.25, 0.6));
    const { buttonIndex } = await stage.waitForChoice();
    if (buttonIndex === 2) return Infinity;
    if (buttonIndex !== channelIndex) errorCount += 1;
  }
  return errorCount;
}

// Repeat the volume adjustment and the left/right check until every response is correct.
async function checkHeadphones(stage) {
  const failureHtml = `<p>Make sure that both sides play, and that “mono audio” and silent mode are off on your device.
    If you hear with one ear only, this task cannot work for you: follow along with a classmate.</p>`;
  for (;;) {
    await adjustVolume(stage);
    const errorCount = await countChannelErrors(stage);
    if (errorCount === 0) return;
    if (errorCount !== HEADPHONE_TRIAL_COUNT) await stage.showInstructions("The check did not pass", failureHtml, ["Try again"]);
    else await stage.showInstructions("Left and right are swapped", "<p>Turn your headphones round.</p>", ["Try again"]);
  }
}

// Play a burst at each position twice, highlighting its button.
async function demonstratePositions(stage, positions) {
  const html = `<p>Left and right are correct. Sounds will come from five places, numbered 1 (left) to 5 (right).
    Listen to each in turn, twice over. They are close together, so expect to be unsure.</p>`;
  await stage.showInstructions("The five places", html, ["Listen"]);
  do {
    for (const [index, position] of [...positions.entries(), ...positions.entries()]) {
      showField(stage, positions, "Listen");
      stage.findElement(`.pl-sound [data-key="${index + 1}"]`).classList.add("pl-chosen");
      await stage.waitForTimeout(playNoise(computeChannels(position)) + 700);
    }
  } while (await stage.showInstructions("The five places", "<p>Listen again if you like.</p>", ["Continue", "Listen again"]));
}

const INSTRUCTIONS_HTML = `<p>Keep your eyes on the cross. You will get a very brief <b class="pl-sound">sound</b>,
  a <b class="pl-flash">flash</b> of dots, or both. They may come from the same place or from different places.</p>
  <p>Say first where the <b class="pl-sound">sound</b> was, then where the middle of the <b class="pl-flash">flash</b> was.
  If there was only one of them, you are asked only about that one.</p>
  <p>Use the keys <kbd>1</kbd> to <kbd>5</kbd>, or the buttons, which sit right under the five places.
  If you are unsure, give your best guess.</p>`;

const task = {
  name: "ventriloquist",
  welcomeHtml: `<h2>New session</h2>
    <p>You will see brief flashes, hear brief sounds, and say where each one was. Afterwards you will see a model fitted
    to your own answers, beside the people in a published study. <b>You need headphones</b> and a quiet place.</p>
    <p class="pl-caution">Sound in a browser is not calibrated. Its loudness, its timing and where it seems to come from
    depend on your equipment, so this is a demonstration, not a measurement of your hearing.</p>`,

  // Each repetition holds every condition once, so a session that stops early is still balanced.
  planSession: ({ repeat_count }, { conditions }) => ({ steps: Array.from({ length: repeat_count }, () => shuffleItems(conditions)).flat() }),

  async prepareStep(stage, { code, done: trialIndex, steps }, isResuming, { positions }) {
    if (checkedSessionCode !== code) {
      await checkHeadphones(stage);
      await demonstratePositions(stage, positions);
      checkedSessionCode = code;
    }
    const remainingHtml = `<p>Trials to go: ${steps.length - trialIndex}.</p>`;
    if (trialIndex === 0) {
      await stage.showInstructions("What to do", INSTRUCTIONS_HTML, [`Try ${PRACTICE_POSITION_INDICES.length} practice trials`]);
      await resumeAudio(stage);
      for (const indices of PRACTICE_POSITION_INDICES) await runTrial(stage, indices.map((index) => positions[index] ?? null), positions);
      await stage.showInstructions("Ready?", `<p>That was the practice. From now on your answers count.</p>${remainingHtml}`);
    } else if (isResuming) {
      await stage.showInstructions("What to do", INSTRUCTIONS_HTML + remainingHtml);
      await resumeAudio(stage);
    } else if (trialIndex % TRIALS_PER_BLOCK === 0) {
      await stage.showInstructions("Rest your eyes for a moment", remainingHtml);
    }
  },

  runStep: (stage, _session, stimuli, { positions }) => runTrial(stage, stimuli, positions),
};
