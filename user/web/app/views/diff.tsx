// SPDX-License-Identifier: GPL-2.0-only
// What changed between two profiles.

import type { ChangedLine, Diff } from "../model/diff";
import { Answered, Prose } from "../parts/answered";
import { DiffFlame } from "../parts/diff_flame";
import { DiffSummary, DiffTable } from "../parts/diff_table";
import { FLAME_KEYS } from "../parts/flame_graph";
import { RunSide } from "../parts/run_side";
import { hasTwoSides, sidesOf, usePairAnswer } from "../state/pair";
import { canAsk } from "../state/profile";
import { linkTo, useAddress } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

const UNCHANGED_ROWS = 3; // so that the graph stays in sight

function sourceLink(name: string, line?: ChangedLine): string | undefined {
  if (name.startsWith("[") || !canAsk("diff/source", { function: name })) return undefined;
  return linkTo("diff-source", { function: name, line: line?.line ?? undefined });
}

function Comparison() {
  const { run, function: wanted } = useAddress().parameters;
  const answer = usePairAnswer<Diff>("diff/functions");
  const [before, after] = sidesOf(run).map((ids, side) =>
    (server.mode === "warehouse" ? <RunSide ids={ids} /> : `${server.names?.[side] ?? ""}:`));
  return (
    <Answered answer={answer}>
      {(diff) => (
        <>
          <DiffSummary diff={diff} before={before} after={after} />
          <DiffTable diff={diff} wanted={wanted} link={sourceLink} unchangedRows={UNCHANGED_ROWS} />
          <DiffFlame />
        </>
      )}
    </Answered>
  );
}

function DiffView() {
  if (hasTwoSides(useAddress())) return <Comparison />;
  return (
    <p class="notice">
      <Prose text={server.mode === "warehouse" ? "Choose two runs on the page of runs." :
        "A comparison takes two profiles: `hprof view old.data new.data`."} />
    </p>
  );
}

export const DIFF: View = {
  name: "diff",
  title: "Changes",
  subject: "profile",
  about: "What costs more or less than before. No two runs take quite the same time, so only a " +
    "change that is greater than this noise is marked. Click a function to see its lines.",
  keys: FLAME_KEYS,
  hasTab: hasTwoSides,
  isComparison: true,
  Component: DiffView,
};
