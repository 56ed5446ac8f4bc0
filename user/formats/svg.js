// SPDX-License-Identifier: GPL-2.0-only
// Zoom and search for the flame graph that svg.c writes. Names only ever pass through textContent.
"use strict";

(() => {
  const LEAST_LABELLED_PERCENT = 1.5;
  const HINT = "Click a frame to zoom in.";
  const byId = (id) => document.getElementById(id);

  // In the document's order, which is depth first.
  const frames = [];
  const frameOf = new Map();

  function readFrames() {
    let caller = null;
    for (const element of byId("frames").children) {
      const number = (name) => parseFloat(element.getAttribute(name));
      const lines = element.firstElementChild.textContent.split("\n");
      const y = number("y");
      while (caller && caller.y <= y) caller = caller.caller;
      caller = { element, caller, lines, y, x: number("x"), width: number("width") };
      frames.push(caller);
      frameOf.set(element, caller);
    }
  }

  function place(frame, x, width) {
    frame.element.setAttribute("x", `${x}%`);
    frame.element.setAttribute("width", `${width}%`);
    frame.element.lastElementChild.textContent =
      width >= LEAST_LABELLED_PERCENT ? frame.lines[0] : "";
  }

  function zoom(chosen) {
    const below = new Set();
    const inside = new Set([chosen]);
    const scale = 100 / chosen.width;
    for (let frame = chosen.caller; frame; frame = frame.caller) below.add(frame);
    for (const frame of frames) {
      if (inside.has(frame.caller)) inside.add(frame);
      frame.element.classList.toggle("below", below.has(frame));
      frame.element.classList.toggle("hidden", !below.has(frame) && !inside.has(frame));
      if (below.has(frame)) place(frame, 0, 100);
      else if (inside.has(frame)) place(frame, (frame.x - chosen.x) * scale, frame.width * scale);
    }
  }

  // The text itself, so that "operator[]" finds what it says, or else a regular expression.
  function matcher(text) {
    let pattern = null;
    try {
      pattern = new RegExp(text, "i");
    } catch {
      // Then it is only text.
    }
    return (name) => name.toLowerCase().includes(text.toLowerCase()) || !!pattern?.test(name);
  }

  let searched = "";

  function search(text) {
    const matches = matcher(text);
    const counted = new Set(); // a match above a match is part of it
    let share = 0;
    let partial = false;
    for (const frame of frames) {
      const isRest = frame.element.classList.contains("rest");
      const found = text !== "" && !isRest && !!frame.caller && matches(frame.lines[0]);
      frame.element.classList.toggle("found", found);
      if (found || counted.has(frame.caller)) counted.add(frame);
      if (found && !counted.has(frame.caller)) share += frame.width;
      partial ||= isRest && !counted.has(frame);
    }
    searched = text;
    byId("status").textContent =
      text ? `${text}: ${partial ? "at least " : ""}${share.toFixed(2)}%` : HINT;
  }

  function ask() {
    const text = window.prompt("Find a name, or a regular expression:", searched);
    if (text !== null) search(text);
  }

  function reset() {
    zoom(frames[0]);
    search("");
  }

  function onFrames(type, action) {
    byId("frames").addEventListener(type, (event) => {
      const frame = frameOf.get(event.target.parentNode);
      if (frame) action(frame);
    });
  }

  function onKey(event) {
    if (event.key === "Escape") {
      reset();
    } else if (event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey))) {
      event.preventDefault();
      ask();
    }
  }

  readFrames();
  onFrames("click", zoom);
  onFrames("mouseover", (frame) => {
    byId("details").textContent = frame.lines.join(" \u2014 ");
  });
  byId("search").addEventListener("click", ask);
  byId("reset").addEventListener("click", reset);
  document.addEventListener("keydown", onKey);
  byId("status").textContent = HINT;
  byId("controls").classList.remove("hidden");
  document.documentElement.setAttribute("width", "100%");
  // A tall graph has its wide frames out of sight.
  window.addEventListener("load", () => window.scrollTo(0, document.documentElement.scrollHeight));
})();
