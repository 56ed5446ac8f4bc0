// SPDX-License-Identifier: GPL-2.0-only
// Stored runs compared by their summaries, which outlast their recordings.

import type { Diff } from "../model/diff";
import { formatAddress } from "../model/address";
import { comparisonLink, parseIds, REGION_TIME, shortCommit } from "../model/warehouse";
import { Answered, Prose } from "../parts/answered";
import { DiffSummary, DiffTable } from "../parts/diff_table";
import { RunSide, useRuns } from "../parts/run_side";
import { Switch } from "../parts/switch";
import { useAnswer } from "../state/api";
import { change, useAddress } from "../state/router";
import type { View } from "./view";

const UNCHANGED_ROWS = 15;

function expiredText(before: string | null, after: string | null): string {
  const edits = before && after && before !== after ?
    `\`git diff ${shortCommit(before)} ${shortCommit(after)}\` shows what was edited. ` : "";
  return "The recordings have expired, so there are no call paths or lines: this comes from the " +
    `summaries, which are kept for good. ${edits}Pinning a run keeps its recording.`;
}

function CompareView() {
  const { a, b, event, regions, function: wanted } = useAddress().parameters;
  const answer = useAnswer<Diff>("compare", { a, b, event, regions });
  const [idsA, idsB] = [parseIds(a), parseIds(b)];
  const [before, after] = [useRuns(idsA), useRuns(idsB)];
  const [rawA = [], rawB = []] = [before, after].map(({ runs }) =>
    runs.filter((run) => run.raw).map((run) => run.id));
  const [first, last] = [before.runs.at(-1), after.runs[0]];
  const sampled = event === REGION_TIME ? undefined : event;
  const trendLink = (name: string) => last &&
    formatAddress("trend", { series: last.series, event, regions, name, at: last.id });
  return (
    <Answered answer={{ ...answer, loading: answer.loading || before.loading || after.loading }}>
      {(diff) => (
        <>
          <DiffSummary diff={diff} before={<RunSide ids={idsA} />} after={<RunSide ids={idsB} />} />
          {rawA.length > 0 && rawB.length > 0 ? <p>
            <a href={comparisonLink(rawA, rawB, true, { event: sampled, function: wanted })}>
              See the call paths and the changed lines
            </a>
            {rawA.length + rawB.length < idsA.length + idsB.length &&
              `, from the ${rawA.length + rawB.length} recordings that have not expired`}
          </p> : first && last && <p class="notice">
            <Prose text={expiredText(first.commit, last.commit)} />
          </p>}
          <div class="toolbar">
            <Switch label="By" value={regions ? "1" : ""}
              options={[["", "Function"], ["1", "Region"]]}
              onChange={(value) => { change({ regions: value, event: sampled }); }} />
            <span class="muted">A name leads to its trend.</span>
          </div>
          <DiffTable diff={diff} wanted={wanted} link={trendLink} unchangedRows={UNCHANGED_ROWS} />
        </>
      )}
    </Answered>
  );
}

export const COMPARE: View = {
  name: "compare",
  title: "Comparison",
  subject: "warehouse",
  about: "What costs more or less than before, by the runs' summaries. No two runs take quite " +
    "the same time, so only a change that is greater than this noise is marked.",
  hasTab: ({ view }) => view === "compare",
  Component: CompareView,
};
