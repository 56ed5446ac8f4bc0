// SPDX-License-Identifier: GPL-2.0-only

import { formatCount } from "../model/format";
import { matcher } from "../model/search";
import { clamp } from "../model/ticks";
import { functionOf } from "../model/tree";
import type { Row, TreeNode } from "../model/tree";
import { hasModifier } from "../state/keys";
import { callersLink, nodeSourceLink, useSummary } from "../state/profile";
import { go } from "../state/router";
import { server } from "../state/server";
import type { LiveTree } from "../state/tree";
import type { TreeRows } from "../state/tree_rows";
import { Problem } from "./answered";
import { movedBy } from "./cursor";
import { Cost, RowLink, SELF_MEANS, Tag, TOTAL_MEANS } from "./figures";
import { LongBody } from "./long_body";

const INDENT = "min(12px, 0.95vw)";
const MAX_CURSOR_INDENTS = 22;
const MAX_INDENTS = 36;

export const TREE_KEYS = [
  ["↑ ↓", "move between the rows"],
  ["→ ← Enter", "open or close a row"],
  ["h", "follow the hot path from the chosen row"],
  ["s", "show the row's source"],
  ["c", "show all its callers"],
] as const;

const idOf = ({ node, more }: Row) => `row-${node.id}${more ? "-more" : ""}`;

function Name({ node, isMatch }: { node: TreeNode; isMatch: boolean }) {
  return (
    <>
      {isMatch ? <mark>{node.name}</mark> : node.name}
      {(node.kind === "inlined" || node.kind === "process") && <Tag text={node.kind} />}
      {node.guessed && <Tag text="caller guessed" />}
    </>
  );
}

interface Props {
  live: LiveTree;
  rows: TreeRows;
}

export function TreeTable({ live: { tree, search }, rows: state }: Props) {
  const { rows, cursor, isOpen, choose, toggle } = state;
  const event = useSummary()?.event;
  const isMatch = matcher(search);
  const whole = tree.root.total;
  const index = cursor ? rows.indexOf(cursor) : 0;
  const columns = tree.order === "self" ? ["self", "total"] as const : ["total", "self"] as const;

  // Deep rows would be pushed out of sight, so the outer levels give up their indentation.
  const flattened =
    Math.max(10 * Math.ceil(((cursor?.node.depth ?? 0) - MAX_CURSOR_INDENTS) / 10), 0);

  function onKeyDown(keyEvent: KeyboardEvent) {
    if (!cursor || hasModifier(keyEvent)) return;
    const { key } = keyEvent;
    const { node, more } = cursor;
    const isClosed = !!more || !isOpen(node);
    const next = rows[movedBy(key, index, rows.length) ?? -1];
    const link = key === "s" ? nodeSourceLink(node) :
      key === "c" && callersLink(functionOf(node)?.name ?? null);
    const above = more ? node : node.parent;

    if (next) choose(next);
    else if (link) go(link);
    else if (key === "Enter" || key === " ") toggle(cursor);
    else if (key === "ArrowRight" && isClosed) toggle(cursor);
    else if (key === "ArrowRight") choose(rows[index + (node.childCount ? 1 : 0)] ?? cursor);
    else if (key === "ArrowLeft" && !isClosed && node.childCount) toggle(cursor);
    else if (key === "ArrowLeft" && above?.parent) choose({ node: above, more: 0 });
    else return;
    keyEvent.preventDefault();
  }

  function onClick(row: Row, clickEvent: MouseEvent) {
    if ((clickEvent.target as Element).closest("a") || getSelection()?.toString()) return;
    choose(row);
    toggle(row);
  }

  function draw(row: Row, at: number) {
    const { node, more } = row;
    const level = node.depth + (more ? 1 : 0);
    const indents = clamp(level - 1 - flattened, 0, MAX_INDENTS);
    const indent = { paddingLeft: `calc(4px + ${INDENT} * ${indents})` };
    const source = nodeSourceLink(node);
    const isUnsaved = server.mode === "page" && node.childCount - node.children.length >= more;
    return (
      <tr key={idOf(row)} id={idOf(row)} aria-level={level} aria-selected={row === cursor}
        aria-rowindex={at + 2} aria-expanded={node.childCount && !more ? isOpen(node) : undefined}
        class={!more && state.isHot(node) ? "hot" : undefined}
        onClick={(clickEvent) => { onClick(row, clickEvent); }}>
        {columns.map((column) => (
          <Cost key={column} weight={more ? 0 : node[column]} whole={whole} event={event} />
        ))}
        <td class="name" style={indent} title={more ? undefined : node.name}>
          <span class="twisty" aria-hidden="true" />
          {more ? <span class="muted">
            {formatCount(more)} more{isUnsaved ? ", which this saved page does not hold" : "…"}
          </span> : <Name node={node} isMatch={isMatch(node.name)} />}
        </td>
        <td class="image muted">{!more && node.image}</td>
        <td class="links">{!more && source && <RowLink href={source}>Source</RowLink>}</td>
      </tr>
    );
  }

  if (!rows.length) {
    const hasSamples = whole > 0 && search;
    return (
      <p class="notice">
        {hasSamples ? "No function with a cost of its own matches." : "There are no samples."}
      </p>
    );
  }
  return (
    <>
      {state.problem && <Problem text={state.problem} />}
      <table class="sheet" role="treegrid" aria-label="Calls" tabIndex={0} data-main
        aria-activedescendant={cursor && idOf(cursor)} aria-rowcount={rows.length + 1}
        aria-busy={state.isBusy} onKeyDown={onKeyDown}>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column} colSpan={2} class="cost"
                title={column === "self" ? SELF_MEANS : TOTAL_MEANS}>
                {column === "self" ? "Self" : "Total"}
              </th>
            ))}
            <th>Function</th>
            <th class="image">Program or library</th>
            <th class="links" aria-label="Links" />
          </tr>
        </thead>
        <LongBody rows={rows} cursor={index} draw={draw} />
      </table>
    </>
  );
}
