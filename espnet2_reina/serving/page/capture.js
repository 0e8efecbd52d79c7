// Runs on the audio thread, and hands the page the microphone's samples a tenth of a second at a time.
registerProcessor("capture", class extends AudioWorkletProcessor {
  samples = [];

  constructor() {
    super();
    this.port.onmessage = () => this.flush(true);
  }

  flush(last) {
    this.port.postMessage({ samples: Float32Array.from(this.samples), last });
    this.samples = [];
  }

  process([[channel = []]]) {
    this.samples.push(...channel);
    if (this.samples.length >= sampleRate / 10) this.flush(false);
    return true;
  }
});
