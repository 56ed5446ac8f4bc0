// SPDX-License-Identifier: GPL-2.0-only
// One function's lines, with their costs before and after, and with the edits between.

import { Fragment } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { formatCost, mainLine, toneOf, verdictOf } from "../model/diff";
import type { DiffSource, Scale, SourceFile, SourceLine } from "../model/diff";
import { baseName } from "../model/format";
import { Answered, Prose } from "../parts/answered";
import { Figures } from "../parts/diff_table";
import { Switch } from "../parts/switch";
import { useKeys } from "../state/keys";
import { usePairAnswer } from "../state/pair";
import { canAsk, sourceLink } from "../state/profile";
import { change, linkTo, useAddress } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

const CURRENT_ID = "current-line";

function noteOf(file: SourceFile): string | undefined {
  if (file.file === null) return "This code has no line numbers. Compile it with `-g`.";
  if (file.problem !== null && server.mode === "warehouse") {
    return "The stored run does not hold this file's text, so only line numbers are shown. " +
      "Add or upload runs on a machine that has their sources.";
  }
  if (file.problem !== null) return `No source text: ${file.problem}`;
  if (file.is_newer) return "This file is newer than the program, so it may not be what ran.";
  if (file.is_same_build) return "Both sides ran the same build, so no edit is the cause.";
  if (file.knows_edits) return undefined;
  return "Edits are not marked, as the text of A is not at hand." +
    (server.mode === "warehouse" ? "" : " `--source-dir-a DIR` says where it is.");
}

interface LineProps {
  line: SourceLine;
  scale: Scale;
  isCurrent: boolean;
}

function Line({ line, scale, isCurrent }: LineProps) {
  const { cost, edit } = line;
  const isRemoved = edit === "removed";
  const hasCost = cost !== null && cost.a + cost.b > 0;
  return (
    <>
      {edit === "edited" && <tr class="old">
        <td colSpan={3} />
        <td class="number muted">{line.line_in_a}</td>
        <td />
        <td class="edit">was</td>
        <td class="code"><del>{line.text_in_a}</del></td>
      </tr>}
      <tr id={isCurrent ? CURRENT_ID : undefined} aria-current={isCurrent || undefined}
        class={[isRemoved ? "old" : "", cost?.flagged ? `is-${toneOf(cost) ?? ""}` : ""].join(" ")}>
        {hasCost ? <Figures cost={cost} scale={scale} /> : <td colSpan={3} />}
        <td class="number muted">{line.line_in_a}</td>
        <td class="number muted">{line.line}</td>
        <td class="edit">{edit}</td>
        <td class={edit && !isRemoved ? "code new" : "code"}>
          {isRemoved ? <del>{line.text_in_a}</del> : line.text}
        </td>
      </tr>
    </>
  );
}

function Listing({ file, scale, current }: {
  file: SourceFile;
  scale: Scale;
  current: SourceLine | undefined;
}) {
  const note = noteOf(file);
  let last: number | null = null;
  return (
    <section class="diff-listing" aria-label="Source" tabIndex={0} data-main>
      <h3 class="code">{file.file}</h3>
      {note && <p class="muted"><Prose text={note} /></p>}
      <table>
        <thead>
          <tr>
            <th class="number">Before</th>
            <th class="number">After</th>
            <th>Finding</th>
            <th class="number" title="The line's number before">In A</th>
            <th class="number" title="The line's number after">In B</th>
            <th>Edit</th>
            <th>Source</th>
          </tr>
        </thead>
        <tbody>
          {file.lines.map((line, index) => {
            const skips = last !== null && line.text !== null && (line.line ?? 0) > last + 1;
            last = line.line ?? last;
            return (
              <Fragment key={index}>
                {skips && <tr><td colSpan={6} /><td class="muted">⋯</td></tr>}
                <Line line={line} scale={scale} isCurrent={line === current} />
              </Fragment>
            );
          })}
        </tbody>
      </table>
    </section>
  );
}

function Lines({ source }: { source: DiffSource }) {
  const wanted = Number(useAddress().parameters.line);
  const lines = source.files.flatMap((file) => file.lines);
  const main = mainLine(source);
  const current = lines.find(({ line, cost }) => line === wanted && cost) ??
    lines.find(({ line }) => line === wanted) ?? main;
  const isStop = (line: SourceLine) => line.line !== null && (line.edit ?? line.cost?.flagged);
  const moveTo = (line?: SourceLine) => { if (line?.line) change({ line: line.line }, "replace"); };
  const at = current ? lines.indexOf(current) : -1;
  useKeys({
    n: () => { moveTo(lines.slice(at + 1).find(isStop)); },
    p: () => { moveTo(lines.slice(0, Math.max(at, 0)).reverse().find(isStop)); },
  });
  useLayoutEffect(() => {
    const row = document.getElementById(CURRENT_ID);
    const { top = 0, bottom = 0 } = row?.getBoundingClientRect() ?? {};
    const frame = row?.closest("main")?.getBoundingClientRect();
    if (frame && (top < frame.top || bottom > frame.bottom))
      row?.scrollIntoView({ block: "center" });
  }, [current]);

  const file = source.files.find((one) => main && one.lines.includes(main))?.file;
  return (
    <>
      {main?.cost?.flagged && file ? <p class="main-line">
        The greatest change is at{" "}
        <strong>{baseName(file)}:{main.line ?? main.line_in_a}</strong>:{" "}
        <span class={toneOf(main.cost)}>{verdictOf(main.cost)}</span>,
        from {formatCost(main.cost.a, source)} to {formatCost(main.cost.b, source)}.
      </p> : <p class="main-line">No single line changed beyond noise.</p>}
      {source.files.map((one) =>
        <Listing key={one.file} file={one} scale={source} current={current} />)}
      {source.is_cut && <p class="notice">
        This function is so long that its last lines are shown only where they changed.
      </p>}
    </>
  );
}

function DiffSourceView() {
  const { function: name, children } = useAddress().parameters;
  const answer = usePairAnswer<DiffSource>("diff/source", { function: name, children });
  const hasBoth = canAsk("diff/source", { function: name, children: children ? "" : 1 });
  const instructions = sourceLink({ function: name ?? null, image: null });
  return (
    <>
      <div class="toolbar">
        <a href={linkTo("diff", { function: name })}>← All changes</a>
        <h2 class="chosen">{name}</h2>
        {hasBoth && <Switch label="Costs" value={children ? "1" : ""}
          options={[["", "Of its own code"], ["1", "With what it calls"]]}
          onChange={(value) => { change({ children: value }); }} />}
        {instructions && <a href={instructions}>Its instructions</a>}
      </div>
      <Answered answer={answer}>{(source) => <Lines source={source} />}</Answered>
    </>
  );
}

export const DIFF_SOURCE: View = {
  name: "diff-source",
  title: "Changed lines",
  subject: "profile",
  about: "What each line cost before and after, beside the edits that were made. The line that " +
    "became slower need not be the one that was edited: look at the edits around it.",
  keys: [["n p", "go to the next or the previous line that changed or was edited"]],
  hasTab: ({ view }) => view === "diff-source",
  isComparison: true,
  Component: DiffSourceView,
};
