// Bursts of white noise, lateralised by interaural time and level differences.
const SAMPLE_RATE = 48000;
const BURST_SECONDS = 0.032;
const ONSET_DELAY_SECONDS = 0.1; // enough to schedule a burst and to synchronise a flash with it
const RAMP_SECONDS = 0.003;
const RESUME_TIMEOUT_MS = 5000;
const AMPLITUDE = 0.2;
// About twice the differences of a real source: without head-related filtering, the sound is not externalised.
const SECONDS_PER_DEGREE = 4 / SAMPLE_RATE / 5;
const DECIBELS_PER_DEGREE = 0.3;

let audioContext;

const createSuspendedError = () => new Error("The browser has stopped the sound, perhaps for a call or unplugged headphones.");

// Start the audio context, which needs a preceding user gesture. If the browser later suspends it, the stage closes.
async function resumeAudio(stage) {
  if (!audioContext || audioContext.state === "closed") audioContext = new AudioContext();
  audioContext.onstatechange = null;
  if (audioContext.state !== "running") {
    await stage.waitUntil((resolve) => {
      audioContext.resume().then(resolve, resolve);
      setTimeout(resolve, RESUME_TIMEOUT_MS); // the promise stays pending if the browser denies the request
    });
  }
  if (audioContext.state !== "running") throw createSuspendedError();
  audioContext.onstatechange = () => audioContext.state !== "running" && stage.close(createSuspendedError());
}

// Return {gain, delay} for the left and the right channel. `azimuth` is in degrees to the right; `delay` is in seconds.
function computeChannels(azimuth) {
  return [-azimuth, azimuth].map((ipsilateralDegrees) => ({
    gain: 10 ** ((ipsilateralDegrees * DECIBELS_PER_DEGREE) / 2 / 20),
    delay: Math.max(0, -ipsilateralDegrees * SECONDS_PER_DEGREE),
  }));
}

// Schedule a burst. Return the milliseconds until it is audible, including the output latency that the browser reports.
function playNoise(channels, duration = BURST_SECONDS, onsetDelay = ONSET_DELAY_SECONDS) {
  if (audioContext.state !== "running") throw createSuspendedError();
  const noise = Array.from({ length: duration * SAMPLE_RATE }, (_, i) => {
    const ramp = Math.min(1, Math.min(i / SAMPLE_RATE, duration - i / SAMPLE_RATE) / RAMP_SECONDS);
    return AMPLITUDE * ramp * (2 * Math.random() - 1);
  });
  const buffer = audioContext.createBuffer(2, noise.length + SAMPLE_RATE / 1000, SAMPLE_RATE);
  channels.forEach(({ gain, delay = 0 }, channelIndex) => {
    buffer.getChannelData(channelIndex).set(noise.map((sample) => gain * sample), Math.round(delay * SAMPLE_RATE));
  });
  const source = new AudioBufferSourceNode(audioContext, { buffer });
  source.connect(audioContext.destination);
  source.start(audioContext.currentTime + onsetDelay);
  return 1000 * (onsetDelay + audioContext.baseLatency + (audioContext.outputLatency ?? 0));
}
