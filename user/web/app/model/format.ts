// SPDX-License-Identifier: GPL-2.0-only
// Figures as people read them.

export function percentOf(part: number, whole: number): number {
  return whole ? (100 * part) / whole : 0;
}

/** Something is never shown as nothing. */
export function formatPercent(percent: number): string {
  return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

export function formatShare(part: number, whole: number): string {
  return formatPercent(percentOf(part, whole));
}

export function formatCount(count: number): string {
  return count.toLocaleString("en-US");
}

export function plural(count: number, noun: string, nouns = `${noun}s`): string {
  return `${formatCount(count)} ${count === 1 ? noun : nouns}`;
}

/** To three digits, in the largest unit that leaves one before the point. */
function scaled(value: number, step: number, units: readonly string[]): string {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; unit++) value /= step;
  const size = Math.abs(value);
  const isWhole = size >= 99.95 || (unit === 0 && Number.isInteger(value));
  return `${value.toFixed(isWhole ? 0 : size >= 9.995 ? 1 : 2)} ${units[unit] ?? ""}`.trimEnd();
}

export function formatDuration(ns: number): string {
  return scaled(ns, 1000, ["ns", "µs", "ms", "s"]);
}

/** `unit` is an event's. */
export function formatWeight(weight: number, unit: string | null): string {
  if (unit === "ns") return formatDuration(weight);
  if (unit === "bytes") return scaled(weight, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return scaled(weight, 1000, ["", "k", "M", "G", "T", "P"]);
}

/** Other tools' fractions are stored as whole numbers. Nanoseconds are whole as they are. */
export function formatStored(weight: number, unit: string | null, decimals = decimalsOf(unit)) {
  return formatWeight(unit === "ns" ? weight : weight / 10 ** decimals, unit);
}

/** Flags and trends have only the unit, which is as "1e-2 samples" or "millionths of W". */
function decimalsOf(unit: string | null): number {
  return unit?.startsWith("millionths") ? 6 : Number(/^1e-(\d+) /.exec(unit ?? "")?.[1] ?? 0);
}

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** A C++ name, first without its templates' arguments and then without its scopes, to fit. */
export function shortName(name: string, columns: number): string {
  if (name.length <= columns) return name;
  let plain = "";
  let depth = 0;
  for (const part of name.split(/(operator[-<=>]+|[<>])/)) {
    if (part === "<") depth++;
    else if (part === ">") depth--;
    else if (!depth) plain += part;
  }
  if (depth || !plain) return name;
  const scoped = plain.length > columns ? plain.lastIndexOf("::") : -1;
  return scoped < 0 || plain.includes(")", scoped) && !plain.includes("(", scoped) ? plain :
    plain.slice(scoped + 2);
}

/** "1,2,3..7" as "1–3 → 7". */
export function formatRuns(runs: string): string {
  return runs.split("..").map((side) => side.split(",").map(Number).reduce((text, id, at, ids) => {
    if (ids[at - 1] !== id - 1) return `${text}${at ? ", " : ""}${id}`;
    return ids[at + 1] === id + 1 ? text : `${text}–${id}`;
  }, "")).join(" → ");
}
