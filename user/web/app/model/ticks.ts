// SPDX-License-Identifier: GPL-2.0-only
// Round figures for an axis.

export function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}

/** 1, 2 or 5 times a power of ten, of which at most `most` fit in the span. */
export function tickStep(span: number, most: number): number {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return power * ([1, 2, 5].find((factor) => span / (factor * power) <= most) ?? 10);
}

export function ticks(from: number, to: number, most: number): number[] {
  if (!(to > from)) return [];
  const step = tickStep(to - from, most);
  const first = Math.ceil(from / step);
  return Array.from({ length: Math.floor(to / step) - first + 1 },
    (_, index) => (first + index) * step);
}

/** The decimals that tell apart figures which are `step` apart. */
export function decimalsFor(step: number): number {
  return clamp(Math.ceil(-Math.log10(step) - 1e-9), 0, 9);
}
