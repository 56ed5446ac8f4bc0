// SPDX-License-Identifier: GPL-2.0-only
"use strict";

const typescript = require("typescript-eslint");

const readonly = (...names) => Object.fromEntries(names.map((name) => [name, "readonly"]));

const VIEWER = ["user/web/app/**/*.{ts,tsx}"];

module.exports = [
  require("@eslint/js").configs.recommended,
  { rules: { "eqeqeq": "error", "prefer-const": "error", "max-len": ["error", 100] } },
  {
    files: ["user/**/*.js"],
    languageOptions: { sourceType: "script", globals: readonly("document", "window") },
    rules: { "no-restricted-properties": ["error", { property: "innerHTML" }] },
  },
  ...typescript.configs.strictTypeChecked.map((config) => ({ ...config, files: VIEWER })),
  {
    files: VIEWER,
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { "react-hooks": require("eslint-plugin-react-hooks") },
    rules: {
      "react-hooks/rules-of-hooks": "error",
      "react-hooks/exhaustive-deps": "error",
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "indent": ["error", 2, { SwitchCase: 1 }],
      "quotes": ["error", "double", { avoidEscape: true }],
      "semi": "error",
      // Symbols, paths and tags stay text.
      "no-restricted-syntax": ["error",
        ":matches(Identifier, JSXIdentifier)[name=/(inner|outer|Adjacent)HTML$/i]"],
    },
  },
  {
    files: ["user/web/app/model/**"],
    rules: {
      "no-restricted-globals": ["error", "document", "window", "location", "fetch"],
      "no-restricted-imports": ["error", { patterns: ["preact*", "../*"] }],
    },
  },
  {
    files: ["tests/**"],
    languageOptions: {
      sourceType: "commonjs",
      globals: readonly("Buffer", "console", "process", "TextDecoder", "TextEncoder"),
    },
  },
];
