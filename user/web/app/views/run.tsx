// SPDX-License-Identifier: GPL-2.0-only
// One stored run, by its summary.

import { Fragment } from "preact";
import { useState } from "preact/hooks";
import { formatAddress } from "../model/address";
import { formatCount, formatDuration, formatPercent } from "../model/format";
import { formatTime, formatTotal, parseIds, seriesName } from "../model/warehouse";
import type { RunSummary, Total } from "../model/warehouse";
import { Answered, Problem } from "../parts/answered";
import { Switch } from "../parts/switch";
import { useAnswer } from "../state/api";
import { change, linkWith, useAddress } from "../state/router";
import { send } from "../state/server";
import type { View } from "./view";

const FIRST_ROWS = 25;

function Facts({ run }: { run: RunSummary }) {
  const facts: (readonly [string, string | null])[] = [
    ["Commit", run.commit], ["Branch", run.branch], ["Author", run.author],
    ["Time (UTC)", formatTime(run.time)], ["Recorded", formatTime(run.recorded_time)],
    ["Command", run.command], ["Took", run.duration_ns ? formatDuration(run.duration_ns) : null],
    ["Ranks", run.ranks ? formatCount(run.ranks) : null], ["Host", run.host],
    ["CPU", run.cpu_model], ["Compiler", run.compiler], ["Its flags", run.compiler_flags],
    ...Object.entries(run.tags),
  ];
  return (
    <dl class="card facts">
      {facts.map(([name, text], index) =>
        text && <Fragment key={index}><dt>{name}</dt><dd>{text}</dd></Fragment>)}
    </dl>
  );
}

function Costs({ run, kind, total }: {
  run: RunSummary;
  kind: "function" | "region";
  total: Total;
}) {
  const [rows, count] = kind === "region" ? [run.regions, run.region_count] :
    [run.functions, run.function_count];
  if (!rows.length) return null;
  return (
    <table class="listed costs">
      <thead>
        <tr>
          <th>{kind === "region" ? "Region" : "Function"}</th>
          <th class="number" colSpan={2}>In itself</th>
          <th class="number" colSpan={2}>With what it calls</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.name}>
            <td title={row.name}>
              <a href={formatAddress("trend", {
                series: run.series, event: total.event, regions: kind === "region" ? 1 : "",
                name: row.name, at: run.id,
              })}>{row.name}</a> <span class="muted">{row.image}</span>
            </td>
            <td class="number">{formatTotal(row.weight, total)}</td>
            <td class="number muted">{formatPercent(row.percent)}</td>
            <td class="number">{formatTotal(row.total_weight, total)}</td>
            <td class="number muted">{formatPercent(row.total_percent)}</td>
          </tr>
        ))}
      </tbody>
      {count > rows.length && <tfoot><tr><td colSpan={5}>
        <a href={linkWith({ top: 10 * rows.length })}>Show more of the {formatCount(count)}</a>
      </td></tr></tfoot>}
    </table>
  );
}

function Summary({ run, reload }: { run: RunSummary; reload: () => void }) {
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  const total = run.totals.find(({ event }) => event === run.event);

  function togglePin() {
    setSending(true);
    setProblem(undefined);
    send(run.is_pinned ? "DELETE" : "POST", `runs/${run.id}/pin`)
      .then(reload, (error: unknown) => { setProblem((error as Error).message); })
      .finally(() => { setSending(false); });
  }

  return (
    <>
      <div class="toolbar" aria-busy={isSending}>
        <h2>Run {run.id} of {seriesName(run)}</h2>
        {run.raw && <a href={formatAddress("findings", { run: run.id })} data-main>
          <strong>Open its profile</strong>
        </a>}
        <a href={formatAddress("trend", { series: run.series, at: run.id })}>Show its trend</a>
        {run.raw && <button onClick={togglePin} title="A pinned run's recording never expires">
          {run.is_pinned ? "Unpin" : "Pin"}
        </button>}
        {run.is_pinned && <span class="tag">pinned</span>}
      </div>
      {problem !== undefined && <Problem text={problem} />}
      {!run.raw && <p class="notice">
        Its recording has expired, so there are no call paths, lines or timeline. This summary is
        kept for good.
      </p>}
      {!run.is_whole && <p class="notice">It is cut short or damaged, so costs are too low.</p>}
      <div class="run-summary">
        <Facts run={run} />
        {total && <div>
          <div class="toolbar">
            <h2>{formatTotal(total.weight, total)} of {total.event}</h2>
            {run.totals.length > 1 && <Switch label="Measure" value={total.event}
              options={run.totals.map(({ event }) => [event, event])}
              onChange={(event) => { change({ event }); }} />}
          </div>
          <Costs run={run} kind="region" total={total} />
          <Costs run={run} kind="function" total={total} />
        </div>}
      </div>
    </>
  );
}

function RunView() {
  const { id, event, top = FIRST_ROWS } = useAddress().parameters;
  const answer = useAnswer<RunSummary>(`runs/${parseIds(id)[0] ?? 0}`, { event, top });
  return (
    <Answered answer={answer}>{(run) => <Summary run={run} reload={answer.reload} />}</Answered>
  );
}

export const RUN: View = {
  name: "run",
  title: "Summary",
  subject: "warehouse",
  about: "What was run, where, and which functions cost most. A name leads to its trend.",
  hasTab: ({ view }) => view === "run",
  Component: RunView,
};
