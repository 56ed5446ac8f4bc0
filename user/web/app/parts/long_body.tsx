// SPDX-License-Identifier: GPL-2.0-only
// The body of a table of any length. Only the rows around those in sight are drawn.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { clamp } from "../model/ticks";

const ROW_PIXELS = 23;
const DRAWN_ROWS = 200;
const STEP_ROWS = 20;

interface Props<T> {
  rows: readonly T[];
  /** The index of the row with `aria-selected`. It is brought into sight when that changes. */
  cursor: number;
  draw: (row: T, index: number) => ComponentChildren;
}

function Gap({ rows }: { rows: number }) {
  return rows ? <tr aria-hidden="true" style={{ height: `${rows * ROW_PIXELS}px` }} /> : null;
}

/** It belongs in an Answered that fills. */
export function LongBody<T>({ rows, cursor, draw }: Props<T>) {
  const body = useRef<HTMLTableSectionElement>(null);
  const [scrolled, setScrolled] = useState<{ middle: number; cursor: number }>();
  const middle = scrolled?.cursor === cursor ? scrolled.middle : cursor;
  const first = clamp(STEP_ROWS * Math.round((middle - DRAWN_ROWS / 2) / STEP_ROWS), 0,
    Math.max(rows.length - DRAWN_ROWS, 0));
  const drawn = rows.slice(first, first + DRAWN_ROWS);

  useLayoutEffect(() => {
    const scroller = body.current?.closest(".fills");
    if (!scroller) return undefined;
    const follow = () => {
      const steps = (scroller.scrollTop + scroller.clientHeight / 2) / ROW_PIXELS / STEP_ROWS;
      const now = { middle: STEP_ROWS * Math.round(steps), cursor };
      setScrolled((old) => (old?.middle === now.middle && old.cursor === cursor ? old : now));
    };
    scroller.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
    follow();
    scroller.addEventListener("scroll", follow);
    return () => { scroller.removeEventListener("scroll", follow); };
  }, [cursor]);

  return (
    <tbody ref={body} class="long" style={{ "--row": `${ROW_PIXELS}px` }}>
      <Gap rows={first} />
      {drawn.map((row, index) => draw(row, first + index))}
      <Gap rows={rows.length - first - drawn.length} />
    </tbody>
  );
}
