// SPDX-License-Identifier: GPL-2.0-only
// The answer of the route `ranks`, and the rows of its call tree.

import { formatStored } from "./format";

export interface Place {
  readonly rank: number | null;
  /** Null where places are ranks. */
  readonly tid: number | null;
  readonly name: string | null;
  readonly host: string;
}

export interface Spread {
  readonly sum: number;
  readonly least: number;
  readonly most: number;
  readonly most_at: Place | null;
  /** Means over the places, in order and divided evenly. */
  readonly bins: readonly number[];
}

export interface Path {
  readonly id: string;
  readonly parent: string | null;
  readonly name: string | null;
  readonly image: string | null;
  readonly is_inlined: boolean;
  /** The kernel, or a library such as C's or MPI's. */
  readonly is_runtime: boolean;
  readonly total: Spread;
  /** Null if that is nothing, or all of the total. */
  readonly self: Spread | null;
  readonly has_callees: boolean;
}

export interface Metric {
  readonly key: string;
  readonly name: string;
  readonly meaning: string | null;
  readonly unit: string;
  readonly decimals: number;
  readonly is_wait_state: boolean;
  readonly total: number;
  /** The mean of a sample, or 0 if it is not sampled. */
  readonly sample_weight: number;
}

export interface Bin {
  readonly first: Place;
  readonly last: Place | null;
  readonly least: number;
  readonly mean: number;
  readonly most: number;
}

export interface Ranks {
  readonly by: "rank" | "thread";
  readonly has_ranks: boolean;
  readonly place_count: number;
  readonly leaves_out_waits: boolean;
  readonly metric: string;
  readonly metrics: readonly Metric[];
  readonly warnings: readonly string[];
  readonly path: string;
  readonly self: boolean;
  readonly places: readonly Bin[];
  readonly heaviest: readonly Bin[];
  readonly paths: readonly Path[];
}

/** A path with its callees, or the path's own code. */
export interface TreeRow {
  readonly key: string;
  readonly path: Path;
  readonly isSelf: boolean;
  readonly spread: Spread;
  readonly depth: number;
  /** Undefined for a leaf. */
  readonly isOpen: boolean | undefined;
  /** Of an open row: what its callees have that are too small to have been sent. */
  readonly leftOut: number;
}

export const ROOT = "0";
const OPEN_SHARE = 0.05;

export function rowKey(id: string, isSelf: boolean): string {
  return isSelf ? `${id} self` : id;
}

export function formatMetric(value: number, { unit, decimals }: Metric): string {
  return value ? formatStored(value, unit, decimals) : "0";
}

/** Among many equal places, sampling alone gives one a few standard deviations more. */
export function couldBeChance({ sum, most }: Spread, places: number, metric: Metric): boolean {
  const deviations = Math.sqrt(2 * Math.log(places)) + 1;
  return most - sum / places < deviations * Math.sqrt(most * metric.sample_weight);
}

export function placeName({ rank, tid, name }: Place): string {
  const thread = tid === null ? "" : `${name ?? ""} ${tid}`;
  if (rank === null) return thread || "outside the ranks";
  return thread ? `rank ${rank}, ${thread}` : `rank ${rank}`;
}

export function pathName({ name }: Path): string {
  return name?.replace(/^PMPI_/, "MPI_") ?? "the whole program";
}

function addCallers(paths: ReadonlyMap<string, Path>, id: string, callers: Set<string>): void {
  for (let at = paths.get(id)?.parent; at && !callers.has(at); at = paths.get(at)?.parent)
    callers.add(at);
}

/** At first it shows the heavy calls that the user's code makes. `opened` overrules that. */
export function treeRows(paths: ReadonlyMap<string, Path>, opened: ReadonlyMap<string, boolean>,
  chosen: string): TreeRow[] {
  const callees = new Map<string | null, Path[]>();
  for (const path of paths.values()) {
    if (!callees.get(path.parent)?.push(path)) callees.set(path.parent, [path]);
  }
  const above = new Set<string>();
  addCallers(paths, chosen, above);

  const root = paths.get(ROOT);
  const startOpen = new Set([ROOT]);
  const inMpi = new Set<string | null>();
  for (const { id, parent, name, total } of paths.values()) {
    const isHeavy = total.sum >= OPEN_SHARE * (root?.total.sum ?? 0);
    if (inMpi.has(parent) || /^P?MPI_/.test(name ?? "")) inMpi.add(id);
    if (isHeavy && !inMpi.has(parent) && !paths.get(parent ?? "")?.is_runtime)
      addCallers(paths, id, startOpen);
  }

  const rows: TreeRow[] = [];
  const pending = root ? [{ path: root, isSelf: false, spread: root.total, depth: 0 }] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    const { path, isSelf, spread, depth } = next;
    const isOpen = isSelf || !path.has_callees ? undefined :
      above.has(path.id) || (opened.get(path.id) ?? startOpen.has(path.id));
    const below = (isOpen ? callees.get(path.id) ?? [] : []).map((callee) =>
      ({ path: callee, isSelf: false, spread: callee.total, depth: depth + 1 }));
    if (isOpen && path.self)
      below.push({ path, isSelf: true, spread: path.self, depth: depth + 1 });
    const leftOut = isOpen ? below.reduce((rest, one) => rest - one.spread.sum, spread.sum) : 0;
    rows.push({ ...next, key: rowKey(path.id, isSelf), isOpen, leftOut });
    pending.push(...below.sort((a, b) => a.spread.sum - b.spread.sum));
  }
  return rows;
}

/** From the coarse bins that every path has, for when the answer is not about this one. */
export function binsOf(ranks: Ranks, { bins }: Spread): Bin[] {
  const count = ranks.place_count;
  const firstOf = (bin: number) => Math.ceil((bin * count) / bins.length);
  const groupAt = (place: number) =>
    ranks.places[Math.floor((place * ranks.places.length) / count)];
  return bins.flatMap((mean, bin) => {
    const [first, last] = [groupAt(firstOf(bin)), groupAt(firstOf(bin + 1) - 1)];
    if (!first || !last) return [];
    const end = last.last ?? (last === first ? null : last.first);
    return [{ first: first.first, last: end, least: mean, mean, most: mean }];
  });
}
