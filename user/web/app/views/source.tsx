// SPDX-License-Identifier: GPL-2.0-only
// One function's source beside its machine code.

import { baseName, formatShare } from "../model/format";
import type { FlatAnswer } from "../model/functions";
import { byHeat, comesFrom, fileOf } from "../model/listing";
import type { Code, Instruction, Listing, SourceFile, SourceLine } from "../model/listing";
import { Answered, Prose } from "../parts/answered";
import { HeatList } from "../parts/heat_list";
import { useProfileAnswer } from "../state/api";
import { callersLink, sourceLink, useSummary } from "../state/profile";
import { change, go, linkWith, useAddress } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

const MENU_FUNCTIONS = 100;
const MAX_BARS = 8;
const TAB_COLUMNS = 8;

const indentOf = ({ text }: SourceLine) => Math.max(text?.search(/[^ ]/) ?? 0, 0);

/** The hot line is often the most indented one, so such files get half of their indentation. */
function isIndentedByTabs(lines: readonly SourceLine[]): boolean {
  return lines.map(indentOf).every((indent) => indent < 2 || indent >= TAB_COLUMNS);
}

const lineCells = (row: SourceLine) => (
  <>
    <td class="number muted line">{row.line}</td>
    <td class="text">
      <span class="indent">{" ".repeat(indentOf(row))}</span>{row.text?.slice(indentOf(row))}
    </td>
  </>
);

const instructionCells = (row: Instruction) => (
  <>
    <td class="number muted line" title={row.file}>{row.line}</td>
    <td class={row.follows_gap ? "muted follows-gap" : "muted"}>{row.address.slice(2)}</td>
    <td class="text">
      <span class="loop-bars" title="Inside a loop">
        {"│".repeat(Math.min(row.loop_depth, MAX_BARS))}
      </span>
      {row.text}
      {row.jump && (BigInt(row.jump) > BigInt(row.address) ? " ↓" : " ↑")}
      {row.inlined && <span class="muted">{`  from ${row.inlined}`}</span>}
    </td>
  </>
);

function Missing({ what, problem }: { what: string; problem: string | null }) {
  return problem ? <p class="notice">{what}: <Prose text={problem} /></p> : null;
}

function Choice({ label, value, values, textOf = (text) => text, onChoose }: {
  label: string; value: string; values: readonly string[]; textOf?: (value: string) => string;
  onChoose: (value: string) => void;
}) {
  if (values.length < 2) return <span title={value}>{textOf(value)}</span>;
  return (
    <select aria-label={label} value={value}
      onChange={(event) => { onChoose(event.currentTarget.value); }}>
      {values.map((one) => <option key={one} value={one}>{textOf(one)}</option>)}
    </select>
  );
}

const unfoldLink = () => (server.mode === "page" ? undefined : linkWith({ all: 1 }));

function SourcePane({ listing, file, line }: {
  listing: Listing; file: SourceFile; line: SourceLine | undefined;
}) {
  const others = listing.file_count - listing.files.length;
  return (
    <section class={isIndentedByTabs(file.lines) ? "by-tabs" : undefined}>
      <h2>
        Source: <Choice label="File" value={file.file} values={listing.files.map((one) => one.file)}
          textOf={baseName}
          onChoose={(path) => { change({ file: path, line: "", address: "" }); }} />
        {others > 0 && <span class="muted"> and {others} lighter files</span>}
      </h2>
      <Missing what="No text" problem={file.problem} />
      {file.newer && (
        <p class="notice">It is newer than its binary. If it was edited, this is not what ran.</p>
      )}
      <HeatList label="Source" noun="line" rows={file.lines} numberOf={(row) => row.line}
        cells={lineCells} headings={["Line", ""]} cursor={line} isMain
        unfold={file.problem ? undefined : unfoldLink()}
        onChoose={(row) => { change({ line: row.line, address: "" }, "replace"); }} />
      {file.cut && <p class="notice">The rest is too long to show.</p>}
    </section>
  );
}

function CodePane({ listing, code, file, line }: {
  listing: Listing; code: Code; file: SourceFile | undefined; line: SourceLine | undefined;
}) {
  const { address } = useAddress().parameters;
  const isRelated = (row: Instruction) => comesFrom(row, file, line?.line);
  const candidates = file ? code.instructions.filter(isRelated) : code.instructions;
  const cursor = code.instructions.find((row) => row.address === address) ??
    byHeat(candidates)[0] ?? candidates[0];

  function onChoose(row: Instruction) {
    const path = row.file && fileOf(listing, row.file)?.file;
    change({ address: row.address, ...path ? { file: path, line: row.line } : {} }, "replace");
  }

  return (
    <section>
      <h2>
        Machine code of <Choice label="Compiled into" value={code.holder}
          values={server.mode === "page" ? [] : code.holders}
          onChoose={(holder) => { change({ holder, address: "" }); }} />
        {code.holder_count > 1 && <span class="muted"> (one of {code.holder_count} copies)</span>}
      </h2>
      <Missing what="Only addresses" problem={code.code_problem} />
      {code.instructions.length > 0 && (
        <HeatList label="Machine code" noun="instruction" rows={code.instructions}
          numberOf={(row) => row.index} range={[0, code.instruction_count]} cells={instructionCells}
          headings={["Line", "Address", ""]} cursor={cursor} isRelated={isRelated} isMain={!file}
          unfold={unfoldLink()} onChoose={onChoose} />
      )}
      {code.cut && <p class="notice">The rest is too long to show.</p>}
    </section>
  );
}

function Panes({ listing }: { listing: Listing }) {
  const { parameters } = useAddress();
  const file = fileOf(listing, parameters.file);
  const line = file?.lines.find((row) => row.line === Number(parameters.line)) ??
    file?.lines.find((row) => row.line === file.hottest_line);
  const { code } = listing;
  const hasCode = code.instructions.length > 0;
  return (
    <>
      {!file && <Missing what="No source lines" problem={code.lines_problem} />}
      {!hasCode && code.code_problem !== code.lines_problem &&
        <Missing what="No machine code" problem={code.code_problem} />}
      <div class="listings" key={listing.function}>
        {file && <SourcePane listing={listing} file={file} line={line} />}
        {hasCode && <CodePane listing={listing} code={code} file={file} line={line} />}
      </div>
    </>
  );
}

function Source() {
  const { parameters } = useAddress();
  const whole = useSummary()?.event.weight ?? 0;
  const functions = useProfileAnswer<FlatAnswer>("functions", { limit: MENU_FUNCTIONS });
  const menu = functions.data?.rows.slice(0, MENU_FUNCTIONS).filter((row) => sourceLink(row)) ?? [];
  const first = menu.find((row) => !row.name.startsWith("[")) ?? menu[0];
  const [name, image] = parameters.function ? [parameters.function, parameters.image] :
    [first?.function, first?.image];
  const answer = useProfileAnswer<Listing>(name ? "source" : null, {
    function: name ?? "", image: image ?? "", holder: parameters.holder, all: parameters.all,
  });
  const listing = answer.data;
  const chosen = menu.findIndex((row) => row.function === name && row.image === listing?.image);

  function onChange(index: number) {
    const link = menu[index] && sourceLink(menu[index]);
    if (link) go(link);
  }

  if (!name) {
    return (
      <Answered answer={functions}>
        {() => <p class="notice">There is no function to show for this selection.</p>}
      </Answered>
    );
  }
  return (
    <>
      <div class="toolbar" aria-busy={functions.loading}>
        <select aria-label="Function" class="function-menu" value={chosen}
          onChange={(event) => { onChange(Number(event.currentTarget.value)); }}>
          {chosen < 0 && <option value={-1}>{name}</option>}
          {menu.map((row, index) => (
            <option key={index} value={index}>{row.name} ({formatShare(row.weight, whole)})</option>
          ))}
        </select>
        {listing && (
          <>
            <span class="muted">{listing.image}</span>
            <span>
              Total <b>{formatShare(listing.total_weight, whole)}</b>,
              self <b>{formatShare(listing.weight, whole)}</b>
            </span>
            <a href={callersLink(listing.function)}>Callers</a>
          </>
        )}
      </div>
      <Answered answer={answer} fills>{(data) => <Panes listing={data} />}</Answered>
    </>
  );
}

export const SOURCE: View = {
  name: "source",
  title: "Source",
  subject: "profile",
  about: "The stronger its colour, the more a line costs. Click one to see its instructions. A " +
    "sample often lands just after the instruction that was slow.",
  keys: [["↑ ↓", "move between the lines"], ["n p", "go to the next or previous by heat"],
    ["Tab", "go from the source to the machine code"]],
  Component: Source,
};
