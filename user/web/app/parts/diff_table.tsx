// SPDX-License-Identifier: GPL-2.0-only
// What a comparison found, in a sentence and by function.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { formatChange, formatCost, noiseOf, scaleOf, toneOf, verdictOf } from "../model/diff";
import type { ChangedLine, Diff, DiffRow, Estimate, Scale } from "../model/diff";
import { baseName, plural } from "../model/format";
import { Prose } from "./answered";

const CHANGED_ROWS = 15;
const MAX_ROWS = 1000;
const NOTABLE_SHIFT_PERCENT = 1;

export function Figures({ cost, scale }: { cost: Estimate; scale: Scale }) {
  return (
    <>
      <td class="number">{formatCost(cost.a, scale)}</td>
      <td class="number">{formatCost(cost.b, scale)}</td>
      <td class={`verdict ${toneOf(cost) ?? "muted"}`}>{verdictOf(cost)}</td>
    </>
  );
}

interface SummaryProps {
  diff: Diff;
  before: ComponentChildren;
  after: ComponentChildren;
}

export function DiffSummary({ diff, before, after }: SummaryProps) {
  const { total, shift } = diff;
  const scale = scaleOf(diff);
  const cost = { ...total, own_change: total.change };
  const side = (name: "a" | "b") => (
    <span class="muted">
      {!diff.in_shares && `${formatCost(total[name], scale)} ${scale.unit === "ns" ? "of " : ""}`}
      {diff[name].event}
      {diff[name].runs.length > 1 && `, the mean of ${plural(diff[name].runs.length, "run")}`}
    </span>
  );
  return (
    <div class="card diff-summary">
      <h2>{diff.verdict}</h2>
      <dl>
        <dt>A, before</dt><dd>{before} {side("a")}</dd>
        <dt>B, after</dt><dd>{after} {side("b")}</dd>
        {!diff.in_shares && <>
          <dt>In all</dt>
          <dd>
            <span class={toneOf(cost)}>
              {!total.flagged && `${formatChange(total.a, total.b)}, `}{verdictOf(cost)}
            </span>
            {noiseOf(cost) && <span class="muted"> (noise is {noiseOf(cost)})</span>}
          </dd>
        </>}
      </dl>
      {shift && Math.abs(shift.percent) >= NOTABLE_SHIFT_PERCENT && <p class="muted">
        The typical function changed by {formatChange(100, 100 + shift.percent)}, as a busier or
        idler machine would cause. A finding below is the change beyond that.
      </p>}
      {diff.notes.map((note) => <p key={note} class="muted"><Prose text={`${note}.`} /></p>)}
    </div>
  );
}

interface TableProps {
  diff: Diff;
  /** The function that the reader came for. */
  wanted: string | undefined;
  link: (name: string, line?: ChangedLine) => string | undefined;
  /** Shown at first. */
  unchangedRows: number;
}

function nameOf(row: DiffRow): string {
  return row.function ?? row.region ?? "[unknown]";
}

function placeOf({ file, line, line_in_a }: ChangedLine): string {
  return `${baseName(file ?? "")}:${line ?? `${line_in_a ?? 0} of A`}`;
}

export function DiffTable({ diff, wanted, link, unchangedRows }: TableProps) {
  const [showsAll, setShowsAll] = useState(false);
  const scale = scaleOf(diff);
  const all = [...diff.rows].sort((a, b) =>
    Number(nameOf(b) === wanted) - Number(nameOf(a) === wanted)).slice(0, MAX_ROWS);
  const brief = Math.min(all.filter((row) => row.flagged).length, CHANGED_ROWS) + unchangedRows;
  const most = Math.max(...all.map((row) => Math.max(row.a, row.b)));
  const width = (cost: number) => ({ width: `${(100 * cost) / most}%` });
  return (
    <table class="diff-table">
      <thead>
        <tr>
          <th>{diff.rows[0]?.region === undefined ? "Function, without its callees" : "Region"}</th>
          <th class="number">Before</th>
          <th class="number">After</th>
          <th>Finding</th>
          <th class="number" title="A change must be greater than this to count">Noise</th>
          <th>Before and after</th>
        </tr>
      </thead>
      <tbody>
        {all.slice(0, showsAll ? undefined : brief).map((row, index) => (
          <tr key={index} class={nameOf(row) === wanted ? "wanted" : undefined}>
            <td class="name" title={row.image ?? undefined}>
              <a href={link(nameOf(row))} data-main={index ? undefined : true}>{nameOf(row)}</a>
              {row.lines.map((line, at) => (
                <span key={at} class="muted">
                  {at ? ", " : " at "}<a href={link(nameOf(row), line)}>{placeOf(line)}</a>
                </span>
              ))}
            </td>
            <Figures cost={row} scale={scale} />
            <td class="number muted">{noiseOf(row)}</td>
            <td class="pair" aria-hidden>
              <span style={width(row.a)} /><span class={toneOf(row)} style={width(row.b)} />
            </td>
          </tr>
        ))}
      </tbody>
      {all.length > brief && <tfoot><tr><td colSpan={6}>
        <button onClick={() => { setShowsAll(!showsAll); }}>
          {showsAll ? "Show fewer" : `Show ${all.length - brief} more`}
        </button>
      </td></tr></tfoot>}
    </table>
  );
}
