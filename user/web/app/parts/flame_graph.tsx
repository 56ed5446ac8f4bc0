// SPDX-License-Identifier: GPL-2.0-only
// A flame graph with its root on top. Its user says what colours and figures the boxes have.

import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { layOut, neighbour } from "../model/flame";
import type { Box, FlameNode } from "../model/flame";
import { shortName } from "../model/format";
import { hasModifier } from "../state/keys";
import { useWidth } from "../state/size";

const ROW_PIXELS = 20;
const MIN_BOX_PIXELS = 1;
const MIN_LABEL_PIXELS = 24;
const LETTER_PIXELS = 6.8;

export const FLAME_KEYS = [
  ["Arrows", "move between the boxes"],
  ["Enter", "zoom in on a box"],
  ["Backspace", "zoom out one step"],
  ["Esc", "zoom out all the way"],
  ["s", "show the box's source"],
] as const;

export interface FlameProps<N> {
  /** The node that fills the width. Its callers are drawn above it. */
  zoomed: N;
  onZoom: (node: N) => void;
  /** A CSS background on which var(--text) can be read. */
  colour: (node: N) => string;
  /** The box's figures in words: its tooltip, and its name for a screen reader. */
  describe: (node: N) => string;
  /** For the bar over the graph, which follows the pointer and the keys. */
  details: (node: N) => ComponentChildren;
  /** The text in a box, if that is more than its name. */
  label?: (node: N) => string;
  classOf?: (node: N) => string | undefined;
  /** On `s`. */
  onOpen?: (node: N) => void;
}

/** On whole pixels, or the line between two boxes may vanish. */
function placeOf({ row, left, width }: Omit<Box<never>, "node" | "isAbove">, pixels: number) {
  const from = Math.round(left * pixels);
  const to = Math.min(Math.round((left + width) * pixels), pixels - 1);
  return { top: `${row * ROW_PIXELS}px`, left: `${from}px`, width: `${to - from}px` };
}

export function FlameGraph<N extends FlameNode<N>>(props: FlameProps<N>) {
  const { zoomed, onZoom, colour, describe, details, label, classOf, onOpen } = props;
  const graph = useRef<HTMLDivElement>(null);
  const pixels = useWidth(graph);
  const prefix = useId();
  const boxes = useMemo(() => (pixels ? layOut(zoomed, MIN_BOX_PIXELS / pixels) : []),
    [zoomed, pixels]);
  const [cursorId, setCursorId] = useState<string>();
  const [hovered, setHovered] = useState<Box<N>>();
  const cursor = boxes.find((box) => box.node.id === cursorId) ??
    boxes.find((box) => box.node === zoomed);
  const elementOf = (box?: Box<N>) => box && document.getElementById(prefix + box.node.id);

  // Thousands of boxes are drawn once, and only the cursor moves over them.
  const drawn = useMemo(() => boxes.map(({ node, row, left, width, isAbove }, index) => (
    <div key={node.id} id={prefix + node.id} data-box={index} role="treeitem" aria-level={row + 1}
      class={["box", isAbove ? "above" : "", classOf?.(node) ?? ""].join(" ")}
      title={`${node.name}\n${describe(node)}`}
      style={{ ...placeOf({ row, left, width }, pixels), background: colour(node) }}>
      {width * pixels >= MIN_LABEL_PIXELS && (label?.(node) ??
        shortName(node.name, width * pixels / LETTER_PIXELS))}
    </div>
  )), [boxes, pixels, prefix, colour, describe, label, classOf]);

  useLayoutEffect(() => {
    setHovered(undefined);
    if (zoomed.parent)
      document.getElementById(prefix + zoomed.id)?.scrollIntoView({ block: "nearest" });
  }, [zoomed, boxes, prefix]);

  const boxAt = (event: Event) => boxes[Number((event.target as HTMLElement).dataset.box)];

  function onClick(event: MouseEvent) {
    const box = boxAt(event);
    if (!box) return;
    setCursorId(box.node.id);
    onZoom(box.node);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (!cursor || hasModifier(event)) return;
    if (event.key.startsWith("Arrow")) {
      const next = neighbour(boxes, cursor, event.key) ?? cursor;
      setCursorId(next.node.id);
      setHovered(undefined);
      elementOf(next)?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter" || event.key === " ") onZoom(cursor.node);
    else if (event.key === "Backspace") onZoom(zoomed.parent ?? zoomed);
    else if (event.key === "Escape") onZoom(boxes[0]?.node ?? zoomed);
    else if (event.key === "s" && onOpen) onOpen((hovered ?? cursor).node);
    else return;
    event.preventDefault();
  }

  const rows = (boxes.at(-1)?.row ?? 0) + 1;
  return (
    <div class="flame">
      <div class="details">{details((hovered ?? cursor)?.node ?? zoomed)}</div>
      <div ref={graph} class="boxes" role="tree" aria-label="Flame graph" tabIndex={0} data-main
        aria-activedescendant={cursor && prefix + cursor.node.id} aria-busy={!pixels}
        style={{ height: `${rows * ROW_PIXELS}px` }} onClick={onClick} onKeyDown={onKeyDown}
        onMouseOver={(event) => { setHovered(boxAt(event)); }}
        onMouseLeave={() => { setHovered(undefined); }}>
        {drawn}
        {cursor && <div class="cursor" style={placeOf(cursor, pixels)} />}
      </div>
    </div>
  );
}
