// The timeline of the experiment, for jsPsych 8. Load its preload, html-keyboard-response and image-keyboard-response
// plugins and this file, and then:
//
//   const jsPsych = initJsPsych({ on_finish: () => jsPsych.data.get().localSave("csv", "p01.csv") });
//   jsPsych.run(chunkTimeline("p01"));
//
// perceptlib.chunks.read_choices reads the CSV file that this example saves.

function chunkTimeline(subject, { showMs = 2000, gapMs = 1000 } = {}) {
  const createTextTrial = (text, options) => ({ type: jsPsychHtmlKeyboardResponse, stimulus: `<p>${text}</p>`, ...options });
  const createImageTrial = (image) => ({
    type: jsPsychImageKeyboardResponse,
    stimulus: image,
    choices: "NO_KEYS",
    trial_duration: showMs,
    post_trial_gap: gapMs,
  });
  const createTestTrials = ({ first_image, second_image, ...trialData }) => [
    createImageTrial(first_image),
    createImageTrial(second_image),
    createTextTrial("Which was more familiar? Press 1 for the first, or 2 for the second.", {
      choices: ["1", "2"],
      post_trial_gap: gapMs,
      data: { subject, ...trialData },
      on_finish: (data) => (data.correct = Number(data.response === trialData.correct_key)),
    }),
  ];
  const images = [...TRAINING.map((row) => row.scene_image), ...TEST.flatMap((row) => [row.first_image, row.second_image])];
  return [
    { type: jsPsychPreload, images: [...new Set(images)] },
    createTextTrial("Watch the scenes closely. There will be questions afterwards. Press any key to begin."),
    ...TRAINING.map((row) => createImageTrial(row.scene_image)),
    createTextTrial("Now you will see two patterns in turn. Press any key to go on."),
    ...TEST.flatMap(createTestTrials),
  ];
}
