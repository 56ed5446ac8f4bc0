// SPDX-License-Identifier: GPL-2.0-only
// The stored runs of one side of a comparison.

import { Fragment } from "preact";
import { runLink, shortCommit } from "../model/warehouse";
import type { Run } from "../model/warehouse";
import { useLoaded } from "../state/api";
import { get } from "../state/server";

const MAX_RUNS = 16;

/** None until they have all come. */
export function useRuns(ids: readonly number[]): { runs: readonly Run[]; loading: boolean } {
  const { data = [], loading } = useLoaded(ids.join(), () =>
    Promise.all(ids.slice(0, MAX_RUNS).map((id) => get<Run>(`runs/${id}`, { top: 1 }))));
  return { runs: loading ? [] : data, loading };
}

export function RunSide({ ids }: { ids: readonly number[] }) {
  const { runs, loading } = useRuns(ids);
  const [first, last] = [runs[0], runs.at(-1)].map((run) => shortCommit(run?.commit ?? null));
  return (
    <span aria-busy={loading}>
      {ids.length > 1 ? "runs " : "run "}
      {ids.map((id, index) => (
        <Fragment key={id}>{index > 0 && ", "}<a href={runLink(id)}>{id}</a></Fragment>
      ))}
      {first && last && (first === last ? <> (commit <code>{first}</code>)</> :
        <> (commits <code>{first}</code> to <code>{last}</code>)</>)}:
    </span>
  );
}
