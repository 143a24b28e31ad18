// Light or dark: the system's choice, until the viewer makes one.

import { byId } from "./dom.js";

const KEY = "fxtail-theme";
const root = document.documentElement;

/** The theme's colours, for what is drawn on a canvas. */
export const ink = {
  strong: "",
  text: "",
  grid: "",
  lane: "",
  card: "",
  accent: "",
  amber: "",
  red: "",
  font: "",
};
/** The properties of the style sheet that differ in name from their ink. @type {Record<string, string>} */
const PROPERTIES = { strong: "text", text: "muted", grid: "line" };

/** @param {() => void} onChange */
export function followTheme(onChange) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {string | null | void} chosen */
  const apply = (chosen) => {
    root.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
    const style = getComputedStyle(root);
    for (const name of Object.keys(ink)) {
      Object.assign(ink, { [name]: style.getPropertyValue(`--${PROPERTIES[name] ?? name}`) });
    }
    onChange();
  };
  const applyStored = () => apply(withStorage((storage) => storage.getItem(KEY)));
  system.addEventListener("change", applyStored);
  byId("theme").addEventListener("click", () => {
    const chosen = root.dataset.theme === "dark" ? "light" : "dark";
    withStorage((storage) => storage.setItem(KEY, chosen));
    apply(chosen);
  });
  applyStored();
}

/**
 * A browser that blocks site data throws on any use of it.
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}
