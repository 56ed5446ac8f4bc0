// SPDX-License-Identifier: GPL-2.0-only
"use strict";

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

module.exports = [
  require("@eslint/js").configs.recommended,
  { rules: { "eqeqeq": "error", "prefer-const": "error", "max-len": ["error", 100] } },
  {
    files: ["user/**"],
    languageOptions: { sourceType: "script", globals: readonly("document", "window") },
    rules: { "no-restricted-properties": ["error", { property: "innerHTML" }] },
  },
  {
    files: ["tests/**"],
    languageOptions: {
      sourceType: "commonjs",
      globals: readonly("console", "process", "TextDecoder", "TextEncoder"),
    },
  },
];
