// SPDX-License-Identifier: GPL-2.0-only
// One cost, run by run, with its flags. Each has a chart of its own, so no colours need matching.

import { useRef } from "preact/hooks";
import { formatChange } from "../model/diff";
import { formatStored } from "../model/format";
import { clamp, ticks } from "../model/ticks";
import { flagDiffLink, formatDay } from "../model/warehouse";
import type { Flag, TrendRun } from "../model/warehouse";
import { useWidth } from "../state/size";
import { flagMark, flagTone } from "./flag_card";

const [HEIGHT, TOP, BOTTOM, LEFT, RIGHT] = [164, 26, 22, 62, 12];
const DATE_PIXELS = 100;
const FLAG_PIXELS = 70;
const DOT_PIXELS = 5;

// Closer than this to the middle, noise would fill the chart and look like news.
const LEAST_REACH = 0.1;

interface Props {
  title: string;
  unit: string;
  runs: readonly TrendRun[];
  values: readonly (number | null)[];
  flags: readonly Flag[];
  /** Then a function's flag is sized as a part of the total. */
  isWhole?: boolean;
  /** Indices of runs. */
  cursor: number;
  onPoint: (index: number | undefined) => void;
  onChoose: (index: number) => void;
}

function sizeOf(flag: Flag, isWhole?: boolean): string {
  if (!isWhole || flag.name === null) return formatChange(flag.before, flag.after);
  const percent = Math.abs(flag.percent_of_total ?? 0);
  return formatChange(100, 100 + (flag.direction === "regression" ? percent : -percent));
}

export function TrendChart(props: Props) {
  const { title, unit, runs, values, flags, isWhole, cursor, onPoint, onChoose } = props;
  const figure = useRef<HTMLElement>(null);
  const width = useWidth(figure);
  const known = values.filter((value) => value !== null);
  const [least, most] = [Math.min(...known), Math.max(...known)];
  const middle = (least + most) / 2;
  const reach = Math.max(0.56 * (most - least), LEAST_REACH * middle) || 1;
  const [low, high] = [Math.max(middle - reach, 0), middle + reach];
  const step = (width - LEFT - RIGHT) / runs.length;
  const x = (index: number) => LEFT + step * (index + 0.5);
  const y = (value: number) =>
    HEIGHT - BOTTOM - ((HEIGHT - TOP - BOTTOM) * (value - low)) / (high - low);
  const points = values.flatMap((value, index) =>
    (value === null ? [] : [`${x(index).toFixed(1)} ${y(value).toFixed(1)}`]));
  const indexOf = (id: number) => runs.findIndex((run) => run.id === id);
  const indexAt = (event: MouseEvent) => clamp(Math.floor((event.clientX - LEFT -
    (figure.current?.getBoundingClientRect().left ?? 0)) / step), 0, runs.length - 1);
  const dateEvery = Math.ceil(DATE_PIXELS / step);
  const now = values[cursor] ?? null;

  const marks = flags.map((flag) => ({ flag, at: indexOf(flag.first_after.run) }))
    .filter(({ at }) => at >= 0).sort((a, b) => a.at - b.at);
  return (
    <figure ref={figure} class="trend" aria-busy={!width}>
      <figcaption>
        <strong title={title}>{title}</strong>
        <span class="number">{now !== null && formatStored(now, unit)}</span>
      </figcaption>
      {width > 0 && known.length > 0 && <svg width={width} height={HEIGHT}
        onPointerMove={(event) => { onPoint(indexAt(event)); }}
        onPointerLeave={() => { onPoint(undefined); }}
        onClick={(event) => {
          if (!(event.target as Element).closest("a")) onChoose(indexAt(event));
        }}>
        {marks.map(({ flag }) => {
          const from = x(Math.max(indexOf(flag.range.from.run), 0));
          return <rect key={flag.id} class={`range ${flagTone(flag)}`} x={from} y={TOP - 4}
            width={Math.max(x(indexOf(flag.range.to.run)) - from, 2)}
            height={HEIGHT - TOP - BOTTOM + 4} />;
        })}
        <g aria-hidden>
          {ticks(low, high, 4).map((value) => (
            <g key={value}>
              <path class="grid" d={`M${LEFT} ${Math.round(y(value)) + 0.5}H${width - RIGHT}`} />
              <text x={LEFT - 6} y={y(value) + 4} text-anchor="end">
                {value ? formatStored(value, unit) : 0}
              </text>
            </g>
          ))}
          {runs.map((run, index) => index % dateEvery === 0 && x(index) < width - FLAG_PIXELS && (
            <g key={run.id}>
              <path class="grid" d={`M${x(index)} ${HEIGHT - BOTTOM}v5`} />
              <text x={x(index) - 2} y={HEIGHT - 5}>{formatDay(run.time)}</text>
            </g>
          ))}
          <path class="line" d={`M${points.join("L")}`} />
          {step >= DOT_PIXELS && <path class="dots" d={points.map((at) => `M${at}h0`).join("")} />}
          <path class="cursor" d={`M${x(cursor)} ${TOP - 4}V${HEIGHT - BOTTOM}`} />
          {now !== null && <circle cx={x(cursor)} cy={y(now)} r={4} />}
        </g>
        {marks.map(({ flag, at }, index) => {
          const next = marks[index + 1];
          const room = (next ? x(next.at) : Infinity) - x(at);
          const isAtEnd = x(at) > width - FLAG_PIXELS;
          const size = room < FLAG_PIXELS ? "" : sizeOf(flag, isWhole);
          return (
            <a key={flag.id} href={flagDiffLink(flag)} class={`mark ${flagTone(flag)}`}
              aria-label={`Flag: ${flag.summary}`}>
              <title>{flag.summary}. Click to see what changed.</title>
              <text x={x(at) + (isAtEnd ? 6 : -6)} y={TOP - 9}
                text-anchor={isAtEnd ? "end" : "start"}>
                {isAtEnd ? `${size} ${flagMark(flag)}` : `${flagMark(flag)} ${size}`}
              </text>
            </a>
          );
        })}
      </svg>}
    </figure>
  );
}
