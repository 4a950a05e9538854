// Runs on the browser's audio thread, and posts each block of microphone samples to the page.
registerProcessor("capture", class extends AudioWorkletProcessor {
  process([[samples]]) {
    if (samples) this.port.postMessage(samples);
    return true;
  }
});
