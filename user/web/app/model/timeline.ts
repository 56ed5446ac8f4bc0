// SPDX-License-Identifier: GPL-2.0-only
// The answer of the route `timeline`, and the sums that drawing it takes.

import { plural } from "./format";
import { clamp, decimalsFor } from "./ticks";

export type Layer = "regions" | "functions";

export interface Label {
  readonly name: string;
  readonly kind: "function" | "region" | "mpi" | "outside" | "off_cpu";
  readonly seconds: number;
}

export interface Row {
  readonly first: number;
  readonly count: number;
  readonly rank: number | null;
  readonly last_rank: number | null;
  readonly name: string;
  readonly host: string;
  readonly pid: number;
  readonly tid: number;
  /** Each is a number of columns, then pairs of a label's index (or REST) and its percentage. */
  readonly cells: readonly (readonly number[])[];
}

/** In seconds. */
export interface Span {
  readonly from: number;
  readonly to: number;
}

export interface Timeline extends Span {
  readonly layers: readonly Layer[];
  readonly layer: Layer;
  readonly by: "rank" | "thread";
  readonly event: string | null;
  readonly has_ranks: boolean;
  readonly is_traced: boolean;
  /** Whether the other routes can be narrowed to a range. */
  readonly takes_time: boolean;
  readonly max_depth: number;
  readonly track_count: number;
  readonly columns: number;
  readonly duration: number;
  readonly labels: readonly Label[];
  readonly rest_seconds: number;
  readonly rows: readonly Row[];
}

export const REST = -1;
const SOLID_SHARE = 0.97;
const SHORTEST_SECONDS = 1e-6;

/** As `time` has it, where either end may be left out. Other forms of it are not drawn. */
export function parseSpan(text: string | undefined, duration: number): Span | undefined {
  const [, from, to] = /^([\d.]*),([\d.]*)$/.exec(text ?? "") ?? [];
  const span = { from: Number(from), to: to ? Number(to) : duration };
  return span.to > span.from ? span : undefined;
}

export function formatSpan({ from, to }: Span): string {
  const decimals = decimalsFor((to - from) / 200);
  return [from, to].map((end) => end.toFixed(decimals).replace(/(\.\d*?)0+$/, "$1")
    .replace(/\.$/, "")).join(",");
}

/** Moved, and if need be cut, to lie within the run. */
export function within({ from, to }: Span, duration: number): Span {
  const length = Math.min(Math.max(to - from, SHORTEST_SECONDS), duration);
  const start = clamp(from, 0, duration - length);
  return { from: start, to: start + length };
}

/** `fixed` stays where it is on the screen. */
export function zoomed({ from, to }: Span, factor: number, fixed: number): Span {
  return { from: fixed - (fixed - from) / factor, to: fixed + (to - fixed) / factor };
}

/** Visits each stretch of equal cells, as far as it lies in the span. */
export function forEachStretch(timeline: Timeline, row: Row, span: Span,
  visit: (from: number, to: number, cell: readonly number[]) => void): void {
  const width = (timeline.to - timeline.from) / timeline.columns;
  let column = 0;
  for (const cell of row.cells) {
    const from = Math.max(timeline.from + column * width, span.from);
    column += cell[0] ?? 0;
    const to = Math.min(timeline.from + column * width, span.to);
    if (from >= span.to) return;
    if (to > from) visit(from, to, cell);
  }
}

export function forEachShare(cell: readonly number[],
  visit: (label: number, share: number) => void): void {
  for (let at = 1; at < cell.length; at += 2) visit(cell[at] ?? REST, (cell[at + 1] ?? 0) / 100);
}

/** By label: the seconds of these rows in the span, the longest first. */
export function secondsIn(timeline: Timeline, rows: readonly Row[], span: Span):
  Map<number, number> {
  const sums = new Map<number, number>();
  for (const row of rows) {
    forEachStretch(timeline, row, span, (from, to, cell) => {
      forEachShare(cell, (label, share) =>
        sums.set(label, (sums.get(label) ?? 0) + share * (to - from) * row.count));
    });
  }
  return new Map([...sums].sort(([, a], [, b]) => b - a));
}

/** For each of `bins` equal parts of the span, the share of each of `kinds` of label. */
export function resample(timeline: Timeline, row: Row, span: Span, bins: number, kinds: number,
  kindOf: (label: number) => number): Float32Array {
  const shares = new Float32Array(bins * kinds);
  const scale = bins / (span.to - span.from);
  forEachStretch(timeline, row, span, (from, to, cell) => {
    const [left, right] = [(from - span.from) * scale, (to - span.from) * scale];
    forEachShare(cell, (label, share) => {
      for (let bin = Math.floor(left); bin < Math.min(right, bins); bin++) {
        const at = bin * kinds + kindOf(label);
        shares[at] = (shares[at] ?? 0) + share * (Math.min(right, bin + 1) - Math.max(left, bin));
      }
    });
  });
  return shares;
}

/** Gives a bin between two solid stretches to one of them, so that their edge is straight. */
export function sharpen(shares: Float32Array, kinds: number): void {
  const at = (bin: number) => shares.subarray(bin * kinds, (bin + 1) * kinds);
  const solid = Array.from({ length: shares.length / kinds },
    (_, bin) => at(bin).findIndex((share) => share >= SOLID_SHARE));
  const nearest = (bin: number, step: number) =>
    [solid[bin + step], solid[bin + 2 * step]].find((kind = -1) => kind >= 0) ?? -1;
  solid.forEach((own, bin) => {
    const [left, right] = [nearest(bin, -1), nearest(bin, 1)];
    const [ofLeft = 0, ofRight = 0] = [at(bin)[left], at(bin)[right]];
    if (own < 0 && left !== right && ofLeft + ofRight >= SOLID_SHARE)
      at(bin).fill(0)[ofLeft > ofRight ? left : right] = 1;
  });
}

/** The spans in which one label has most of the time, where its name can stand. */
export function ownedSpans(timeline: Timeline, row: Row, span: Span): (Span & { label: number })[] {
  const spans: { from: number; to: number; label: number }[] = [];
  forEachStretch(timeline, row, span, (from, to, cell) => {
    forEachShare(cell, (label, share) => {
      const last = spans.at(-1);
      if (share < 0.6 || label === REST) return;
      if (last?.label === label && last.to === from) last.to = to;
      else spans.push({ from, to, label });
    });
  });
  return spans;
}

export function labelName(label: Label | undefined): string {
  if (!label) return "everything else";
  if (label.kind === "outside") return "outside regions and MPI calls";
  return label.kind === "off_cpu" ? "waiting, off the CPU" : label.name;
}

export function rowName(timeline: Timeline, row: Row): string {
  if (row.count > 1) {
    if (row.rank === null || row.last_rank === null) return plural(row.count, "thread");
    return row.rank === row.last_rank ? `rank ${row.rank}, ${plural(row.count, "thread")}` :
      `ranks ${row.rank}–${row.last_rank}`;
  }
  if (row.rank === null) return `${row.name} ${row.tid}`;
  return timeline.by === "rank" ? `rank ${row.rank}` : `rank ${row.rank}, ${row.name} ${row.tid}`;
}

/**
 * Gives the longest labels the numbers below `colours`, by name. Those in `kept` keep theirs, so
 * that zooming does not repaint what stays in sight.
 */
export function shareOutColours(labels: readonly Label[], colours: number,
  kept: ReadonlyMap<string, number>): Map<string, number> {
  const names = labels.filter(({ kind }) => kind !== "outside" && kind !== "off_cpu")
    .slice(0, colours).map(({ name }) => name);
  const given = new Map([...kept].filter(([name]) => names.includes(name)));
  const free = [...Array(colours).keys()].filter((one) => ![...given.values()].includes(one));
  for (const name of names) if (!given.has(name)) given.set(name, free.shift() ?? 0);
  return given;
}
