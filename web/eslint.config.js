import js from "@eslint/js";
import globals from "globals";

const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Text from a trace must stay text: build elements with dom.js.",
}));

export default [
  { ignores: ["vendor"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-restricted-properties": ["error", ...markup],
      "prefer-const": "error",
    },
  },
  { files: ["tests/**", "dashboards/**"], languageOptions: { globals: globals.node } },
];
