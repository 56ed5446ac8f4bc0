// SPDX-License-Identifier: GPL-2.0-only
// How one cost is spread over the ranks or threads.

import { useState } from "preact/hooks";
import { plural } from "../model/format";
import { couldBeChance, formatMetric, placeName } from "../model/ranks";
import type { Bin, Metric, Place, Ranks, Spread } from "../model/ranks";
import { clamp } from "../model/ticks";
import { linkTo } from "../state/router";
import { server } from "../state/server";

const MAX_LISTED = 64;

function columns(values: readonly number[], most: number, width: number): string {
  return values.map((value, index) =>
    `M${index} 1h${width}v${(-value / (most || 1)).toFixed(3)}h${-width}z`).join("");
}

export function Sparkline({ bins }: { bins: readonly number[] }) {
  return (
    <svg class="sparkline" viewBox={`0 0 ${bins.length} 1`} preserveAspectRatio="none" aria-hidden>
      <path d={columns(bins, Math.max(...bins), bins.length > 24 ? 1 : 0.8)} />
    </svg>
  );
}

function placeLink({ rank, tid }: Place): string | undefined {
  if (server.mode === "page" || (rank === null && tid === null)) return undefined;
  return linkTo("flame", { rank: rank ?? undefined, tid: tid ?? undefined });
}

interface ChartProps {
  bins: readonly Bin[];
  metric: Metric;
  mean: number;
  most: number;
}

function Bars({ bins, metric, mean, most }: ChartProps) {
  const part = (value: number) => `${(100 * value) / (most || 1)}%`;
  return (
    <table class="bars">
      <tbody>
        {bins.map((bin, index) => (
          <tr key={index}>
            <td title={`on ${bin.first.host}`}>
              <a href={placeLink(bin.first)}>{placeName(bin.first)}</a>
            </td>
            <td class="number">{formatMetric(bin.mean, metric)}</td>
            <td class="track"><div>
              <span class="bar" style={{ width: part(bin.mean) }} />
              <span class="mean" style={{ left: part(mean) }} />
            </div></td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Columns({ bins, metric, mean, most }: ChartProps) {
  const [index, setIndex] = useState(0);
  const bin = bins[Math.min(index, bins.length - 1)];
  const moveTo = (wanted: number) => { setIndex(clamp(Math.floor(wanted), 0, bins.length - 1)); };
  if (!bin) return null;
  return (
    <>
      <div class="columns" role="application" aria-label="All of them, in order" tabIndex={0}
        onKeyDown={(event) => {
          if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
          event.preventDefault();
          moveTo(index + (event.key === "ArrowLeft" ? -1 : 1));
        }}
        onPointerMove={(event) => {
          const { left, width } = event.currentTarget.getBoundingClientRect();
          moveTo(((event.clientX - left) / width) * bins.length);
        }}>
        <svg viewBox={`0 0 ${bins.length} 1`} preserveAspectRatio="none" aria-hidden>
          <path class="most" d={columns(bins.map((one) => one.most), most, 1)} />
          <path d={columns(bins.map((one) => one.mean), most, 1)} />
          <path class="mean" d={`M0 ${1 - mean / (most || 1)}H${bins.length}`} />
          <path class="cursor" d={`M${index + 0.5} 0V1`} />
        </svg>
      </div>
      <p role="status">
        <strong>{placeName(bin.first)}{bin.last && ` to ${placeName(bin.last)}`}</strong>:{" "}
        {formatMetric(bin.mean, metric)}{bin.last && " on average"}
        {bin.most > bin.least &&
          `, from ${formatMetric(bin.least, metric)} to ${formatMetric(bin.most, metric)} (pale)`}
      </p>
    </>
  );
}

interface Props {
  ranks: Ranks;
  metric: Metric;
  spread: Spread;
  bins: readonly Bin[];
  heaviest: readonly Bin[];
}

export function Places({ ranks, metric, spread, bins, heaviest }: Props) {
  const mean = spread.sum / ranks.place_count;
  const chart = { metric, mean, most: spread.most };
  const ratio = spread.most / mean;
  return (
    <>
      {spread.most_at && ranks.place_count > 1 && <p class="balance">
        <strong>{placeName(spread.most_at)}</strong> has the most,{" "}
        {formatMetric(spread.most, metric)}. That is {ratio.toFixed(2)} times the average
        of {formatMetric(mean, metric)} (dashed) over {plural(ranks.place_count, ranks.by)}.
        {ratio > 1 && couldBeChance(spread, ranks.place_count, metric) &&
          " With this many samples, that may be chance."}
      </p>}
      {ranks.place_count <= MAX_LISTED ? <Bars bins={bins} {...chart} /> : <>
        <Columns bins={bins} {...chart} />
        {heaviest.length > 0 && <h3>Those with the most</h3>}
        <Bars bins={heaviest} {...chart} />
      </>}
    </>
  );
}
