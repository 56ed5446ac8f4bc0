// SPDX-License-Identifier: GPL-2.0-only
// The keys that move through any list.

const PAGE_ROWS = 20;

/** Where the key leads from `index`, or undefined if it is another key. */
export function movedBy(key: string, index: number, count: number): number | undefined {
  const steps: Record<string, number | undefined> = {
    ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_ROWS, PageDown: PAGE_ROWS, Home: -count, End: count,
  };
  const step = steps[key];
  return step === undefined ? undefined : Math.max(Math.min(index + step, count - 1), 0);
}
