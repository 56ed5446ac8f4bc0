// SPDX-License-Identifier: GPL-2.0-only
// Three linked panes, as in Cube: a metric, its call paths, and the chosen path's ranks or threads.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { withQuery } from "../model/address";
import { formatShare } from "../model/format";
import { binsOf, couldBeChance, formatMetric, pathName, ROOT, rowKey, treeRows }
  from "../model/ranks";
import type { Metric, Path, Ranks, TreeRow } from "../model/ranks";
import { Answered, Prose } from "../parts/answered";
import { Places, Sparkline } from "../parts/places";
import { Switch } from "../parts/switch";
import { useProfileAnswer } from "../state/api";
import { hasModifier } from "../state/keys";
import { sourceLink } from "../state/profile";
import { change, go, linkTo, selectionOf, useAddress } from "../state/router";
import { isSaved, server } from "../state/server";
import type { View } from "./view";

const INDENT_PIXELS = 12;
const MAX_INDENT = 24;
const UNEVEN_RATIO = 1.2;

// Of the metric's total. A smaller excess is not worth a mark, and may be a few stray samples.
const NOTABLE_SHARE = 0.02;

function chooseMetric({ key }: Metric, ranks: Ranks): void {
  // A saved page has its first metric under no name.
  const isFirst = server.mode === "page" &&
    !isSaved("profile/ranks", { metric: key, by: ranks.has_ranks && ranks.by === "thread" ?
      "thread" : undefined });
  change({ metric: isFirst ? undefined : key });
}

function adviceFor(ranks: Ranks): string | undefined {
  if (ranks.leaves_out_waits)
    return "Wait states are of the whole run. Drop the range or the filter to see them.";
  if (!ranks.has_ranks || ranks.metrics.some((metric) => metric.is_wait_state)) return undefined;
  return "To see where ranks wait for each other, record with `mpirun hprof record --trace -g`.";
}

function Metrics({ ranks, metric }: { ranks: Ranks; metric: Metric }) {
  const advice = adviceFor(ranks);
  return (
    <section aria-label="Metric">
      <h2>1. What is measured</h2>
      <div class="metrics" role="radiogroup" aria-label="Metrics">
        {ranks.metrics.map((one) => (
          <label key={one.key} title={one.meaning ?? undefined}
            class={one.is_wait_state && !["waiting", "delay", "critical_path"].includes(one.key) ?
              "part" : undefined}>
            <input type="radio" name="metric" checked={one === metric}
              disabled={!one.total && one !== metric}
              onChange={() => { chooseMetric(one, ranks); }} />
            <span>{one.name}</span>
            <span class="number">{formatMetric(one.total, one)}</span>
          </label>
        ))}
      </div>
      {metric.meaning && <p><strong>{metric.name}</strong>: {metric.meaning}.</p>}
      {advice && <p class="muted"><Prose text={advice} /></p>}
    </section>
  );
}

/** What was inlined is shown in the function that holds it. */
function sourceOf(paths: ReadonlyMap<string, Path>, path: Path): string | undefined {
  let holder: Path | undefined = path;
  while (holder?.is_inlined) holder = paths.get(holder.parent ?? "");
  if (!holder?.name || !holder.image || holder.name.startsWith("[")) return undefined;
  return sourceLink({ function: holder.name, image: holder.image });
}

interface TreeProps {
  ranks: Ranks;
  metric: Metric;
  rows: readonly TreeRow[];
  chosen: TreeRow;
  onOpen: (row: TreeRow, isOpen: boolean) => void;
  source: string | undefined;
}

function choose({ path, isSelf }: TreeRow): void {
  change({ path: path.id === ROOT ? undefined : path.id, self: isSelf ? 1 : undefined }, "replace");
}

function CallTree({ ranks, metric, rows, chosen, onOpen, source }: TreeProps) {
  const idOf = (row: TreeRow) => `path-${row.key.replace(" ", "-")}`;
  const chosenId = idOf(chosen);
  useLayoutEffect(() => {
    document.getElementById(chosenId)?.scrollIntoView({ block: "nearest" });
  }, [chosenId]);

  function onKeyDown(event: KeyboardEvent) {
    const index = rows.indexOf(chosen);
    const moveTo = (row?: TreeRow) => { choose(row ?? chosen); };
    const actions: Record<string, () => void> = {
      ArrowUp: () => { moveTo(rows[index - 1]); },
      ArrowDown: () => { moveTo(rows[index + 1]); },
      Home: () => { moveTo(rows[0]); },
      End: () => { moveTo(rows.at(-1)); },
      ArrowRight: () => {
        if (chosen.isOpen === false) onOpen(chosen, true);
        else if (chosen.isOpen) moveTo(rows[index + 1]);
      },
      ArrowLeft: () => {
        if (chosen.isOpen) onOpen(chosen, false);
        else moveTo(rows.slice(0, index).reverse().find((row) => row.depth < chosen.depth));
      },
      s: () => { if (source) go(source); },
    };
    const action = actions[event.key];
    if (!action || hasModifier(event)) return;
    event.preventDefault();
    action();
  }

  return (
    <div class="scroller">
      <table class="paths" role="treegrid" aria-label="Call paths" tabIndex={0} data-main
        aria-activedescendant={chosenId} onKeyDown={onKeyDown}>
        <thead>
          <tr>
            <th>Call path</th>
            <th class="number">Sum</th>
            <th class="number">Share</th>
            <th>By {ranks.by}</th>
            <th class="number" title={`The ${ranks.by} with the most, against the average`}>
              Peak
            </th>
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const ratio = (row.spread.most * ranks.place_count) / row.spread.sum;
            const isUneven = ratio >= UNEVEN_RATIO &&
              !couldBeChance(row.spread, ranks.place_count, metric) &&
              (ratio - 1) * row.spread.sum >= NOTABLE_SHARE * metric.total;
            const name = row.isSelf ? "its own code" : pathName(row.path);
            return (
              <tr key={row.key} id={idOf(row)} aria-level={row.depth + 1} aria-expanded={row.isOpen}
                aria-selected={row === chosen} onClick={() => { choose(row); }}>
                <td title={name}
                  style={{ paddingLeft: `${Math.min(row.depth, MAX_INDENT) * INDENT_PIXELS}px` }}>
                  <span class="twisty" aria-hidden onClick={() => { onOpen(row, !row.isOpen); }} />
                  <span class={row.isSelf ? "muted own" : undefined}>{name}</span>
                  {row.leftOut > NOTABLE_SHARE * row.spread.sum && <span class="muted">
                    {" "}({formatMetric(row.leftOut, metric)} in small calls)
                  </span>}
                </td>
                <td class="number">{formatMetric(row.spread.sum, metric)}</td>
                <td class="number">{formatShare(row.spread.sum, metric.total)}</td>
                <td><Sparkline bins={row.spread.bins} /></td>
                <td class={isUneven ? "number worse uneven" : "number muted"}>
                  {row.spread.sum > 0 && `×${ratio.toFixed(ratio < 99 ? 1 : 0)}`}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

/** Each answer has only the heaviest paths and those near the chosen one, so they are gathered. */
function useKnownPaths(ranks: Ranks, scope: string, isCurrent: boolean): ReadonlyMap<string, Path> {
  const known = useRef({ scope, paths: new Map<string, Path>() });
  return useMemo(() => {
    if (!isCurrent && known.current.paths.size) return known.current.paths;
    const paths = new Map(known.current.scope === scope ? known.current.paths : []);
    for (const path of ranks.paths) paths.set(path.id, path);
    known.current = { scope, paths };
    return paths;
  }, [ranks, scope, isCurrent]);
}

function Panes({ ranks, isCurrent }: { ranks: Ranks; isCurrent: boolean }) {
  const { parameters } = useAddress();
  const { path = ROOT, self, run, metric: key, by } = parameters;
  const scope = withQuery("", { ...selectionOf(parameters), run, key, by });
  const paths = useKnownPaths(ranks, scope, isCurrent);
  const [opened, setOpened] = useState<ReadonlyMap<string, boolean>>(new Map());
  const rows = useMemo(() => treeRows(paths, self ? new Map([...opened, [path, true]]) : opened,
    path), [paths, opened, path, self]);
  const chosen = rows.find((row) => row.key === rowKey(path, Boolean(self))) ?? rows[0];
  const metric = ranks.metrics.find((one) => one.key === ranks.metric);
  if (!chosen || !metric) return null;

  const isExact = chosen.key === rowKey(ranks.path, ranks.self);
  const source = sourceOf(paths, chosen.path);
  return (
    <>
      {(metric.is_wait_state || !ranks.metrics.some((one) => one.is_wait_state)) &&
        ranks.warnings.map((text) => <p key={text} class="notice"><Prose text={text} /></p>)}
      <div class="panes">
        <Metrics ranks={ranks} metric={metric} />
        <section aria-label="Call path">
          <h2>2. Where in the program</h2>
          <CallTree ranks={ranks} metric={metric} rows={rows} chosen={chosen} source={source}
            onOpen={(row, isOpen) => { setOpened(new Map([...opened, [row.path.id, isOpen]])); }} />
        </section>
        <section aria-label="Places">
          <h2>3. On which {ranks.by}</h2>
          <div class="toolbar">
            <span class="chosen">
              {metric.name} in {chosen.isSelf && "the own code of "}
              <a href={source}>{pathName(chosen.path)}</a>
            </span>
            {ranks.has_ranks && <Switch label="By" value={ranks.by}
              options={[["rank", "Rank"], ["thread", "Thread"]]}
              onChange={(one) => { change({ by: one === "rank" ? undefined : one }); }} />}
          </div>
          <div class="scroller">
            <Places ranks={ranks} metric={metric} spread={chosen.spread}
              bins={isExact ? ranks.places : binsOf(ranks, chosen.spread)}
              heaviest={isExact ? ranks.heaviest : []} />
            {ranks.place_count === 1 && <p class="muted">
              There is only one {ranks.by} here, and so nothing to compare it with.
            </p>}
          </div>
        </section>
      </div>
    </>
  );
}

function RanksView() {
  const { metric, by, path, self, event } = useAddress().parameters;
  const answer = useProfileAnswer<Ranks>("ranks", server.mode === "page" ?
    { by, event: undefined, metric: metric ?? event } : { metric, by, path, self });
  return (
    <>
      <Answered answer={answer} fills>
        {(ranks) => <Panes ranks={ranks} isCurrent={!answer.loading} />}
      </Answered>
      {answer.error !== undefined && metric && <p>
        <a href={linkTo("ranks")}>Show the metrics that there are</a>
      </p>}
    </>
  );
}

export const RANKS: View = {
  name: "ranks",
  title: "Balance",
  subject: "profile",
  about: "Is the work shared evenly among the MPI ranks or threads? Choose a measure, then a " +
    "place in the program, and see what each one spent there. One that takes much longer than " +
    "the average keeps the others waiting.",
  keys: [
    ["↑ ↓", "choose a call path"],
    ["← →", "close and open it"],
    ["s", "show its source"],
    ["Tab", "go to the next pane"],
  ],
  Component: RanksView,
};
