// SPDX-License-Identifier: GPL-2.0-only
// Usage: node use_flame_graph.js FILE [click:NAME | point:NAME | search:TEXT | key:KEY]...
// Runs a flame graph's script in a DOM, and prints what is shown after each action.
"use strict";

const fs = require("fs");
const vm = require("vm");
const { DOMParser, Event } = require("linkedom");

const [file, ...actions] = process.argv.slice(2);
const [page, script] = fs.readFileSync(file, "utf8").split(/<script><!\[CDATA\[|\]\]><\/script>/);
const document = new DOMParser().parseFromString(`${page}</svg>`, "image/svg+xml");
const frames = [...document.getElementById("frames").children];
const nameOf = (frame) => frame.querySelector("title").textContent.split("\n")[0];
const rectangle = (name) => frames.find((frame) => nameOf(frame) === name).querySelector("rect");
const window = { addEventListener() {} };

function send(target, type, details = {}) {
  target.dispatchEvent(Object.assign(new Event(type, { bubbles: true }), details));
}

const perform = {
  click: (name) => send(rectangle(name), "click"),
  point: (name) => send(rectangle(name), "mouseover"),
  key: (key) => send(document, "keydown", { key }),
  search: (text) => {
    window.prompt = () => text;
    perform.key("/");
  },
};

vm.runInNewContext(script, { document, window });
console.log(JSON.stringify(actions.map((action) => {
  const [, verb, object] = /^(\w+):(.*)$/.exec(action);
  perform[verb](object);
  return {
    status: document.getElementById("status").textContent,
    details: document.getElementById("details").textContent,
    found: frames.filter((frame) => frame.classList.contains("found")).map(nameOf),
    shown: frames.filter((frame) => !frame.classList.contains("hidden")).map((frame) => [
      frame.querySelector("text").textContent,
      ...["x", "width"].map((name) => Math.round(parseFloat(frame.getAttribute(name)))),
    ]),
  };
})));
