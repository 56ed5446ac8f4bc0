// SPDX-License-Identifier: GPL-2.0-only
// How a workload's cost went over its runs, with the flags that were raised.

import { useState } from "preact/hooks";
import { formatAddress, pick, withQuery } from "../model/address";
import type { Changes } from "../model/address";
import { plural } from "../model/format";
import { clamp } from "../model/ticks";
import { authorName, comparisonLink, formatTime, needsAttention, onHardware, REGION_TIME, runLink,
  seriesName, shortCommit } from "../model/warehouse";
import type { Flag, Flags, Run, Trend, TrendRun, Workload } from "../model/warehouse";
import { Answered, Problem, Prose } from "../parts/answered";
import { FlagCard } from "../parts/flag_card";
import { Switch } from "../parts/switch";
import { TrendChart } from "../parts/trend_chart";
import { useAnswer } from "../state/api";
import { hasModifier } from "../state/keys";
import { change, go, linkWith, useAddress } from "../state/router";
import type { View } from "./view";
import { EMPTY_WAREHOUSE } from "./workloads";

const WINDOWS = ["30", "100", "300", "1000"];
const DEFAULT_WINDOW = "100";
const MAX_FLAGGED_CHARTS = 12;
const FIRST_FLAGS = 3;
const VISIBLE_PERCENT = 1;

/** The flag that the reader came for, then those that need somebody, each the newest first. */
function inOrder(flags: readonly Flag[], wanted: string | undefined): Flag[] {
  const urgency = (flag: Flag) => 2 * Number(flag.id === wanted) + Number(needsAttention(flag));
  return [...flags].sort((a, b) => urgency(b) - urgency(a));
}

/** The total's own, and at each other run the function's that moved it most, if that shows. */
function flagsOfWhole(flags: readonly Flag[]): Flag[] {
  const size = (flag: Flag) => (flag.name === null ? 1e9 : Math.abs(flag.percent_of_total ?? 0));
  const rising = flags.filter((flag) => flag.scope !== "region" && size(flag) >= VISIBLE_PERCENT)
    .sort((a, b) => size(a) - size(b));
  return [...new Map(rising.map((flag) => [flag.first_after.run, flag])).values()];
}

function stepLink(trend: Trend, index: number, regions: string | undefined): string | undefined {
  const [before, run] = [trend.runs[index - 1], trend.runs[index]];
  if (!before || !run) return undefined;
  const { event } = trend;
  if (regions || event === REGION_TIME)
    return formatAddress("compare", { a: before.id, b: run.id, event, regions: 1 });
  return comparisonLink([before.id], [run.id], before.has_raw && run.has_raw, { event });
}

function RunBar({ run, compare }: { run: TrendRun; compare: string | undefined }) {
  return (
    <div class="run-bar" role="status">
      <a href={runLink(run.id)}>Run {run.id}</a>
      <span>{formatTime(run.time)}</span>
      {run.commit && <code>{shortCommit(run.commit)}</code>}
      <span class="muted">{[run.branch, authorName(run.author)].filter(Boolean).join(", ")}</span>
      {compare && <a class="at-end" href={compare}>Compare with the run before</a>}
    </div>
  );
}

function Charts({ trend, flags, query }: { trend: Trend; flags: readonly Flag[]; query: Changes }) {
  const { at, name, regions, children } = useAddress().parameters;
  const [pointed, setPointed] = useState<number>();
  const kind = regions ? "region" : "function";
  const flagged = [...new Set(flags.filter(({ scope }) => scope === kind)
    .flatMap((flag) => flag.name ?? []))].slice(0, MAX_FLAGGED_CHARTS);
  const missing = flagged.filter((one) => !trend.rows.some((row) => row.name === one));
  const named = (names: readonly string[]) => (names.length ?
    [withQuery("trend", { ...query, children }),
      ...names.map((one) => `${kind}=${encodeURIComponent(one)}`)].join("&") : null);
  const more = useAnswer<Trend>(named(missing));
  const sought = useAnswer<Trend>(named(name ? [name] : []));

  const { runs } = trend;
  const fitting = [sought, more].flatMap(({ data, loading }) =>
    (data && !loading && data.runs.at(-1)?.id === runs.at(-1)?.id ? data.rows : []));
  const rows = new Map([...trend.rows, ...fitting].map((row) => [row.name, row.values]));
  const found = sought.loading ? [] : sought.data?.rows.map((row) => row.name) ?? [];
  const names = [...new Set([...found, ...flagged, ...rows.keys()])];
  const index = runs.findIndex((run) => String(run.id) === at);
  const chosen = index < 0 ? runs.length - 1 : index;
  const cursor = Math.min(pointed ?? chosen, runs.length - 1);
  const choose = (wanted: number) => {
    change({ at: runs[clamp(wanted, 0, runs.length - 1)]?.id }, "replace");
  };

  function onKeyDown(event: KeyboardEvent) {
    const places: Record<string, number> =
      { ArrowLeft: cursor - 1, ArrowRight: cursor + 1, Home: 0, End: runs.length - 1 };
    const links: Record<string, string | undefined> =
      { Enter: runLink(runs[cursor]?.id ?? 0), c: stepLink(trend, cursor, regions) };
    const [place, link] = [places[event.key], links[event.key]];
    if (event.target !== event.currentTarget || hasModifier(event)) return;
    if (place !== undefined) choose(place);
    else if (link) go(link);
    else return;
    setPointed(undefined);
    event.preventDefault();
  }

  const common = { runs, unit: trend.unit, cursor, onPoint: setPointed, onChoose: choose };
  const run = runs[cursor];
  return (
    <div aria-busy={more.loading || sought.loading}>
      {[sought.error, more.error].map((text) => text && <Problem key={text} text={text} />)}
      {at && index < 0 && <p class="muted">Run {at} is not among these. Show more runs.</p>}
      {run && <RunBar run={run} compare={stepLink(trend, cursor, regions)} />}
      <div class="trends" role="group" aria-label="Trends" tabIndex={0} data-main
        onKeyDown={onKeyDown}>
        <TrendChart title="The whole run" values={trend.total.values} {...common}
          flags={flagsOfWhole(flags)} isWhole />
        {names.map((one) => {
          const values = rows.get(one);
          return values && <TrendChart key={one} title={one} values={values} {...common}
            flags={flags.filter((flag) => flag.scope === kind && flag.name === one)} />;
        })}
      </div>
      {regions && !names.length && <p class="muted">
        These runs have no regions. A program names its phases with the calls in hprof/region.h.
      </p>}
    </div>
  );
}

function Options({ trend }: { trend: Trend }) {
  const { regions = "", children = "", last = DEFAULT_WINDOW, name = "", branch } =
    useAddress().parameters;
  const latest = useAnswer<Run>(`runs/${trend.runs.at(-1)?.id ?? 0}`, { top: 1 });
  const events =
    [...new Set([trend.event, ...latest.data?.totals.map(({ event }) => event) ?? []])];
  const branches = [...new Set(trend.runs.flatMap((run) => run.branch ?? []))];
  const select = (label: string, key: string, value: string, options: readonly string[]) => (
    <label>
      <span class="muted">{label} </span>
      <select value={value} onChange={({ currentTarget: { value: chosen } }) => {
        const isOfRegions = key === "event" && chosen === REGION_TIME;
        change({ [key]: chosen, ...(isOfRegions ? { regions: 1, children: "", name: "" } : {}) });
      }}>
        {options.map((one) => <option key={one} value={one}>{one || "all"}</option>)}
      </select>
    </label>
  );
  return (
    <div class="toolbar" aria-busy={latest.loading}>
      {events.length > 1 ? select("Measure", "event", trend.event, events) :
        <span><span class="muted">Measure</span> {trend.event}</span>}
      {(branches.length > 1 || branch) &&
        select("Branch", "branch", branch ?? "", ["", ...branches])}
      {select("Last runs", "last", last, [...new Set([...WINDOWS, last])])}
      <Switch label="By" value={regions ? "region" : children ? "children" : "function"}
        options={[["function", "Function"], ["children", "With callees"], ["region", "Region"]]}
        onChange={(by) => {
          change({
            regions: by === "region" ? 1 : "", children: by === "children" ? 1 : "", name: "",
            ...(by !== "region" && trend.event === REGION_TIME ? { event: "" } : {}),
          });
        }} />
      <input type="search" value={name} aria-label="Add a chart"
        placeholder={`Add a ${regions ? "region" : "function"}`}
        onChange={(event) => { change({ name: event.currentTarget.value }); }} />
    </div>
  );
}

function History({ workload }: { workload: Workload }) {
  const { parameters } = useAddress();
  const [showsAll, setShowsAll] = useState(false);
  const query = { series: workload.id, ...pick(parameters, ["branch", "event", "last"]) };
  const trend = useAnswer<Trend>("trend",
    { ...query, ...pick(parameters, ["regions", "children"]) });
  const found = useAnswer<Flags>("flags", query);
  const flags = inOrder([...found.data?.unconfirmed ?? [], ...found.data?.flags ?? []],
    parameters.flag);
  const shown = showsAll ? flags : flags.filter(({ id, direction }) =>
    id === parameters.flag || direction === "regression").slice(0, FIRST_FLAGS);
  return (
    <>
      <div class="toolbar">
        <h2>{seriesName(workload)}</h2>
        <span class="muted">{onHardware(workload)}</span>
        <a href={formatAddress("runs", { series: workload.id })}>{plural(workload.runs, "run")}</a>
      </div>
      <Answered answer={found}>
        {({ workloads }) => (
          <section class="flags" aria-label="Flags">
            {shown.map((flag) => (
              <FlagCard key={flag.id} flag={flag} query={query} onChange={found.reload}
                isCurrent={flag.id === parameters.flag} />
            ))}
            {!shown.length && <p>
              {workloads.some((one) => one.is_judged) ?
                "Nothing has become slower for good in these runs." :
                "There are too few runs yet to tell a change from noise."}
            </p>}
            {flags.length > shown.length && <button onClick={() => { setShowsAll(true); }}>
              Show {plural(flags.length - shown.length, "other change")}
            </button>}
          </section>
        )}
      </Answered>
      <Answered answer={trend}>
        {(data) => <>
          <Options trend={data} />
          <Charts trend={data} query={query}
            flags={flags.filter((flag) => flag.event === data.event)} />
        </>}
      </Answered>
      {trend.error !== undefined && <p>
        <a href={formatAddress("trend", { series: workload.id })}>Show its usual trend</a>
      </p>}
    </>
  );
}

function TrendView() {
  const { parameters } = useAddress();
  const answer = useAnswer<{ workloads: Workload[] }>("workloads",
    pick(parameters, ["project", "workload", "hardware"]));
  return (
    <Answered answer={answer}>
      {({ workloads }) => {
        const fitting = workloads.filter(({ id }) => (parameters.series ?? `${id}`) === `${id}`);
        if (fitting[0] && fitting.length === 1)
          return <History key={fitting[0].id} workload={fitting[0]} />;
        if (!workloads.length) {
          return <p class="notice"><Prose text={parameters.workload ?
            "There is no such workload." : EMPTY_WAREHOUSE} /></p>;
        }
        return (
          <>
            <h2>Choose a workload</h2>
            <ul>
              {workloads.map((one) => (
                <li key={one.id}>
                  <a href={linkWith({ series: one.id })}>{seriesName(one)}</a>{" "}
                  <span class="muted">{one.hardware}</span>
                </li>
              ))}
            </ul>
          </>
        );
      }}
    </Answered>
  );
}

export const TREND: View = {
  name: "trend",
  title: "Trends",
  subject: "warehouse",
  about: "Each point is a run, the oldest on the left, and lower is better. ▲ marks where a cost " +
    "rose for good and ▼ where it fell; the cause is in the shaded commits. Click a mark to see " +
    "what changed.",
  keys: [
    ["← →", "choose a run"],
    ["Enter", "open it"],
    ["c", "compare it with the run before"],
    ["Tab", "go to the next flag"],
  ],
  Component: TrendView,
};
