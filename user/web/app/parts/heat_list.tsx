// SPDX-License-Identifier: GPL-2.0-only
// Source lines or instructions, shaded by their cost.

import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { formatShare, plural } from "../model/format";
import { nextByHeat } from "../model/listing";
import type { Cost } from "../model/listing";
import { formatAmount } from "../model/summary";
import { hasModifier } from "../state/keys";
import { useSummary } from "../state/profile";
import { movedBy } from "./cursor";
import { SELF_MEANS, TOTAL_MEANS } from "./figures";

interface Props<T> {
  label: string;
  noun: string;
  rows: readonly T[];
  /** Counts rows, so that a jump shows how many are left out. */
  numberOf: (row: T) => number;
  /** The first number, and one past the last, if the rows should reach that far. */
  range?: readonly [number, number];
  /** The row's cells after its costs. It must change only when they do. */
  cells: (row: T) => ComponentChildren;
  headings: readonly string[];
  cursor: T | undefined;
  isRelated?: (row: T) => boolean;
  onChoose: (row: T) => void;
  /** A link that shows what is left out. */
  unfold: string | undefined;
  isMain: boolean;
}

export function HeatList<T extends Cost>(props: Props<T>) {
  const { label, noun, rows, numberOf, range, cells, headings, cursor, onChoose } = props;
  const event = useSummary()?.event;
  const pane = useRef<HTMLDivElement>(null);
  const centred = useRef<readonly T[]>();
  const prefix = useId();
  const index = cursor ? rows.indexOf(cursor) : -1;

  // Moving the cursor leaves these as they are, which Preact then skips.
  const drawn = useMemo(() => {
    const hottest = rows.reduce((most, row) => Math.max(most, row.total_weight), 0);
    const cost = (weight: number) => (
      <td class="number heat" title={weight ? formatAmount(weight, event) : undefined}
        style={weight ? { "--heat": `${12 + 88 * Math.sqrt(weight / hottest)}%` } : undefined}>
        {weight && event ? formatShare(weight, event.weight ?? 0) : ""}
      </td>
    );
    return rows.map((row) => <>{cost(row.total_weight)}{cost(row.weight)}{cells(row)}</>);
  }, [rows, cells, event]);

  useLayoutEffect(() => {
    const row = document.getElementById(`${prefix}-${index}`);
    if (!row || !pane.current) return;
    const { scrollTop, clientHeight } = pane.current;
    const top = row.offsetTop - scrollTop;
    const isInSight = top >= row.offsetHeight && top <= clientHeight - row.offsetHeight;
    if (!isInSight || centred.current !== rows) pane.current.scrollTop += top - clientHeight / 2;
    centred.current = rows;
  }, [prefix, index, rows]);

  function onKeyDown(keyEvent: KeyboardEvent) {
    const { key } = keyEvent;
    const next = key === "n" || key === "p" ? nextByHeat(rows, cursor, key === "n" ? 1 : -1) :
      rows[movedBy(key, index, rows.length) ?? -1];
    if (!next || hasModifier(keyEvent)) return;
    keyEvent.preventDefault();
    onChoose(next);
  }

  const gap = (count: number) => count > 0 && (
    <tr class="gap">
      <td colSpan={2} />
      <td colSpan={headings.length}>
        <a href={props.unfold} title={props.unfold && "Show them"}>⋯ {plural(count, noun)}</a>
      </td>
    </tr>
  );
  const after = (row: T | undefined) => (row ? numberOf(row) + 1 : range?.[0] ?? Infinity);

  return (
    <div ref={pane} class="pane" role="grid" aria-label={label} tabIndex={0} onKeyDown={onKeyDown}
      data-main={props.isMain || undefined} aria-activedescendant={cursor && `${prefix}-${index}`}>
      <table class="listing" role="presentation">
        <thead>
          <tr role="row">
            <th class="number" title={TOTAL_MEANS}>Total</th>
            <th class="number" title={SELF_MEANS}>Self</th>
            {headings.map((heading) => <th key={heading}>{heading}</th>)}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, at) => (
            <>
              {gap(numberOf(row) - after(rows[at - 1]))}
              <tr role="row" id={`${prefix}-${at}`} aria-selected={at === index}
                class={props.isRelated?.(row) ? "related" : undefined}
                onClick={() => { onChoose(row); }}>{drawn[at]}</tr>
            </>
          ))}
          {range && gap(range[1] - after(rows.at(-1)))}
        </tbody>
      </table>
    </div>
  );
}
