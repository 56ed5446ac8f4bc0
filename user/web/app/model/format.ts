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

export function baseName(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
