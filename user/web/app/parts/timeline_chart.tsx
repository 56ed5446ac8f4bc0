// SPDX-License-Identifier: GPL-2.0-only
// A timeline's rows under their axis, with the pointer's and the keys' ways to zoom and select.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatShare } from "../model/format";
import { clamp, decimalsFor, ticks, tickStep } from "../model/ticks";
import { labelName, rowName, secondsIn, zoomed } from "../model/timeline";
import type { Row, Span, Timeline } from "../model/timeline";
import { hasModifier } from "../state/keys";
import { go } from "../state/router";
import { useWidth } from "../state/size";
import { useTheme } from "../state/theme";
import { paintTimeline } from "./timeline_paint";
import type { Painter } from "./timeline_paint";

const KEY_STEPS = 50;
const MIN_DRAG_PIXELS = 4;
const TICK_PIXELS = 90;
const READOUT_LABELS = 4;

export const TIMELINE_KEYS = [
  ["Arrows", "move the cursor in time, and between the rows"],
  ["Shift ← →", "select a range"],
  ["+ −", "zoom in and out, as does Ctrl with the wheel"],
  ["Enter", "zoom to the selected range"],
  ["o", "open the cursor's row"],
  ["Esc", "drop the selection, or else zoom out all the way"],
] as const;

interface Props {
  timeline: Timeline;
  span: Span;
  selected: Span | undefined;
  painter: Painter;
  onZoom: (span: Span | undefined, how?: "push" | "replace") => void;
  onSelect: (span: Span | undefined, how?: "push" | "replace") => void;
  rowLink: (row: Row) => string | undefined;
}

interface Cursor {
  readonly time: number;
  readonly row: number;
}

function between(a: number, b: number): Span {
  return { from: Math.min(a, b), to: Math.max(a, b) };
}

function Readout({ timeline, cursor, reach }: {
  timeline: Timeline;
  cursor: Cursor;
  reach: number;
}) {
  const row = timeline.rows[cursor.row];
  if (!row) return null;
  const from = Math.min(cursor.time, timeline.to - reach);
  const seconds = [...secondsIn(timeline, [row], { from, to: from + reach })];
  return (
    <>
      <strong>{rowName(timeline, row)}</strong>
      {timeline.has_ranks && row.count === 1 && <span class="muted">on {row.host}</span>}
      <span>at {cursor.time.toFixed(decimalsFor(reach))} s:</span>
      {seconds.slice(0, READOUT_LABELS).map(([label, part]) => (
        <span key={label}>
          {labelName(timeline.labels[label])}{" "}
          <span class="muted">{formatShare(part, reach * row.count)}</span>
        </span>
      ))}
      {!seconds.length && <span class="muted">not running, or not recorded</span>}
    </>
  );
}

export function TimelineChart(props: Props) {
  const { timeline, span, selected, painter, onZoom, onSelect, rowLink } = props;
  const plot = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(plot);
  const theme = useTheme();
  const [cursor, setCursor] = useState<Cursor>();
  const [dragStart, setDragStart] = useState<number>();
  const anchor = useRef<number>();
  const { from, to } = span;
  const length = to - from;
  const rowPixels = clamp(Math.floor(480 / timeline.rows.length), 14, 56);

  useLayoutEffect(() => {
    if (canvas.current && width)
      paintTimeline(canvas.current, timeline, { from, to }, painter, width, rowPixels);
  }, [timeline, from, to, painter, width, rowPixels, theme]);

  function cursorAt(event: MouseEvent): Cursor {
    const { left = 0, top = 0 } = plot.current?.getBoundingClientRect() ?? {};
    return {
      time: from + length * clamp((event.clientX - left) / width, 0, 1),
      row: clamp(Math.floor((event.clientY - top) / rowPixels), 0, timeline.rows.length - 1),
    };
  }

  function endDrag(event: PointerEvent) {
    const dragged = dragStart === undefined ? undefined : between(dragStart, cursorAt(event).time);
    setDragStart(undefined);
    if (dragged && ((dragged.to - dragged.from) / length) * width >= MIN_DRAG_PIXELS)
      onSelect(dragged);
  }

  function onWheel(event: WheelEvent) {
    const shift = ((event.shiftKey ? event.deltaY : 0) + event.deltaX) * (length / width);
    if (event.ctrlKey)
      onZoom(zoomed(span, 2 ** clamp(-event.deltaY / 200, -1, 1), cursorAt(event).time), "replace");
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      onZoom({ from: from + shift, to: to + shift }, "replace");
    else return;
    event.preventDefault();
  }

  function step(now: Cursor, direction: number, selects: boolean) {
    const time = clamp(now.time + (direction * length) / KEY_STEPS, 0, timeline.duration);
    const beyond = time - clamp(time, from, to);
    anchor.current = selects ? anchor.current ?? now.time : undefined;
    setCursor({ ...now, time });
    if (beyond) onZoom({ from: from + beyond, to: to + beyond }, "replace");
    if (anchor.current !== undefined)
      onSelect(time === anchor.current ? undefined : between(anchor.current, time), "replace");
  }

  function onKeyDown(event: KeyboardEvent) {
    const now = {
      time: clamp(cursor?.time ?? from + length / 2, from, to),
      row: Math.min(cursor?.row ?? 0, timeline.rows.length - 1),
    };
    const moveDown = (rows: number) => {
      setCursor({ ...now, row: clamp(now.row + rows, 0, timeline.rows.length - 1) });
    };
    const zoomIn = () => { onZoom(zoomed(span, 2, now.time)); };
    const actions: Record<string, () => void> = {
      "ArrowLeft": () => { step(now, -1, event.shiftKey); },
      "ArrowRight": () => { step(now, 1, event.shiftKey); },
      "ArrowUp": () => { moveDown(-1); },
      "ArrowDown": () => { moveDown(1); },
      "+": zoomIn,
      "=": zoomIn,
      "-": () => { onZoom(zoomed(span, 0.5, now.time)); },
      "Enter": () => { if (selected) onZoom(selected); },
      "Escape": () => {
        anchor.current = undefined;
        (selected ? onSelect : onZoom)(undefined);
      },
      "o": () => {
        const row = timeline.rows[now.row];
        const link = row && rowLink(row);
        if (link) go(link);
      },
    };
    const action = actions[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  }

  const place = (time: number) => `${100 * clamp((time - from) / length, 0, 1)}%`;
  const range = dragStart !== undefined && cursor ? between(dragStart, cursor.time) : selected;
  const tickCount = Math.max(width / TICK_PIXELS, 2);
  const decimals = decimalsFor(tickStep(length, tickCount));
  return (
    <div class="timeline">
      <div class="heading">
        <div class="readout" role="status">
          {cursor ? <Readout timeline={timeline} cursor={cursor} reach={(2 * length) / width} /> :
            <span class="muted">Point at a row to see what ran. Drag to select a range.</span>}
        </div>
        <div class="axis" aria-hidden>
          {ticks(from, to - length / tickCount / 2, tickCount).map((time) => (
            <span key={time} style={{ left: place(time) }}>{time.toFixed(decimals)} s</span>
          ))}
        </div>
      </div>
      <div class="names">
        {timeline.rows.map((row, index) => (
          <a key={row.first} href={rowLink(row)} tabIndex={-1} title={rowName(timeline, row)}
            class={index === cursor?.row ? "current" : undefined}
            style={{ height: `${rowPixels}px`, lineHeight: `${rowPixels - 2}px` }}>
            {rowName(timeline, row)}
          </a>
        ))}
      </div>
      <div ref={plot} class="plot" role="application" aria-label="Timeline" tabIndex={0} data-main
        aria-busy={!width} style={{ height: `${timeline.rows.length * rowPixels}px` }}
        onKeyDown={onKeyDown} onWheel={onWheel} onPointerUp={endDrag}
        onPointerCancel={() => { setDragStart(undefined); }}
        onPointerMove={(event) => { setCursor(cursorAt(event)); }}
        onDblClick={(event) => { onZoom(zoomed(span, 4, cursorAt(event).time)); }}
        onPointerDown={(event) => {
          if (event.button) return;
          event.currentTarget.setPointerCapture(event.pointerId);
          anchor.current = undefined;
          setCursor(cursorAt(event));
          setDragStart(cursorAt(event).time);
        }}>
        <canvas ref={canvas} />
        {range && <div class="veil before" style={{ width: place(range.from) }} />}
        {range && <div class="veil after" style={{ left: place(range.to) }} />}
        {cursor && <div class="cursor" style={{ left: place(cursor.time) }} />}
      </div>
    </div>
  );
}
