// Emulates a Pico in Wokwi's rp2040js, with microphones on its pins and a USB host.
//
//     node rp2040js.mjs FIRMWARE.uf2
//
// Each input line is a JSON command, answered by one JSON line with the state. test_rp2040js.py is the client.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { ConsoleLogger, GPIOPinState, LogLevel, RP2040, USBCDC } from 'rp2040js';

const FLASH = 0x10000000;
const BOOT2 = 0x20041f00;
const [SCK, WS, SD, LED] = [18, 19, 20, 25];

const chip = new RP2040();
const { adc, clock, core, gpio, usbCtrl } = chip;
chip.logger = new ConsoleLogger(LogLevel.Error, true);

function schedulePeriodic(nanos, callback) {
  const alarm = clock.createAlarm(() => {
    alarm.schedule(nanos);
    callback();
  });
  alarm.schedule(nanos);
}

// rp2040js has no boot ROM, so this writes the UF2 blocks to flash and runs the second-stage bootloader from RAM.
const uf2 = readFileSync(process.argv[2]);
for (let offset = 0; offset < uf2.length; offset += 512) {
  const [address, size] = [uf2.readUInt32LE(offset + 12), uf2.readUInt32LE(offset + 16)];
  chip.flash.set(uf2.subarray(offset + 32, offset + 32 + size), address - FLASH);
}
chip.sram.set(chip.flash.subarray(0, 256), BOOT2 - 0x20000000);
core.PC = core.SP = BOOT2;

// rp2040js leaves a vector's Thumb bit in the PC, so a handler's jump tables would be read one byte off.
const enterException = core.exceptionEntry.bind(core);
core.exceptionEntry = (exceptionNumber) => {
  enterException(exceptionNumber);
  core.PC &= ~1;
};

// The input audio. Each ADC conversion or I2S frame consumes one sample.
let inputSamples = [];
let sampleCount = 0;
let inputStart = 0;
const readNextSample = () => inputSamples[sampleCount++ - inputStart] ?? 0;

const convert = adc.onADCRead;
adc.onADCRead = (channel) => {
  adc.channelValues[0] = (readNextSample() + 32768) >> 4;
  convert(channel);
};

// rp2040js leaves the ADC's interrupt raised after its FIFO is read.
const readAdc = adc.readUint32.bind(adc);
adc.readUint32 = (offset) => {
  const value = readAdc(offset);
  adc.checkInterrupts();
  return value;
};

// I2S microphones, as in the INMP441's data sheet. Each changes SD on the falling edge of SCK. It drives 24 bits of its
// slot, starting `delay` clocks after WS changes: the input times `sign`, `gain` bits below full scale, and then noise.
let microphones = [];
let [ws, clockCount, frameSample, noise, invalidSlots] = [false, 0, 0, 1, 0];
gpio[SCK].addListener((level, previousLevel) => {
  if (level !== GPIOPinState.Low || previousLevel !== GPIOPinState.High) {
    return;
  }
  clockCount++;
  if ((gpio[WS].value === GPIOPinState.High) !== ws) {
    invalidSlots += sampleCount > 0 && clockCount !== 32;
    [ws, clockCount] = [!ws, 0];
    frameSample = ws ? frameSample : readNextSample();
    noise = (noise * 75) % 65537;
  }
  const microphone = microphones.find(({ right }) => right === ws);
  const bitIndex = microphone ? clockCount - microphone.delay : -1;
  const noiseBits = 8 - microphone?.gain;
  const data = ((microphone?.sign * frameSample) << noiseBits) | (noise & ((1 << noiseBits) - 1));
  const isDriven = bitIndex >= 0 && bitIndex < 24;
  gpio[SD].setInputValue(isDriven ? Boolean((data >> (23 - bitIndex)) & 1) : !gpio[SD].pulldownEnabled);
});

// rp2040js runs the PIO in wall-clock time. This steps it in emulated time, with the firmware's clock divider.
const [pio] = chip.pio;
pio.run = () => {
  const [machine] = pio.machines;
  schedulePeriodic((1e9 * (machine.clockDivInt + machine.clockDivFrac / 256)) / chip.clkSys, () => {
    machine.step();
    pio.checkChangedPins();
  });
};

// USB. The host of rp2040js enumerates the device and opens the port.
const port = new USBCDC(usbCtrl);
let [output, txBuffer, isOpen] = [[], [], false];
port.onSerialData = (bytes) => output.push(...bytes);
port.onDeviceConnected = () => (isOpen = true);

// That host sends empty packets continuously. Like a real host, this sends a packet only when it has data.
const sendPacket = usbCtrl.onEndpointRead;
let armedEndpoint = null;
usbCtrl.onEndpointRead = (endpoint, size) => (armedEndpoint = endpoint ? { endpoint, size } : armedEndpoint);
schedulePeriodic(100e3, () => {
  if (armedEndpoint && txBuffer.length) {
    const { endpoint, size } = armedEndpoint;
    armedEndpoint = null;
    txBuffer.splice(0, size).forEach((byte) => port.sendSerialByte(byte));
    sendPacket(endpoint, size);
  }
});

// A real host sends a start-of-frame packet every millisecond, which rp2040js doesn't signal to the device.
const [SOF_RD, DEV_SOF] = [0x48, 1 << 17];
function setFrameStarted(started) {
  usbCtrl.intRaw = started ? usbCtrl.intRaw | DEV_SOF : usbCtrl.intRaw & ~DEV_SOF;
  usbCtrl.checkInterrupts();
}
schedulePeriodic(1e6, () => setFrameStarted(true));
const readUsb = usbCtrl.readUint32.bind(usbCtrl);
usbCtrl.readUint32 = (offset) => {
  if (offset === SOF_RD) {
    setFrameStarted(false);
  }
  return readUsb(offset);
};

let ledChanges = 0;
gpio[LED].addListener((level, previousLevel) => (ledChanges += [level, previousLevel].includes(GPIOPinState.High)));

function run(seconds) {
  const end = clock.nanos + seconds * 1e9;
  while (clock.nanos < end) {
    if (core.waiting && core.pendingInterrupts & core.enabledInterrupts) {
      core.waiting = false; // rp2040js misses an interrupt that was already pending at the WFI.
    }
    clock.tick(core.waiting ? clock.nanosToNextAlarm : (core.executeInstruction() * 1e9) / chip.clkSys);
  }
}

for await (const line of createInterface({ input: process.stdin })) {
  const command = JSON.parse(line);
  microphones = command.microphones ?? microphones;
  if (command.play) {
    [inputSamples, inputStart] = [command.play, sampleCount];
  }
  txBuffer.push(...(command.write ?? []));
  run(command.run ?? 0);
  const state = { now: clock.nanos / 1e9, hz: chip.clkSys, isOpen, sampleCount, invalidSlots, ledChanges, output };
  console.log(JSON.stringify(state));
  output = [];
}
