// SPDX-License-Identifier: GPL-2.0-only
// Starts Chromium, and lets tests/chromium.py call Playwright: a line of JSON each way.
"use strict";

const readline = require("node:readline");
const { chromium } = require("playwright-core");

const FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
  "--disable-background-networking", "--disable-component-update"];

const objects = [];

function pack(value) {
  if (Array.isArray(value)) return value.map(pack);
  if (Buffer.isBuffer(value)) return null;
  if (value && typeof value === "object" && Object.getPrototypeOf(value) !== Object.prototype)
    return { remote: objects.push(value) - 1 };
  return value ?? null;
}

/** A page that notes its errors, and lets no request pass that does not begin with `allowed`. */
async function openPage(browser, allowed, options) {
  const context = await browser.newContext(options);
  const page = await context.newPage();
  page.faults = [];
  page.on("pageerror", (error) => page.faults.push(`exception: ${error.stack}`));
  page.on("console", (message) => {
    if (["error", "warning"].includes(message.type()))
      page.faults.push(`console: ${message.text()}`);
  });
  await context.route((url) => !url.href.startsWith(allowed), (route) => {
    page.faults.push(`request: ${route.request().url()}`);
    return route.abort();
  });
  return page;
}

async function main() {
  const browser = await chromium.launch({ executablePath: process.argv[2], args: FLAGS });
  objects.push({ openPage: (...words) => openPage(browser, ...words) });
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const { target, path, words } = JSON.parse(line, (_, value) =>
      (value?.remote === undefined ? value : objects[value.remote]));
    try {
      const owner = path.slice(0, -1).reduce((object, name) => object[name], target);
      const member = owner[path.at(-1)];
      const value = typeof member === "function" ? await member.apply(owner, words) : member;
      console.log(JSON.stringify({ value: pack(value) }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  }
  await browser.close();
}

main();
