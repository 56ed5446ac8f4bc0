// SPDX-License-Identifier: GPL-2.0-only
// As much of a tree of calls as the server has sent so far.

import { matcher } from "./search";

export type NodeKind = "root" | "process" | "cut" | "function" | "inlined" | "loop";

export interface TreeAnswer {
  readonly left_out_light: boolean;
  readonly left_out_deep: boolean;
  /** The root first, and each node after its parent. */
  readonly nodes: readonly {
    readonly id: string;
    readonly parent: number | null;
    readonly name: string;
    readonly kind: NodeKind;
    readonly image: string | null;
    readonly kernel: boolean;
    readonly guessed?: boolean;
    readonly weight: number;
    readonly total_weight: number;
    readonly total_samples: number;
    readonly children: number;
    readonly matched_weight?: number;
  }[];
  readonly matches?: readonly string[];
  readonly match_count?: number;
}

export interface TreeNode {
  readonly id: string;
  readonly name: string;
  /** "more" stands for the children that have not been sent. */
  readonly kind: NodeKind | "more";
  readonly image: string | null;
  readonly kernel: boolean;
  readonly guessed: boolean;
  readonly self: number;
  readonly total: number;
  readonly samples: number;
  readonly depth: number;
  readonly parent: TreeNode | undefined;
  /** Heaviest first. */
  readonly children: TreeNode[];
  /** With those that have not been sent. */
  childCount: number;
  /** The weight of the stacks that have a match here or below. */
  matched: number;
}

export type Order = "self" | "total";

export const ROOT_ID = "0";

export function sumOf(nodes: readonly TreeNode[], figure: Order | "matched"): number {
  return nodes.reduce((sum, node) => sum + node[figure], 0);
}

export class Tree {
  readonly nodes = new Map<string, TreeNode>();
  readonly root: TreeNode;
  /** The IDs of the heaviest outermost matches. */
  matches: readonly string[];
  matchCount: number;
  /** The weight that a search has not looked into. */
  unsearched = 0;

  constructor(readonly answer: TreeAnswer, readonly order: Order = "total") {
    this.merge(answer);
    this.root = this.nodes.get(ROOT_ID) as TreeNode;
    this.matches = answer.matches ?? [];
    this.matchCount = answer.match_count ?? 0;
  }

  /** Adds another answer about the same tree. */
  merge(answer: TreeAnswer): void {
    const listed: TreeNode[] = [];
    for (const sent of answer.nodes) {
      const parent = sent.parent === null ? undefined : listed[sent.parent];
      let node = this.nodes.get(sent.id);
      if (!node) {
        node = {
          id: sent.id, name: sent.name, kind: sent.kind, image: sent.image, kernel: sent.kernel,
          guessed: sent.guessed ?? false, self: sent.weight, total: sent.total_weight,
          samples: sent.total_samples, depth: parent ? parent.depth + 1 : 0, parent, children: [],
          childCount: sent.children, matched: sent.matched_weight ?? 0,
        };
        this.nodes.set(node.id, node);
        parent?.children.push(node);
      }
      listed.push(node);
    }
    // In the server's order, so that rows stay where they are as more come.
    const compare = (a: TreeNode, b: TreeNode) =>
      b[this.order] - a[this.order] || b.total - a.total || (a.name < b.name ? -1 : 1);
    for (const node of listed) node.children.sort(compare);
  }

  /** For a top-down tree without a server. Parents come first in `nodes`. */
  search(text: string): void {
    const test = matcher(text);
    const isMatch = (node: TreeNode) => !!node.parent && test(node.name);
    const found: TreeNode[] = [];
    for (const node of [...this.nodes.values()].reverse())
      node.matched = isMatch(node) ? node.total : sumOf(node.children, "matched");
    const open = [this.root];
    for (const node of open) {
      if (isMatch(node)) {
        found.push(node);
        continue;
      }
      this.unsearched += unsentWeight(node);
      for (const child of node.children) open.push(child);
    }
    this.matches = found.sort((a, b) => b.total - a.total).map((node) => node.id);
    this.matchCount = found.length;
  }

  /** For a bottom-up tree without a server: keeps the functions that match. */
  keepTop(text: string): void {
    const isMatch = matcher(text);
    const { children } = this.root;
    const kept = children.filter((node) => isMatch(node.name));
    this.root.childCount -= children.length - kept.length;
    children.length = 0;
    for (const node of kept) children.push(node);
  }

  /** Gives each node of a top-down tree one more child, for those that have not been sent. */
  showUnsent(isMatch: (node: TreeNode) => boolean): void {
    for (const node of this.nodes.values()) {
      const count = node.childCount - node.children.length;
      if (!count) continue;
      node.children.push({
        id: `${node.id}+`, name: `${count} more`, kind: "more", image: null, kernel: false,
        guessed: false, self: 0, total: unsentWeight(node), samples: 0, depth: node.depth + 1,
        parent: node, children: [], childCount: 0,
        matched: isMatch(node) ? 0 : node.matched - sumOf(node.children, "matched"),
      });
      node.childCount = node.children.length;
    }
  }
}

/** Of a top-down node's children that have not been sent. */
export function unsentWeight(node: TreeNode): number {
  if (node.childCount === node.children.length) return 0;
  return Math.max(node.total - node.self - sumOf(node.children, "total"), 0);
}

/** The nearest node, from this one upward, that has source of its own. */
export function functionOf(node: TreeNode): TreeNode | undefined {
  let at: TreeNode | undefined = node;
  while (at?.kind === "loop") at = at.parent;
  return at?.kind === "function" || at?.kind === "inlined" ? at : undefined;
}

/** The child that the hot path goes on to: one that has at least half of the node's cost. */
export function hotChild(node: TreeNode, order: Order): TreeNode | undefined {
  const [child] = node.children;
  return child && (node.depth === 0 || 2 * child[order] >= node[order]) ? child : undefined;
}

export interface Row {
  readonly node: TreeNode;
  /** If not 0, the row stands for that many of the node's children that are not listed. */
  readonly more: number;
}

/** Depth first, without the root. `listed` says how many children each open node shows. */
export function rowsOf(root: TreeNode, listed: ReadonlyMap<string, number>,
  path: ReadonlySet<TreeNode>): Row[] {
  const rows: Row[] = [];
  const stack: Row[] = [{ node: root, more: 0 }];
  for (let row; (row = stack.pop());) {
    const { node } = row;
    const count = listed.get(node.id) ?? 0;
    if (node !== root || row.more) rows.push(row);
    if (row.more || !count) continue;
    const shown = node.children.filter((child, index) => index < count || path.has(child));
    if (shown.length < node.childCount) stack.push({ node, more: node.childCount - shown.length });
    for (const child of shown.reverse()) stack.push({ node: child, more: 0 });
  }
  return rows;
}
