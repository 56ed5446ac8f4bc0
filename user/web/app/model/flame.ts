// SPDX-License-Identifier: GPL-2.0-only
// Where the boxes of a flame graph go.

export interface FlameNode<N> {
  readonly id: string;
  readonly name: string;
  /** Its width, which is at least that of its children together. */
  readonly total: number;
  readonly parent: N | undefined;
  readonly children: readonly N[];
}

export interface Box<N> {
  readonly node: N;
  readonly row: number;
  /** As parts of the graph's width. */
  readonly left: number;
  readonly width: number;
  /** A caller of the node that fills the width. */
  readonly isAbove: boolean;
}

/** From the root down to the node itself. */
export function pathTo<N extends { readonly parent: N | undefined }>(node: N): N[] {
  const path: N[] = [];
  for (let at: N | undefined = node; at; at = at.parent) path.push(at);
  return path.reverse();
}

/** Row by row, from left to right, without the boxes that are narrower than `minWidth`. */
export function layOut<N extends FlameNode<N>>(zoomed: N, minWidth: number): Box<N>[] {
  const boxes = pathTo(zoomed).map((node, row): Box<N> =>
    ({ node, row, left: 0, width: 1, isAbove: node !== zoomed }));
  for (const box of boxes) {
    if (box.isAbove) continue;
    let { left } = box;
    for (const node of box.node.children) {
      const width = zoomed.total ? node.total / zoomed.total : 0;
      if (width >= minWidth) boxes.push({ node, row: box.row + 1, left, width, isAbove: false });
      left += width;
    }
  }
  return boxes;
}

/** The box that an arrow key leads to, if there is one. */
export function neighbour<N extends FlameNode<N>>(boxes: readonly Box<N>[], from: Box<N>,
  key: string): Box<N> | undefined {
  if (key === "ArrowUp") return boxes.find((box) => box.node === from.node.parent);
  if (key === "ArrowDown") return boxes.find((box) => box.node.parent === from.node);
  const next = boxes[boxes.indexOf(from) + (key === "ArrowLeft" ? -1 : 1)];
  return next?.row === from.row ? next : undefined;
}
