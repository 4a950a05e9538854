// Audio input and output: resampling, microphone capture, file decoding and WAV encoding.

const AUDIO_TIMEOUT_MS = 5000;

/**
 * Returns a streaming resampler from `fromRate` to `toRate`, in Hz: a function from each input block to the output
 * samples that it completes. The filter is a Hann-windowed sinc, with its cutoff just below the lower Nyquist frequency.
 */
function createResampler(fromRate, toRate) {
  const ZERO_CROSSINGS = 32, STEPS_PER_CROSSING = 1024, PASSBAND_FRACTION = 0.95;
  const kernel = Float32Array.from({ length: ZERO_CROSSINGS * STEPS_PER_CROSSING + 1 }, (_, i) => {
    const angle = Math.PI * i / STEPS_PER_CROSSING;
    return i ? Math.sin(angle) / angle * (1 + Math.cos(angle / ZERO_CROSSINGS)) / 2 : 1;
  });
  const stride = fromRate / toRate, cutoff = PASSBAND_FRACTION / Math.max(stride, 1), radius = ZERO_CROSSINGS / cutoff;
  let input = [], position = 0; // `position` is that of the next output sample, as a fractional index into `input`.
  return block => {
    const output = [];
    input.push(...block);
    for (; position + radius < input.length; position += stride) {
      let sum = 0;
      for (let i = Math.max(0, Math.ceil(position - radius)); i <= position + radius; i++) {
        sum += input[i] * kernel[Math.round(Math.abs(i - position) * cutoff * STEPS_PER_CROSSING)];
      }
      output.push(sum * cutoff);
    }
    position -= input.splice(0, Math.max(0, Math.floor(position - radius))).length;
    return output;
  };
}

/** Returns `floats`, whose full scale is 1, as saturated 16-bit samples. */
function toInt16(floats) {
  return Int16Array.from(floats, value => Math.max(-32768, Math.min(32767, Math.round(value * 32768))));
}

/** Resolves when `context` runs, and rejects after a timeout. With no output device, Firefox never starts a context. */
function waitUntilRunning(context) {
  return new Promise((resolve, reject) => {
    context.onstatechange = () => context.state === "running" && resolve();
    context.onstatechange();
    context.resume().catch(reject);
    setTimeout(() => reject(new Error(
      `the browser's audio is ${context.state}. Connect speakers or headphones, and allow this page to play sound`,
    )), AUDIO_TIMEOUT_MS);
  });
}

/**
 * Opens the microphone, and returns a function that closes it. Calls `onSamples` with each block of 16-bit samples at
 * `rate` Hz, and `onLost` with the reason if the samples stop. `workletUrl` is the URL of worklet.js.
 */
async function openMicrophone(rate, workletUrl, onSamples, onLost) {
  if (!navigator.mediaDevices) throw new Error("open this page from a file or over https");
  // Safari lets a context start only during the click. Firefox connects a microphone only at the context's default rate.
  const context = new AudioContext();
  let captureNode, watchdog, tracks = [], blockCount = 0;
  const close = () => {
    clearInterval(watchdog);
    context.onstatechange = null;
    if (captureNode) captureNode.port.onmessage = null;
    tracks.forEach(track => track.stop());
    context.close();
  };
  try {
    await context.audioWorklet.addModule(workletUrl);
    // Turn off the browser's voice processing, which a microcontroller doesn't have.
    const constraints = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
    const stream = await navigator.mediaDevices.getUserMedia({ audio: constraints });
    tracks = stream.getTracks();
    await waitUntilRunning(context);
    context.onstatechange = () => context.state === "running" || onLost(`the browser's audio is ${context.state}`);
    tracks.forEach(track => { track.onended = () => onLost("it was disconnected, or its permission was revoked"); });
    const resample = createResampler(context.sampleRate, rate);
    captureNode = new AudioWorkletNode(context, "capture", { channelCount: 1, channelCountMode: "explicit" });
    captureNode.port.onmessage = ({ data }) => {
      blockCount++;
      onSamples(toInt16(resample(data)));
    };
    context.createMediaStreamSource(stream).connect(captureNode).connect(context.destination);
    // If the system's audio server exits, Firefox stops the samples, but neither the context nor the track reports it.
    watchdog = setInterval(() => {
      if (!blockCount) onLost(`the browser sent no audio for ${AUDIO_TIMEOUT_MS / 1000} s`);
      blockCount = 0;
    }, AUDIO_TIMEOUT_MS);
  } catch (error) {
    close();
    throw error;
  }
  return close;
}

/** Returns the 16-bit samples of the audio `file` at `rate` Hz, averaged over its channels. */
async function decodeFile(file, rate) {
  const audio = await new OfflineAudioContext(1, 1, rate).decodeAudioData(await file.arrayBuffer());
  const channels = Array.from({ length: audio.numberOfChannels }, (_, index) => audio.getChannelData(index));
  return toInt16(channels[0].map((_, i) => channels.reduce((sum, channel) => sum + channel[i], 0) / channels.length));
}

/** Returns a mono WAV file of the 16-bit `samples` at `rate` Hz, as a Blob. */
function encodeWav(samples, rate) {
  const uint32 = (...values) => new Uint32Array(values), uint16 = (...values) => new Uint16Array(values);
  const size = samples.byteLength, format = [uint32(16), uint16(1, 1), uint32(rate, 2 * rate), uint16(2, 16)];
  const parts = ["RIFF", uint32(36 + size), "WAVEfmt ", ...format, "data", uint32(size), samples];
  return new Blob(parts, { type: "audio/wav" });
}

