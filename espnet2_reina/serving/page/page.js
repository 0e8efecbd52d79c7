const FILE_RATE = 16000;
// A file is sent no further ahead of the translation than this: over the longest chunk, and under the queue's limit.
const SECONDS_AHEAD = 35;
const SENTENCE_END = /[.!?。！？]["”»]?$/;

const element = (id) => document.getElementById(id);
const captions = element("captions");
const languageNames = new Intl.DisplayNames("en", { type: "language" });

function say(text, isError = false) {
  element("status").textContent = text;
  element("status").classList.toggle("error", isError);
}

function show(text, startsLine) {
  const follows = captions.scrollHeight - captions.scrollTop - captions.clientHeight < 40;
  if (startsLine || SENTENCE_END.test(captions.lastChild.textContent)) captions.append(document.createElement("p"));
  captions.lastChild.append(text); // a text node, never markup
  if (follows) captions.scrollTop = captions.scrollHeight;
}

class Stream {
  heard = 0;
  isEmpty = true;
  notice = "";
  onProgress = () => {};

  constructor(rate, live) {
    const address = new URL(location.href);
    address.protocol = address.protocol.replace("http", "ws");
    address.hash = "";
    this.socket = new WebSocket(address);
    const settings = { sample_rate: rate, live, source_lang: element("source").value };
    if (element("target").value) settings.target_lang = element("target").value;
    if (element("latency").value !== element("latency").defaultValue) settings.latency = +element("latency").value;

    this.done = new Promise((resolve, reject) => {
      this.socket.onclose = ({ reason }) => reject(new Error(reason || "The connection to the server was lost."));
      this.socket.onmessage = ({ data }) => {
        const reply = JSON.parse(data);
        if (reply.error) reject(new Error(reply.error));
        else if (reply.end_of_processing) resolve();
        else this.take(reply);
      };
    }).finally(() => this.socket.close());
    const open = new Promise((resolve) => (this.socket.onopen = resolve));
    this.ready = Promise.race([open.then(() => this.socket.send(JSON.stringify(settings))), this.done]);
  }

  take(reply) {
    if (reply.new) show(reply.new, this.isEmpty);
    this.isEmpty &&= !reply.new;
    this.heard = reply.heard ?? this.heard;
    if (reply.notice) this.notice = ` Note: ${reply.notice}.`;
    const language = reply.source_lang ? ` of ${languageNames.of(reply.source_lang)}` : "";
    say(`Heard ${Math.floor(this.heard)} s${language}.${this.notice}`);
    this.onProgress();
  }

  send(samples) {
    this.socket.send(Int16Array.from(samples, (x) => Math.max(-32768, Math.min(32767, Math.round(x * 32768)))));
  }

  end() {
    this.socket.send(JSON.stringify({ end_of_stream: true }));
  }
}

async function fromMicrophone(stopped) {
  if (!navigator.mediaDevices) throw new Error("Browsers allow the microphone only on localhost or over HTTPS.");
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
  const context = new AudioContext();
  try {
    await context.audioWorklet.addModule("capture.js");
    const stream = new Stream(context.sampleRate, true);
    await stream.ready;
    const mono = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" };
    const capture = new AudioWorkletNode(context, "capture", mono);
    capture.port.onmessage = ({ data }) => {
      stream.send(data.samples);
      if (!data.last) return;
      capture.port.onmessage = null;
      stream.end();
    };
    context.createMediaStreamSource(microphone).connect(capture);
    say("Listening.");
    stopped.addEventListener("abort", () => capture.port.postMessage("flush"));
    if (stopped.aborted) capture.port.postMessage("flush");
    await stream.done;
    return stream;
  } finally {
    microphone.getTracks().forEach((track) => track.stop());
    context.close();
  }
}

async function fromFile(file, stopped) {
  say(`Reading ${file.name}.`);
  const audio = await new OfflineAudioContext(1, 1, FILE_RATE).decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`This browser cannot read ${file.name} as audio.`);
  });
  const channels = Array.from({ length: audio.numberOfChannels }, (_, number) => audio.getChannelData(number));
  const stream = new Stream(FILE_RATE, false);
  await stream.ready;
  for (let start = 0; start < audio.length && !stopped.aborted; start += FILE_RATE) {
    while (start / FILE_RATE - stream.heard > SECONDS_AHEAD) {
      await Promise.race([new Promise((resolve) => (stream.onProgress = resolve)), stream.done]);
    }
    const second = channels[0].slice(start, start + FILE_RATE);
    stream.send(second.map((_, n) => channels.reduce((sum, channel) => sum + channel[start + n], 0) / channels.length));
  }
  stream.end();
  await stream.done;
  return stream;
}

async function translate(source) {
  const setRunning = (running) => {
    element("settings").disabled = element("microphone").hidden = element("choose").hidden = running;
    element("stop").hidden = !running;
  };
  const stopper = new AbortController();
  element("stop").onclick = () => stopper.abort();
  setRunning(true);
  try {
    say((await source(stopper.signal)).isEmpty ? "Done. No speech was found." : "Done.");
  } catch (error) {
    say(error.message, true);
  }
  setRunning(false);
}

element("microphone").onclick = () => translate(fromMicrophone);
element("choose").onclick = () => element("file").click();
element("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // so that the same file can be chosen again
  if (file) translate((stopped) => fromFile(file, stopped));
};
element("latency").oninput = () => (element("latency-shown").value = `${element("latency").value} s`);
element("latency").oninput();
