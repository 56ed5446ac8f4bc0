// SPDX-License-Identifier: GPL-2.0-only
// All that a page shows is in its URL's fragment, as #/flame?event=cycles&search=malloc.

export type Parameters = Readonly<Record<string, string | undefined>>;

/** Undefined and "" remove a parameter. */
export type Changes = Readonly<Record<string, string | number | undefined>>;

export interface Address {
  readonly view: string;
  readonly parameters: Parameters;
}

/** They narrow a profile, and go to its routes under the same names. */
export const FILTER_KEYS =
  ["comms", "pid", "tid", "rank", "region", "time", "cpu", "dsos", "focus", "ignore"] as const;
export const SELECTION_KEYS = ["side", "event", "idle", ...FILTER_KEYS] as const;

export function parseAddress(fragment: string): Address {
  const [, view = "", query = ""] = /^#?\/?([^?]*)\??(.*)$/s.exec(fragment) ?? [];
  return { view, parameters: Object.fromEntries(new URLSearchParams(query)) };
}

/** Those that have a value, by name. */
export function sortedPairs(parameters: Changes): [string, string][] {
  return Object.entries(parameters)
    .map(([key, value]): [string, string] => [key, String(value ?? "")])
    .filter(([, value]) => value !== "")
    .sort(([a], [b]) => (a < b ? -1 : 1));
}

export function withQuery(path: string, parameters: Changes): string {
  const encode = (text: string) =>
    encodeURIComponent(text).replace(/%(2C|2F|3A)/g, decodeURIComponent);
  const pairs = sortedPairs(parameters).map(([key, value]) => `${encode(key)}=${encode(value)}`);
  return pairs.length ? `${path}?${pairs.join("&")}` : path;
}

export function formatAddress(view: string, parameters: Changes): string {
  return withQuery(`#/${view}`, parameters);
}

export function pick(parameters: Parameters, keys: readonly string[]): Parameters {
  return Object.fromEntries(keys.map((key) => [key, parameters[key]]));
}
