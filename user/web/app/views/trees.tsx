// SPDX-License-Identifier: GPL-2.0-only
// The top-down and the bottom-up table.

import { formatShare, plural } from "../model/format";
import { sumOf } from "../model/tree";
import { Answered } from "../parts/answered";
import { SearchBox, SearchTotal } from "../parts/search_box";
import { StacksMissing, TreeOptions } from "../parts/tree_options";
import { TREE_KEYS, TreeTable } from "../parts/tree_table";
import { useKeys } from "../state/keys";
import { useTree } from "../state/tree";
import { useTreeRows } from "../state/tree_rows";
import type { View } from "./view";

const FIRST_NODES = 1000;

function Calls({ route }: { route: "tree" | "callers" }) {
  const answer = useTree(route, { limit: FIRST_NODES });
  const rows = useTreeRows(answer.data, route === "tree");
  const { tree, search } = answer.data ?? {};

  useKeys({ h: rows.followHotPath, n: rows.nextMatch });
  return (
    <>
      <div class="toolbar">
        <SearchBox />
        <button onClick={rows.followHotPath}
          title="From the chosen row, keep opening the row that has most of its cost (h)">
          Hot path
        </button>
        <button onClick={rows.closeAll}>Close all</button>
        <TreeOptions route={route} />
        {tree && search && route === "tree" && <SearchTotal tree={tree} />}
        {!!tree?.matchCount && <button title="Key: n" onClick={rows.nextMatch}>Next match</button>}
        {tree && search && route === "callers" && (
          <span role="status">
            {plural(tree.root.childCount, "function")}
            {tree.root.children.length === tree.root.childCount && tree.order === "self" &&
              `, with ${formatShare(sumOf(tree.root.children, "self"), tree.root.total)} of self`}
          </span>
        )}
      </div>
      <StacksMissing />
      <Answered answer={answer} fills>{(live) => <TreeTable live={live} rows={rows} />}</Answered>
      {tree?.answer.left_out_light && <p class="muted">The very lightest callers are left out.</p>}
      {tree?.answer.left_out_deep && <p class="muted">Chains of callers end after 128.</p>}
    </>
  );
}

export const TOP_DOWN: View = {
  name: "top-down",
  title: "Top-down",
  subject: "profile",
  about: "From the start of the program down: open a row to see what it calls. Total includes " +
    "those calls, and Self does not. “Hot path” opens the costliest chain of calls.",
  keys: [...TREE_KEYS, ["n", "go to the next match"]],
  shares: ["search", "loops", "node", "function"],
  Component: () => <Calls route="tree" />,
};

export const BOTTOM_UP: View = {
  name: "bottom-up",
  title: "Bottom-up",
  subject: "profile",
  about: "The functions that do the work: open a row to see who calls it, and how much of its " +
    "cost each caller is responsible for.",
  keys: TREE_KEYS,
  shares: ["search", "loops"],
  Component: () => <Calls route="callers" />,
};
