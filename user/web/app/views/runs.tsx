// SPDX-License-Identifier: GPL-2.0-only
// The stored runs, the newest first, and a way to compare any of them.

import { formatAddress, pick } from "../model/address";
import { authorName, comparisonLink, formatTime, formatTotal, parseIds, runLink, seriesName,
  shortCommit } from "../model/warehouse";
import type { Run } from "../model/warehouse";
import { Answered, Prose } from "../parts/answered";
import { useAnswer } from "../state/api";
import { change, linkWith, useAddress } from "../state/router";
import type { View } from "./view";
import { EMPTY_WAREHOUSE } from "./workloads";

const PAGE_RUNS = 50;
const MAX_SIDE_RUNS = 16;
const FIELDS = ["workload", "branch", "commit", "author", "host", "tag"] as const;
const FILTERS = [...FIELDS, "series", "project", "hardware", "since", "until", "pinned"];

function Tick({ side, run }: { side: "a" | "b"; run: Run }) {
  const { parameters } = useAddress();
  const other = side === "a" ? "b" : "a";
  const ids = parseIds(parameters[side]);
  const without = (list: readonly number[]) => list.filter((id) => id !== run.id);
  const isOn = ids.includes(run.id);
  return (
    <input type="checkbox" checked={isOn} disabled={!isOn && ids.length >= MAX_SIDE_RUNS}
      aria-label={`Run ${run.id} as ${side === "a" ? "before" : "after"}`}
      onChange={() => {
        change({
          [side]: (isOn ? without(ids) : [...ids, run.id].sort((x, y) => x - y)).join(),
          [other]: without(parseIds(parameters[other])).join(),
        }, "replace");
      }} />
  );
}

function Table({ runs }: { runs: readonly Run[] }) {
  return (
    <table class="listed">
      <thead>
        <tr>
          <th>Before</th><th>After</th><th class="number">Run</th><th>Time (UTC)</th>
          <th>Workload</th><th>Commit</th><th>Branch</th><th>Author</th><th>Host</th>
          <th class="number">Cost</th><th /><th>Recording</th>
        </tr>
      </thead>
      <tbody>
        {[...runs].reverse().map((run) => (
          <tr key={run.id}>
            <td><Tick side="a" run={run} /></td>
            <td><Tick side="b" run={run} /></td>
            <td class="number"><a href={runLink(run.id)}>{run.id}</a></td>
            <td>{formatTime(run.time)}</td>
            <td title={run.hardware ?? undefined}>
              <a href={formatAddress("trend", { series: run.series, at: run.id })}>
                {seriesName(run)}
              </a>
            </td>
            <td class="code">{shortCommit(run.commit)}</td>
            <td>{run.branch}</td>
            <td>{authorName(run.author)}</td>
            <td>{run.host}</td>
            <td class="number">
              {run.totals[0] && formatTotal(run.totals[0].weight, run.totals[0])}
            </td>
            <td class="muted">{run.totals[0]?.event}{!run.is_whole && ", cut short"}</td>
            <td>
              {run.raw ? <a href={formatAddress("findings", { run: run.id })}>open</a> :
                <span class="muted">expired</span>}
              {run.is_pinned && <span class="tag">pinned</span>}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function RunsView() {
  const { parameters } = useAddress();
  const answer = useAnswer<{ runs: Run[]; has_earlier: boolean }>("runs",
    { ...pick(parameters, [...FILTERS, "before"]), last: PAGE_RUNS });
  const [a, b] = [parseIds(parameters.a), parseIds(parameters.b)];
  const isFiltered = FILTERS.some((key) => parameters[key]);
  const hasRaw = !answer.data?.runs.some((run) => !run.raw && [...a, ...b].includes(run.id));
  return (
    <>
      <div class="toolbar filters">
        {FIELDS.map((key) => (
          <input key={key} type="search" value={parameters[key] ?? ""}
            aria-label={`Only this ${key}`} placeholder={key === "tag" ? "tag=value" : key}
            onChange={(event) => { change({ [key]: event.currentTarget.value, before: "" }); }} />
        ))}
        {isFiltered && <a href={formatAddress("runs", {})}>Show all runs</a>}
        {a.length && b.length ?
          <a class="at-end" href={comparisonLink(a, b, hasRaw)}>
            <strong>Compare {a.join(", ")} with {b.join(", ")}</strong>
          </a> : <span class="at-end muted">Tick runs as before and after to compare them.</span>}
      </div>
      <Answered answer={answer}>
        {({ runs, has_earlier }) => (runs.length ? <>
          <Table runs={runs} />
          <div class="toolbar">
            {parameters.before && <a href={linkWith({ before: "" })}>Newest runs</a>}
            {has_earlier && <a href={linkWith({ before: runs[0]?.id })}>Older runs</a>}
          </div>
        </> : <p class="notice">
          <Prose text={isFiltered ? "No run fits. A filter takes a whole name, a part of an " +
            "author's, or the start of a commit." : EMPTY_WAREHOUSE} />
        </p>)}
      </Answered>
    </>
  );
}

export const RUNS: View = {
  name: "runs",
  title: "Runs",
  subject: "warehouse",
  about: "Every run that was stored. Its summary is kept for good. Its recording, with call " +
    "paths, lines and times, expires after a while unless the run is pinned.",
  Component: RunsView,
};
