// SPDX-License-Identifier: GPL-2.0-only
// The answers of a warehouse's routes, and the links between its pages.

import { formatAddress } from "./address";
import type { Changes } from "./address";
import { formatStored } from "./format";

export interface Series {
  readonly project: string | null;
  readonly workload: string;
  readonly hardware: string | null;
}

export interface Workload extends Series {
  readonly id: number;
  readonly runs: number;
  readonly last_time: string | null;
}

export interface Total {
  readonly event: string;
  readonly unit: string;
  readonly weight: number;
  readonly decimals: number;
}

export interface Run extends Series {
  readonly id: number;
  readonly series: number;
  readonly time: string | null;
  readonly commit: string | null;
  readonly branch: string | null;
  readonly author: string | null;
  readonly compiler: string | null;
  readonly compiler_flags: string | null;
  readonly host: string | null;
  readonly cpu_model: string | null;
  readonly tags: Readonly<Record<string, string>>;
  readonly command: string | null;
  readonly recorded_time: string | null;
  readonly duration_ns: number | null;
  readonly ranks: number | null;
  readonly is_whole: boolean;
  readonly is_pinned: boolean;
  readonly raw: string | null;
  readonly totals: readonly Total[];
}

export interface SummaryRow {
  readonly name: string;
  readonly image: string | null;
  readonly weight: number;
  readonly percent: number;
  readonly total_weight: number;
  readonly total_percent: number;
}

export interface RunSummary extends Run {
  readonly event: string | null;
  readonly functions: readonly SummaryRow[];
  readonly regions: readonly SummaryRow[];
  readonly function_count: number;
  readonly region_count: number;
}

export interface FlagRun {
  readonly run: number;
  readonly time: string | null;
  readonly commit: string | null;
  readonly author: string | null;
}

export interface Flag extends Series {
  readonly id: string;
  readonly series: number;
  readonly state: "open" | "acknowledged" | "unconfirmed" | "went_away" | "moved";
  readonly direction: "regression" | "improvement";
  readonly scope: "function" | "region" | "run_wide" | "total";
  readonly name: string | null;
  readonly summary: string;
  readonly branch: string | null;
  readonly event: string;
  readonly unit: string;
  readonly before: number;
  readonly after: number;
  readonly percent_of_total: number | null;
  readonly first_after: FlagRun;
  readonly range: { readonly from: FlagRun; readonly to: FlagRun };
  readonly last_before: FlagRun;
  readonly diff: {
    readonly a: readonly number[];
    readonly b: readonly number[];
    readonly has_raw: boolean;
  };
  readonly acknowledgement: {
    readonly by: string | null;
    readonly note: string | null;
    readonly time: string | null;
  } | null;
}

export interface Flags {
  readonly workloads: readonly { readonly series: number; readonly is_judged: boolean }[];
  readonly flags: readonly Flag[];
  /** Seen only in the last run or two. */
  readonly unconfirmed: readonly Flag[];
}

export interface TrendRun {
  readonly id: number;
  readonly time: string | null;
  readonly commit: string | null;
  readonly branch: string | null;
  readonly author: string | null;
  readonly has_raw: boolean;
}

export interface Trend extends Series {
  readonly series: number;
  readonly event: string;
  readonly unit: string;
  readonly has_earlier: boolean;
  readonly runs: readonly TrendRun[];
  readonly total: { readonly values: readonly (number | null)[] };
  readonly rows: readonly { readonly name: string; readonly values: readonly (number | null)[] }[];
}

export const REGION_TIME = "region-time";

const SHORT_COMMIT = 8;
const DEFAULT_PROJECT = "default";
const UNKNOWN_HARDWARE = "unknown";

export function seriesName({ project, workload }: Series): string {
  return project && project !== DEFAULT_PROJECT ? `${project} / ${workload}` : workload;
}

export function onHardware({ hardware }: Series): string {
  return hardware && hardware !== UNKNOWN_HARDWARE ? `on ${hardware}` : "";
}

export function shortCommit(commit: string | null): string {
  return commit && /^[\da-f]{12,}$/i.test(commit) ? commit.slice(0, SHORT_COMMIT) : commit ?? "";
}

/** Without the mail address. */
export function authorName(author: string | null): string {
  return author?.replace(/\s+<[^<>]*>$/, "") ?? "";
}

/** Times are in UTC, as collaborations span the globe. */
export function formatTime(time: string | null): string {
  return time?.slice(0, "2026-01-31T23:59".length).replace("T", " ") ?? "";
}

export function formatDay(time: string | null): string {
  return time?.slice(0, "2026-01-31".length) ?? "";
}

export function formatTotal(weight: number, { unit, decimals }: Total): string {
  return formatStored(weight, unit, decimals);
}

export function needsAttention({ state, direction }: Flag): boolean {
  return state === "open" && direction === "regression";
}

/** To the recordings' comparison while they last, and else to that of the summaries. */
export function comparisonLink(a: readonly number[], b: readonly number[], hasRaw: boolean,
  more: Changes = {}): string {
  return hasRaw ? formatAddress("diff", { run: `${a.join()}..${b.join()}`, ...more }) :
    formatAddress("compare", { a: a.join(), b: b.join(), ...more });
}

export function flagDiffLink({ diff: { a, b, has_raw }, scope, name, event }: Flag): string {
  if (scope !== "region")
    return comparisonLink(a, b, has_raw, { event, function: name ?? undefined });
  // The filter takes a list of patterns, and narrows samples, which a region's exact time lacks.
  if (has_raw && event !== REGION_TIME && !/[,*?[\\]/.test(name ?? ""))
    return comparisonLink(a, b, true, { event, region: name ?? undefined });
  return formatAddress("compare",
    { a: a.join(), b: b.join(), event, regions: 1, function: name ?? "" });
}

export function flagTrendLink({ series, branch, event, scope, id }: Flag): string {
  return formatAddress("trend",
    { series, branch: branch ?? "", event, regions: scope === "region" ? 1 : "", flag: id });
}

export function runLink(id: number | string): string {
  return formatAddress("run", { id });
}

export function parseIds(text: string | undefined): number[] {
  return (text ?? "").split(",").filter((id) => /^[1-9]\d{0,14}$/.test(id)).map(Number);
}
