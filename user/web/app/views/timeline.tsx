// SPDX-License-Identifier: GPL-2.0-only
// What each thread or rank did, and when. A range that is selected here narrows the other views.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { pick, withQuery } from "../model/address";
import type { Changes, Parameters } from "../model/address";
import { formatDuration, formatShare, plural } from "../model/format";
import { formatSpan, labelName, parseSpan, REST, secondsIn, shareOutColours, within, zoomed }
  from "../model/timeline";
import type { Row, Span, Timeline } from "../model/timeline";
import { Answered, Prose } from "../parts/answered";
import { Switch } from "../parts/switch";
import { TIMELINE_KEYS, TimelineChart } from "../parts/timeline_chart";
import { COLOURS, painterOf } from "../parts/timeline_paint";
import type { Paint, Painter } from "../parts/timeline_paint";
import { useProfileAnswer } from "../state/api";
import { sourceLink } from "../state/profile";
import { change, linkTo, linkWith, useAddress } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

const SAVED_COLUMNS = 8192;
const COLUMNS = 768;
const SETTLE_MS = 120;
const LEGEND_ROWS = 12;
const ROWS_ABOVE_LEGEND = 8; // more push it out of sight
const MAX_DEPTH_CHOICES = 64;
const UNHEEDED = ["event", "region", "cpu", "dsos", "focus", "ignore"];

// A saved page has one answer for each layer and kind of row, and cannot narrow its other views.
const isLive = () => server.mode !== "page";

function queryOf(parameters: Parameters): Changes {
  const always = { ...pick({}, ["time", ...UNHEEDED]), ...pick(parameters, ["layer", "by"]) };
  if (!isLive()) return { ...always, columns: SAVED_COLUMNS };
  const span = parseSpan(parameters.zoom, 0);
  return { ...always, ...pick(parameters, ["depth", "first", "count"]), ...span, columns: COLUMNS };
}

/** The query once it has stopped changing, so that a turning wheel asks the server only once. */
function useSettled(query: Changes): [Changes, boolean] {
  const [settled, setSettled] = useState(query);
  const isPending = withQuery("", query) !== withQuery("", settled);
  useEffect(() => {
    const timer = isPending ? setTimeout(() => { setSettled(query); }, SETTLE_MS) : undefined;
    return () => { clearTimeout(timer); };
  }, [query, isPending]);
  return [settled, isPending];
}

function rowLink(timeline: Timeline, row: Row): string | undefined {
  if (!isLive()) return undefined;
  if (row.count > 1) return linkWith({ first: row.first, count: row.count });
  return linkTo("flame", {
    rank: row.rank ?? undefined,
    tid: row.rank !== null && timeline.by === "rank" ? undefined : row.tid,
  });
}

function Swatch({ paint: { colour, isHatched } }: { paint: Paint }) {
  return (
    <span class={isHatched ? "swatch hatched" : "swatch"}
      style={{ backgroundColor: `var(${colour})` }} />
  );
}

interface LegendProps {
  timeline: Timeline;
  span: Span;
  selected: Span | undefined;
  painter: Painter;
}

function Legend({ timeline, span, selected, painter }: LegendProps) {
  const { highlight, zoom } = useAddress().parameters;
  const [showsAll, setShowsAll] = useState(false);
  const inView = isLive() || !zoom ? new Map([...timeline.labels.map(({ seconds }, index) =>
    [index, seconds] as const), [REST, timeline.rest_seconds]]) :
    secondsIn(timeline, timeline.rows, span);
  const isWhole = selected && selected.from >= timeline.from && selected.to <= timeline.to * 1.001;
  const inRange = isWhole ? secondsIn(timeline, timeline.rows, selected) : undefined;
  const sum = (seconds: Map<number, number>) => [...seconds.values()].reduce((a, b) => a + b, 0);
  const rows = [...inView].filter(([, seconds]) => seconds > 0);
  return (
    <table class="timeline-legend">
      <thead>
        <tr>
          <th>{timeline.layer === "regions" ? "Region or MPI call" : "Function"}</th>
          <th class="number" title="Summed over the rows">Time in view</th>
          <th class="number">Share</th>
          {inRange && <th class="number">Share of the range</th>}
          <th />
        </tr>
      </thead>
      <tbody>
        {rows.slice(0, showsAll ? undefined : LEGEND_ROWS).map(([index, seconds]) => {
          const label = timeline.labels[index];
          const source = label?.kind === "function" && !label.name.startsWith("[") &&
            sourceLink({ function: label.name, image: null });
          const isOn = label !== undefined && label.name === highlight;
          return (
            <tr key={index}>
              <td>
                <button class="plain" aria-pressed={isOn} disabled={!label}
                  title="Colour only this"
                  onClick={() => { change({ highlight: isOn ? undefined : label?.name }); }}>
                  <Swatch paint={painter(label)} />
                  {labelName(label)}
                </button>
              </td>
              <td class="number">{formatDuration(1e9 * seconds)}</td>
              <td class="number">{formatShare(seconds, sum(inView))}</td>
              {inRange && <td class="number">
                {formatShare(inRange.get(index) ?? 0, sum(inRange))}
              </td>}
              <td>
                {source && <a href={source}>source</a>}
              </td>
            </tr>
          );
        })}
      </tbody>
      {rows.length > LEGEND_ROWS && <tfoot><tr><td colSpan={3}>
        <button onClick={() => { setShowsAll(!showsAll); }}>
          {showsAll ? "Show fewer" : `Show ${rows.length - LEGEND_ROWS} more`}
        </button>
      </td></tr></tfoot>}
    </table>
  );
}

function Options({ timeline }: { timeline: Timeline }) {
  const { depth = "" } = useAddress().parameters;
  const levels = Math.min(timeline.max_depth, MAX_DEPTH_CHOICES);
  return (
    <>
      {timeline.layers.length > 1 && <Switch label="Colour by" value={timeline.layer}
        options={[["regions", timeline.has_ranks ? "Regions and MPI calls" : "Regions"],
          ["functions", "Functions"]]}
        onChange={(layer) => {
          change({ layer: layer === "regions" ? undefined : layer, depth: "", highlight: "" });
        }} />}
      {isLive() && levels > 1 && <label>
        <span class="muted">Level </span>
        <select value={depth}
          onChange={(event) => { change({ depth: event.currentTarget.value }); }}>
          <option value="">innermost</option>
          {Array.from({ length: levels }, (_, index) => (
            <option key={index} value={index + 1}>{index ? index + 1 : "1, outermost"}</option>
          ))}
        </select>
      </label>}
      {timeline.has_ranks && <Switch label="Rows" value={timeline.by}
        options={[["rank", "Ranks"], ["thread", "All threads"]]}
        onChange={(by) => { change({ by: by === "rank" ? "" : by, first: "", count: "" }); }} />}
    </>
  );
}

function adviceFor(timeline: Timeline): string | undefined {
  if (timeline.layer === "regions" && !timeline.is_traced)
    return "Regions are placed by samples here. `hprof record --trace` gives their exact times.";
  if (timeline.has_ranks && !timeline.is_traced)
    return "To see every MPI call at its exact time, record with `mpirun hprof record --trace -g`.";
  if (!timeline.layers.includes("regions")) {
    return "To see the program's phases too, name them as regions and record with " +
      "`hprof record --trace -g`.";
  }
  return undefined;
}

function Loaded({ timeline }: { timeline: Timeline }) {
  const { parameters } = useAddress();
  const { duration, rows } = timeline;
  const span = within(parseSpan(parameters.zoom, duration) ?? { from: 0, to: duration }, duration);
  const narrows = isLive() && timeline.takes_time;
  const selectionKey = narrows ? "time" : "range";
  const selected = parseSpan(parameters[selectionKey], duration);
  const colours = useRef(new Map<string, number>());
  const painter = useMemo(() => {
    colours.current = shareOutColours(timeline.labels, COLOURS, colours.current);
    return painterOf(colours.current, parameters.highlight);
  }, [timeline, parameters.highlight]);

  const onZoom = (wanted?: Span, how?: "push" | "replace") => {
    const fitted = wanted && wanted.to - wanted.from < duration && within(wanted, duration);
    change({ zoom: fitted ? formatSpan(fitted) : undefined }, how);
  };
  const onSelect = (range?: Span, how?: "push" | "replace") => {
    change({ [selectionKey]: range && formatSpan(range) }, how);
  };
  const zoomBy = (factor: number) => () => {
    onZoom(zoomed(span, factor, (span.from + span.to) / 2));
  };
  const noun = timeline.by;
  const shown = rows.reduce((sum, { count }) => sum + count, 0);
  const advice = adviceFor(timeline);
  return (
    <>
      <div class="toolbar">
        <Options timeline={timeline} />
        <span class="switch at-end" role="group" aria-label="Zoom">
          <button onClick={zoomBy(2)}>Zoom in</button>
          <button onClick={zoomBy(0.5)} disabled={!parameters.zoom}>Zoom out</button>
          <button onClick={() => { onZoom(); }} disabled={!parameters.zoom}>Whole run</button>
        </span>
      </div>
      {rows.length > ROWS_ABOVE_LEGEND && <div class="legend timeline-key">
        {timeline.labels.slice(0, COLOURS + 1).map((label, index) =>
          <span key={index}><Swatch paint={painter(label)} />{labelName(label)}</span>)}
      </div>}
      <TimelineChart timeline={timeline} span={span} selected={selected} painter={painter}
        onZoom={onZoom} onSelect={onSelect} rowLink={(row) => rowLink(timeline, row)} />
      {selected && <div class="toolbar range">
        <strong>
          {formatSpan(selected).replace(",", " s to ")} s
          ({formatDuration(1e9 * (selected.to - selected.from))})
        </strong>
        <button onClick={() => { onZoom(selected); }}>Zoom to the range</button>
        <button onClick={() => { onSelect(); }}>Drop it</button>
        {narrows ? <>
          <span class="muted">The other views now show only this range:</span>
          <a href={linkTo("flame")}>its flame graph</a>
          <a href={linkTo("functions")}>its functions</a>
        </> : <span class="muted">
          <Prose text={timeline.takes_time ? "With `hprof view`, a range narrows the other views." :
            "The other views have only this profile's sums, which no range can narrow."} />
        </span>}
      </div>}
      {(shown > rows.length || shown < timeline.track_count) && <p>
        {shown > rows.length && `Each row adds up several of the ${plural(shown, noun)}. `}
        {shown > rows.length && isLive() && "Click its name to see them apart. "}
        {shown < timeline.track_count && <a href={linkWith({ first: "", count: "" })}>
          Show all {plural(timeline.track_count, noun)}
        </a>}
      </p>}
      <Legend timeline={timeline} span={span} selected={selected} painter={painter} />
      {UNHEEDED.some((key) => parameters[key]) && <p class="muted">
        Of the selection above, the timeline follows only the choice of ranks, processes and
        threads.{timeline.event && ` Its samples are those of ${timeline.event}.`}
      </p>}
      {advice && <p class="muted"><Prose text={advice} /></p>}
    </>
  );
}

const NO_TIMES = "There is nothing to draw: this profile, or the part of it that is chosen, has " +
  "no times. Heap profiles and most other tools' files hold only sums. Record with " +
  "`hprof record -g`, and add `--trace` for regions and MPI calls.";

function TimelineView() {
  const [query, isPending] = useSettled(queryOf(useAddress().parameters));
  const answer = useProfileAnswer<Timeline>("timeline", query);
  return (
    <Answered answer={{ ...answer, loading: answer.loading || isPending }}>
      {(timeline) => (timeline.rows.length && timeline.duration ? <Loaded timeline={timeline} /> :
        <p class="notice"><Prose text={NO_TIMES} /></p>)}
    </Answered>
  );
}

export const TIMELINE: View = {
  name: "timeline",
  title: "Timeline",
  subject: "profile",
  about: "Time runs from left to right, with a row for each thread or MPI rank. Colours tell " +
    "what was running, stripes mark MPI calls, and a gap is time in which nothing ran. Where " +
    "things alternate too fast to draw, they are stacked by their shares: zoom in to part them.",
  keys: TIMELINE_KEYS,
  Component: TimelineView,
};
