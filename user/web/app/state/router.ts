// SPDX-License-Identifier: GPL-2.0-only
// The URL is the only state that views share, so links, reloading, back and forward all work.

import { useEffect, useState } from "preact/hooks";
import { formatAddress, parseAddress, pick, SELECTION_KEYS } from "../model/address";
import type { Address, Changes, Parameters } from "../model/address";
import { takeTokenFromUrl } from "./login";

const listeners = new Set<() => void>();

function notify(): void {
  for (const listener of listeners) listener();
}

takeTokenFromUrl();
window.addEventListener("hashchange", () => {
  takeTokenFromUrl();
  notify();
});

export function currentAddress(): Address {
  return parseAddress(location.hash);
}

export function useAddress(): Address {
  const [, setFragment] = useState(location.hash);
  useEffect(() => {
    const listener = () => { setFragment(location.hash); };
    listeners.add(listener);
    listener();
    return () => { listeners.delete(listener); };
  }, []);
  return currentAddress();
}

export function selectionOf(parameters: Parameters): Parameters {
  return pick(parameters, SELECTION_KEYS);
}

/** A link to another view of the same run and selection. */
export function linkTo(view: string, changes: Changes = {}): string {
  const { parameters } = currentAddress();
  return formatAddress(view, { run: parameters.run, ...selectionOf(parameters), ...changes });
}

/** A link to this view with some parameters changed. */
export function linkWith(changes: Changes): string {
  const { view, parameters } = currentAddress();
  return formatAddress(view, { ...parameters, ...changes });
}

/** Use "replace" for steps that Back should pass over, such as each key of a search. */
export function go(link: string, how: "push" | "replace" = "push"): void {
  if (link === location.hash) return;
  if (how === "push") history.pushState(null, "", link);
  else history.replaceState(null, "", link);
  notify();
}

export function change(changes: Changes, how: "push" | "replace" = "push"): void {
  go(linkWith(changes), how);
}
