// SPDX-License-Identifier: GPL-2.0-only
// A warehouse's opening page: what has become slower, and what is watched.

import { useState } from "preact/hooks";
import { formatAddress } from "../model/address";
import { formatCount, plural } from "../model/format";
import { formatTime, needsAttention, seriesName } from "../model/warehouse";
import type { Flags, Workload } from "../model/warehouse";
import { Answered, Prose } from "../parts/answered";
import { FlagCard } from "../parts/flag_card";
import { useAnswer } from "../state/api";
import { change, useAddress } from "../state/router";
import type { View } from "./view";

const FIRST_FLAGS = 8;
const MAX_WORKLOADS = 500;

function Standing({ workload, flags }: { workload: Workload; flags: Flags | undefined }) {
  if (!flags) return null;
  const open = flags.flags.filter((flag) => flag.series === workload.id && needsAttention(flag));
  if (open.length) return <strong class="worse">▲ {plural(open.length, "open flag")}</strong>;
  if (flags.unconfirmed.some(({ series, direction }) =>
    series === workload.id && direction === "regression"))
    return <span>△ the latest run costs more</span>;
  const isJudged = flags.workloads.some((one) => one.series === workload.id && one.is_judged);
  return <span class="muted">{isJudged ? "no open flag" : "too few runs to judge"}</span>;
}

function Overview({ workloads }: { workloads: readonly Workload[] }) {
  const { search = "" } = useAddress().parameters;
  const flags = useAnswer<Flags>("flags");
  const [showsAll, setShowsAll] = useState(false);
  const shown = workloads.filter((one) =>
    `${seriesName(one)} ${one.hardware ?? ""}`.toLowerCase().includes(search.toLowerCase()));
  const ids = new Set(shown.map(({ id }) => id));
  const open = (flags.data?.flags ?? [])
    .filter((flag) => needsAttention(flag) && ids.has(flag.series))
    .sort((a, b) => (b.first_after.time ?? "").localeCompare(a.first_after.time ?? ""));
  return (
    <>
      <Answered answer={flags}>
        {() => (
          <section class="flags" aria-label="Open flags">
            <h2>{open.length ? plural(open.length, "open flag") : "No flag is open"}</h2>
            {open.slice(0, showsAll ? undefined : FIRST_FLAGS).map((flag) =>
              <FlagCard key={flag.id} flag={flag} query={{ series: flag.series }} standsAlone
                onChange={flags.reload} />)}
            {!showsAll && open.length > FIRST_FLAGS &&
              <button onClick={() => { setShowsAll(true); }}>
                Show {open.length - FIRST_FLAGS} older
              </button>}
          </section>
        )}
      </Answered>
      <div class="toolbar">
        <h2>Workloads</h2>
        <input type="search" placeholder="Filter" aria-label="Filter the workloads" value={search}
          onInput={(event) => { change({ search: event.currentTarget.value }, "replace"); }} />
      </div>
      <table class="listed">
        <thead>
          <tr>
            <th>Workload</th><th>Hardware</th><th>Flags</th>
            <th class="number">Runs</th><th>Latest (UTC)</th>
          </tr>
        </thead>
        <tbody>
          {shown.slice(0, MAX_WORKLOADS).map((one) => (
            <tr key={one.id}>
              <td><a href={formatAddress("trend", { series: one.id })}>{seriesName(one)}</a></td>
              <td>{one.hardware}</td>
              <td><Standing workload={one} flags={flags.data} /></td>
              <td class="number">
                <a href={formatAddress("runs", { series: one.id })}>{formatCount(one.runs)}</a>
              </td>
              <td>{formatTime(one.last_time)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {shown.length > MAX_WORKLOADS && <p class="muted">
        The filter finds the other {formatCount(shown.length - MAX_WORKLOADS)}.
      </p>}
    </>
  );
}

export const EMPTY_WAREHOUSE = "This warehouse has no runs yet. Add one with " +
  "`hprof warehouse add --workload NAME FILE`, or record with `hprof record --upload URL`.";

function WorkloadsView() {
  return (
    <Answered answer={useAnswer<{ workloads: Workload[] }>("workloads")}>
      {({ workloads }) => (workloads.length ? <Overview workloads={workloads} /> :
        <p class="notice"><Prose text={EMPTY_WAREHOUSE} /></p>)}
    </Answered>
  );
}

export const WORKLOADS: View = {
  name: "workloads",
  title: "Workloads",
  subject: "warehouse",
  about: "A workload is a program that is measured again and again. A flag is raised when one " +
    "of its functions costs more from some commit on, and stays so. It is open until somebody " +
    "fixes or acknowledges it.",
  Component: WorkloadsView,
};
