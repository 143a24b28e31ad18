// Figures as text. What the trace cannot tell is a dash, never a zero.

/** @typedef {number | null | undefined} Figure */

const UNKNOWN = "–";
const PREFIXES = ["", "k", "M", "G", "T", "P", "E"];
const DATED = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
const GROUPED = new Intl.NumberFormat("en-US");

/** @param {Figure} value */
export function count(value) {
  return value == null ? UNKNOWN : GROUPED.format(value);
}

/** @param {Figure} share */
export function percent(share) {
  return share == null ? UNKNOWN : `${Math.round(share * 100)}%`;
}

/**
 * Three digits and an SI prefix: "1.25 GB/s", or "12.5k" with no unit.
 * @param {Figure} value
 */
export function scaled(value, unit = "") {
  if (value == null) return UNKNOWN;
  const power = Math.floor(Math.log10(Math.max(digits(value), 1)) / 3);
  const prefix = Math.min(power, PREFIXES.length - 1);
  return `${digits(value / 1000 ** prefix)}${unit && " "}${PREFIXES[prefix]}${unit}`;
}

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 0.9995e-3) return `${digits(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${digits(seconds * 1e3)} ms`;
  return seconds < 60 ? `${digits(seconds)} s` : age(seconds);
}

/**
 * A time that is known to two digits at best.
 * @param {Figure} seconds
 */
export function estimate(seconds) {
  return seconds == null ? UNKNOWN : `≈ ${duration(Number(seconds.toPrecision(2)))}`;
}

/**
 * A time that keeps growing, in a form that does not flicker.
 * @param {Figure} seconds
 */
export function age(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 60) return `${Math.max(seconds, 0).toFixed(1)} s`;
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours === 0) return `${minutes} min ${twoDigits(seconds % 60)} s`;
  if (hours < 48) return `${hours} h ${twoDigits(minutes % 60)} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/**
 * A time since the start of the run, exact enough to tell times `step` apart.
 * @param {number} seconds
 * @param {number} step
 */
export function instant(seconds, step) {
  const decimals = Math.min(Math.max(Math.ceil(-Math.log10(step) - 1e-9), 0), 9);
  const [whole, fraction] = seconds.toFixed(decimals).split(".");
  const [time, rest] = [Number(whole), fraction ? `.${fraction}` : ""];
  if (time < 60 && step < 10) return `${time}${rest} s`;
  const minutes = Math.floor(time / 60);
  const lead = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${twoDigits(minutes % 60)}`;
  return `${lead}:${twoDigits(time % 60)}${rest}`;
}

/** @param {number} seconds Since 1970. */
export function date(seconds) {
  return Math.abs(seconds) < 1e12 ? DATED.format(1000 * seconds) : UNKNOWN;
}

/** The steps between the marks of a time axis, in seconds. */
export const TIME_STEPS = [
  ...[1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1].flatMap((unit) => [unit, 2 * unit, 5 * unit]),
  ...[10, 15, 30, 60, 120, 300, 600, 900, 1800],
  ...[1, 2, 3, 6, 12, 24, 48, 168, 720, 8760].map((hours) => hours * 3600),
];

/**
 * "1 task", "1,200 tasks".
 * @param {number} number
 * @param {string} noun
 */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export function clamp(value, low, high) {
  return Math.max(Math.min(value, high), low);
}

/** @param {number[]} values */
export function sum(values) {
  return values.reduce((total, value) => total + value, 0);
}

/** @param {number} value */
function digits(value) {
  return Number(value.toPrecision(3));
}

/** @param {number} value */
function twoDigits(value) {
  return String(Math.floor(value)).padStart(2, "0");
}
