// SPDX-License-Identifier: GPL-2.0-only
// The answers of the routes under diff/, and of `compare`. A is before, and B after.

import type { FlameNode } from "./flame";
import { formatWeight } from "./format";

export interface Estimate {
  readonly a: number;
  readonly b: number;
  /** What was tested: the change beyond that of the typical function. */
  readonly own_change: number;
  readonly margin: number;
  readonly flagged: boolean;
}

export interface Scale {
  readonly unit: string;
  readonly in_shares: boolean;
}

export interface ChangedLine extends Estimate {
  readonly file: string | null;
  readonly line: number | null;
  readonly line_in_a: number | null;
}

export interface DiffRow extends Estimate {
  readonly function: string | null;
  readonly region?: string | null;
  readonly image: string | null;
  readonly lines: readonly ChangedLine[];
}

interface Side {
  readonly event: string;
  readonly unit: string;
  readonly runs: readonly { readonly path: string }[];
}

export interface Diff {
  readonly verdict: string;
  readonly in_shares: boolean;
  readonly a: Side;
  readonly b: Side;
  readonly total: Omit<Estimate, "own_change"> & { readonly change: number };
  readonly shift: { readonly percent: number } | null;
  readonly notes: readonly string[];
  readonly rows: readonly DiffRow[];
}

interface TreeRow extends Estimate {
  readonly id: string;
  /** An index of an earlier row. */
  readonly parent: number | null;
  readonly function: string;
  readonly image: string | null;
}

export interface DiffTree extends Scale {
  readonly total: Estimate;
  readonly rows: readonly TreeRow[];
}

export interface SourceLine {
  readonly line: number | null;
  readonly line_in_a: number | null;
  readonly text: string | null;
  readonly text_in_a: string | null;
  readonly edit: "added" | "edited" | "removed" | null;
  readonly cost: Estimate | null;
}

export interface SourceFile {
  readonly file: string | null;
  readonly problem: string | null;
  readonly is_newer: boolean;
  readonly is_same_build: boolean;
  readonly knows_edits: boolean;
  readonly lines: readonly SourceLine[];
}

export interface DiffSource extends Scale {
  readonly function: string;
  readonly files: readonly SourceFile[];
  readonly is_cut: boolean;
}

export interface DiffNode extends FlameNode<DiffNode> {
  readonly cost: Estimate;
  readonly children: DiffNode[];
}

export function scaleOf(diff: Diff): Scale {
  return { unit: diff.a.unit, in_shares: diff.in_shares };
}

export function formatCost(cost: number, { unit, in_shares }: Scale): string {
  if (!cost) return "0";
  return in_shares ? `${cost.toFixed(2)}%` : formatWeight(cost, unit);
}

function formatPart(part: number): string {
  const percent = Math.abs(100 * part);
  return `${percent.toFixed(percent < 99.95 ? 1 : 0)}%`;
}

export function formatChange(before: number, after: number): string {
  if (!before) return after ? "new" : "";
  return `${after < before ? "−" : "+"}${formatPart((after - before) / before)}`;
}

/** In words and with an arrow, as colour is never the only sign. */
export function verdictOf({ a, b, own_change, flagged }: Estimate): string {
  if (!flagged) return a === b ? "unchanged" : "within noise";
  if (!a || !b) return a ? "▼ gone" : "▲ new";
  return own_change > 0 ? `▲ ${formatPart(own_change / a)} more` :
    `▼ ${formatPart(own_change / a)} less`;
}

export function noiseOf({ a, margin }: Estimate): string {
  return a && margin ? `±${formatPart(margin / a)}` : "";
}

export function toneOf(cost: Estimate | null): "worse" | "better" | undefined {
  if (!cost?.flagged) return undefined;
  return cost.own_change > 0 ? "worse" : "better";
}

/** By ID. The root's is "". Widths are one side's, so what that side lacks has none. */
export function diffNodes(tree: DiffTree, side: "a" | "b"): Map<string, DiffNode> {
  const root: DiffNode = {
    id: "", name: "the whole program", total: tree.total[side], cost: tree.total,
    parent: undefined, children: [],
  };
  const nodes: DiffNode[] = [];
  for (const row of tree.rows) {
    const parent = nodes[row.parent ?? -1] ?? root;
    const node =
      { id: row.id, name: row.function, total: row[side], cost: row, parent, children: [] };
    parent.children.push(node);
    nodes.push(node);
  }
  return new Map([root, ...nodes].map((node) => [node.id, node]));
}

/** The line that says most: the greatest change beyond noise, or else the greatest of all. */
export function mainLine(source: DiffSource): SourceLine | undefined {
  const size = ({ cost }: SourceLine) => Math.abs(cost?.own_change ?? 0);
  const lines = source.files.flatMap((file) => file.lines).filter((line) => size(line) > 0);
  const flagged = lines.filter(({ cost }) => cost?.flagged);
  return (flagged.length ? flagged : lines).sort((a, b) => size(b) - size(a))[0];
}
