// SPDX-License-Identifier: GPL-2.0-only
// Usage: node read_speedscope.js FILE
// Prints what speedscope's own importer makes of a file. npm has only the whole application, so
// this runs it up to where it would draw, and takes its importer.
"use strict";

const fs = require("fs");
const path = require("path");
const vm = require("vm");
const { parseHTML } = require("linkedom");

function loadImporter() {
  const release = path.join(path.dirname(require.resolve("speedscope/package.json")),
    "dist/release");
  const name = fs.readdirSync(release).find((file) => /^speedscope-.*\.js$/.test(file));
  const source = fs.readFileSync(path.join(release, name), "utf8");
  const importer = /\(await ([\w$]+)\)\.importProfileGroupFromText/.exec(source)[1];
  const page = {
    document: parseHTML("<html><head></head><body></body></html>").document,
    location: { hash: "", protocol: "file:" },
    navigator: { userAgent: "" },
    console: { log() {}, warn: console.error },
    matchMedia: () => ({ matches: false, addEventListener() {} }),
    TextDecoder,
    TextEncoder,
  };
  page.window = page.self = page;
  const start = source.slice(0, source.indexOf("console.log(`speedscope v"));
  return vm.runInNewContext(`${start};return ${importer}})()`, page);
}

function describe(profile) {
  const stacks = [];
  const stack = [];
  profile.forEachCallGrouped((node) => {
    stack.push(node.frame.name);
    if (node.getSelfWeight()) stacks.push([[...stack], node.getSelfWeight()]);
  }, () => stack.pop());
  const [name, unit] = [profile.getName(), profile.getWeightUnit()];
  return { name, unit, total: profile.getTotalWeight(), stacks };
}

async function main(file) {
  const importer = await loadImporter();
  const group = await importer.importProfileGroupFromText(file, fs.readFileSync(file, "utf8"));
  console.log(JSON.stringify({ shown: group.indexToView, profiles: group.profiles.map(describe) }));
}

main(process.argv[2]);
