// The page's logic: feeds audio to the WebAssembly recognizer of page.c, and shows its events. It follows audio.js in
// one script. Labels come from the user, so they are inserted into the document only as text.

const MAX_ROWS = 200, RECENT_SECONDS = 300, METER_RANGE_DB = 75, HIGHLIGHT_MS = 1200;
const FIRST_TEXT_VALUE = 2 ** 30; // A slot value from here up is an index into `slotTexts`, and one below is a number.
const ACCEPT_ALL = -32768;
const getElement = id => document.getElementById(id);
const { rate, words, tags, intents, slots, slotScales, slotTexts, hasGate, wasmUrl, workletUrl } =
  JSON.parse(getElement("model").textContent);

const recentSamples = new Int16Array(RECENT_SECONDS * rate); // A ring buffer of the latest samples.
let sampleCount = 0, pendingEvents = [], pendingSlots = [], closeMicrophone = null;

const { instance: { exports: recognizer } } = await WebAssembly.instantiateStreaming(fetch(wasmUrl), {
  page: {
    addWord(word, confidence, start, end) {
      pendingEvents.push({ word, confidence, start: start >>> 0, end: end >>> 0, tags: [] }); // Times are unsigned.
    },
    addTag: tag => pendingEvents.at(-1).tags.push(tag),
    addSlot(slot, value) {
      pendingSlots.push(`${slots[slot]}=${slotTexts[value - FIRST_TEXT_VALUE] ?? value / (slotScales[slot] ?? 1)}`);
    },
    endPhrase: intent => showPhrase(pendingEvents.splice(0), intents[intent], pendingSlots.splice(0)),
  },
});

function createTextElement(tagName, className, text) {
  return Object.assign(document.createElement(tagName), { className, textContent: text });
}

/** Adds a table row for the `events` of one command or phrase, and highlights its words if it is accepted. */
function showPhrase(events, intent, slotValues) {
  const { confidence, start } = events[0], row = getElement("row").content.firstElementChild.cloneNode(true);
  const textCell = row.querySelector(".hypothesis");
  row.querySelector(".time").textContent = `${(start / rate).toFixed(2)} s`;
  row.querySelector(".confidence").textContent = row.querySelector("meter").value = confidence;
  for (const event of events) {
    const word = createTextElement("bdi", "word", words[event.word]);
    Object.assign(word.dataset, { start: event.start, end: event.end });
    textCell.append(word, " ", ...event.tags.map(tag => createTextElement("bdi", "tag", tags[tag])));
  }
  if (intent) textCell.append(createTextElement("bdi", "intent", `${intent}(${slotValues.join(", ")})`));
  getElement("rows").prepend(row);
  getElement("rows").children[MAX_ROWS]?.remove();
  if (!applyThreshold(row)) return;
  getElement("latest").textContent = events.map(event => words[event.word]).join(" ");
  const highlight = { background: "var(--accent)", color: "var(--card)" };
  for (const { word } of events) {
    getElement("words").children[word].animate([highlight, { ...highlight, offset: 0.7 }], HIGHLIGHT_MS);
  }
}

/** Marks `row` as accepted or rejected at the slider's threshold, and returns whether it is accepted. */
function applyThreshold(row) {
  const isAccepted = Number(row.querySelector(".confidence").textContent) >= getElement("threshold").valueAsNumber;
  row.className = isAccepted ? "accepted" : "rejected";
  row.querySelector(".decision").textContent = row.className;
  return isAccepted;
}

/**
 * A threshold only filters events, so the recognizer runs with rejection off and applyThreshold filters afterwards.
 * The exception is a model with a gate: a wake word that enables the next phrase, only at the slider's threshold.
 */
function updateRecognizerThreshold() {
  recognizer.setThreshold(hasGate ? getElement("threshold").valueAsNumber : ACCEPT_ALL);
}

function resetRecognizer() {
  recognizer.init();
  updateRecognizerThreshold();
  sampleCount = 0;
  getElement("rows").replaceChildren();
  getElement("latest").textContent = "";
}

function feedSamples(samples) {
  for (const sample of samples) {
    recentSamples[sampleCount++ % recentSamples.length] = sample;
    recognizer.feed(sample);
  }
}

function drawMeter() {
  const level = closeMicrophone ? recognizer.getLevel() : -Infinity;
  getElement("level").style.width = `${Math.max(0, 100 * (1 + level / METER_RANGE_DB))}%`;
  getElement("level").className = closeMicrophone && recognizer.isInSpeech() ? "speech" : "";
  getElement("decibels").textContent = closeMicrophone ? `${level} dB` : "";
  getElement("save").disabled = !sampleCount;
  if (closeMicrophone) requestAnimationFrame(drawMeter);
}

function stopListening() {
  closeMicrophone?.();
  closeMicrophone = null;
  recognizer.flush();
}

/** Runs `action` with the buttons disabled. Shows the status text that it returns, or its error after `errorPrefix`. */
async function runAction(action, errorPrefix) {
  getElement("controls").disabled = true;
  try {
    getElement("status").replaceChildren(await action());
  } catch (error) {
    getElement("status").replaceChildren(createTextElement("span", "error", `${errorPrefix}: ${error.message}`));
  }
  getElement("listen").textContent = closeMicrophone ? "Stop listening" : "Listen";
  getElement("controls").disabled = false;
  drawMeter();
}

function reportLostMicrophone(reason) {
  runAction(() => {
    stopListening();
    throw new Error(reason);
  }, "Lost the microphone");
}

async function toggleMicrophone() {
  if (closeMicrophone) {
    stopListening();
    return "Stopped.";
  }
  closeMicrophone = await openMicrophone(rate, workletUrl, feedSamples, reportLostMicrophone);
  resetRecognizer();
  return "Listening. Say one of these:";
}

async function recognizeFile(file) {
  const samples = await decodeFile(file, rate);
  stopListening();
  resetRecognizer();
  feedSamples(samples);
  recognizer.flush();
  return `Processed ${file.name}.`;
}

function saveRecentSamples() {
  const count = Math.min(sampleCount, recentSamples.length);
  const samples = new Int16Array(count).map((_, i) => recentSamples[(sampleCount - count + i) % recentSamples.length]);
  const href = URL.createObjectURL(encodeWav(samples, rate));
  Object.assign(document.createElement("a"), { href, download: "recording.wav" }).click();
}

getElement("listen").onclick = () => runAction(toggleMicrophone, "Can't use the microphone");
getElement("open").onclick = () => getElement("file").click();
getElement("file").onchange = ({ target }) => {
  const [file] = target.files;
  target.value = ""; // So that choosing the same file again fires this event.
  runAction(() => recognizeFile(file), `Can't read ${file.name}`);
};
getElement("save").onclick = saveRecentSamples;
getElement("threshold").oninput = ({ target }) => {
  getElement("threshold-value").textContent = target.value;
  updateRecognizerThreshold();
  [...getElement("rows").children].forEach(applyThreshold);
};
runAction(() => "Press Listen, and say one of these:");
