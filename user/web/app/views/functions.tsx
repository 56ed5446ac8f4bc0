// SPDX-License-Identifier: GPL-2.0-only
// The flat table.

import { useState } from "preact/hooks";
import { formatCount, formatShare, plural } from "../model/format";
import { searchRows } from "../model/functions";
import type { FlatAnswer, FlatRow } from "../model/functions";
import { Answered } from "../parts/answered";
import { movedBy } from "../parts/cursor";
import { Cost, RowLink, SELF_MEANS, Tag, TOTAL_MEANS } from "../parts/figures";
import { LongBody } from "../parts/long_body";
import { SearchBox } from "../parts/search_box";
import { useProfileAnswer } from "../state/api";
import { hasModifier } from "../state/keys";
import { callersLink, canAsk, sourceLink, useSummary } from "../state/profile";
import { change, go, useAddress } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

const FIRST_ROWS = 100;
const MAX_ROWS = 100_000;

const GROUPINGS: Record<string, string> = {
  "": "Function", "line": "Line", "loop": "Loop", "file": "Source file",
  "image": "Program or library",
};

function linkOf(row: FlatRow): string | undefined {
  const [, file = row.file, line = row.line] = /^loop at (.*):(\d+)$/.exec(row.name) ?? [];
  return sourceLink({ ...row, file, line: Number(line) || null });
}

function SortHeading({ sort, text, title }: { sort: string; text: string; title: string }) {
  const isChosen = (useAddress().parameters.sort ?? "") === sort;
  return (
    <th colSpan={2} class="cost" aria-sort={isChosen ? "descending" : undefined}>
      <button title={`${title}. Click to sort by it.`} onClick={() => { change({ sort }); }}>
        {text}{isChosen && " ▾"}
      </button>
    </th>
  );
}

function Table({ rows }: { rows: readonly FlatRow[] }) {
  const { by = "", search } = useAddress().parameters;
  const event = useSummary()?.event;
  const [moved, setCursor] = useState(0);
  const cursor = Math.min(moved, rows.length - 1);
  const whole = event?.weight ?? 0;

  function onKeyDown(keyEvent: KeyboardEvent) {
    const row = rows[cursor];
    if (!row || hasModifier(keyEvent) || keyEvent.target !== keyEvent.currentTarget) return;
    const { key } = keyEvent;
    const next = movedBy(key, cursor, rows.length);
    const link = key === "c" ? callersLink(row.function) :
      ["s", "Enter"].includes(key) && linkOf(row);
    if (next !== undefined) setCursor(next);
    else if (link) go(link);
    else return;
    keyEvent.preventDefault();
  }

  const draw = (row: FlatRow, index: number) => (
    <tr key={index} id={`row-${index}`} aria-selected={index === cursor} aria-rowindex={index + 2}
      onClick={() => { setCursor(index); }}>
      <Cost weight={row.weight} whole={whole} event={event} />
      <Cost weight={row.total_weight} whole={whole} event={event} />
      <td class="name" title={row.file ?? row.name}>
        <RowLink href={linkOf(row)}>{row.name}</RowLink>
        {by && row.function && <span class="muted"> in {row.function}</span>}
        {row.inlined && <Tag text="inlined" />}
      </td>
      <td class="image muted">{by !== "image" && row.image}</td>
      <td class="links">
        {row.function && <RowLink href={callersLink(row.function)}>Callers</RowLink>}
      </td>
    </tr>
  );

  if (!rows.length)
    return <p class="notice">{search ? "Nothing matches." : "There are no samples."}</p>;
  return (
    <table class="sheet" role="grid" aria-label="Costs" tabIndex={0} data-main
      aria-activedescendant={`row-${cursor}`} aria-rowcount={rows.length + 1} onKeyDown={onKeyDown}>
      <thead>
        <tr>
          <SortHeading sort="" text="Self" title={SELF_MEANS} />
          <SortHeading sort="total" text="Total" title={TOTAL_MEANS} />
          <th>{GROUPINGS[by]}</th>
          <th class="image">{by !== "image" && GROUPINGS.image}</th>
          <th class="links" aria-label="Links" />
        </tr>
      </thead>
      <LongBody rows={rows} cursor={cursor} draw={draw} />
    </table>
  );
}

function Functions() {
  const { by = "", sort, search } = useAddress().parameters;
  const [limit, setLimit] = useState(FIRST_ROWS);
  const isSaved = server.mode === "page";
  const whole = useSummary()?.event.weight ?? 0;
  const answer = useProfileAnswer<FlatAnswer>("functions",
    isSaved ? { by, sort } : { by, sort, search, limit });
  const found = answer.data && isSaved && search ? searchRows(answer.data, search) : answer.data;
  const shown = found?.rows.slice(0, limit) ?? [];
  const unsaved = isSaved && answer.data ? answer.data.row_count - answer.data.rows.length : 0;
  const more = (isSaved ? found?.rows.length ?? 0 : found?.row_count ?? 0) - shown.length;
  return (
    <>
      <div class="toolbar">
        <SearchBox />
        <label>
          One row for each{" "}
          <select value={by} onChange={(event) => { change({ by: event.currentTarget.value }); }}>
            {Object.entries(GROUPINGS).map(([value, text]) => (
              <option key={value} value={value} disabled={!canAsk("functions", { by: value })}>
                {text.toLowerCase()}
              </option>
            ))}
          </select>
        </label>
        {search && found && (
          <span role="status">
            {plural(found.row_count, "row")}, with <b>{formatShare(found.weight, whole)}</b> of self
          </span>
        )}
      </div>
      <Answered answer={answer} fills>{() => <Table rows={shown} />}</Answered>
      <p class="footer muted">
        {more > 0 && limit < MAX_ROWS && (
          <button onClick={() => { setLimit(Math.min(5 * limit, MAX_ROWS)); }}>Show more</button>
        )}{" "}
        {more > 0 && `${formatCount(more)} lighter rows are not shown. `}
        {unsaved > 0 && `This saved page does not hold the lightest ${plural(unsaved, "row")}.`}
      </p>
    </>
  );
}

export const FUNCTIONS: View = {
  name: "functions",
  title: "Functions",
  subject: "profile",
  about: "Each function once, whoever called it. Self is what it costs itself, and Total " +
    "includes what it calls. Click a name to see its code.",
  keys: [["↑ ↓", "move between the rows"], ["Enter", "show the row's source"],
    ["c", "show its callers"]],
  shares: ["search"],
  Component: Functions,
};
