// SPDX-License-Identifier: GPL-2.0-only
// Which rows of a tree are open. The URL has the chosen row, and with it the way there.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { pathTo } from "../model/flame";
import { hotChild, ROOT_ID, rowsOf } from "../model/tree";
import type { Row, TreeNode } from "../model/tree";
import { change, currentAddress, useAddress } from "./router";
import type { LiveTree } from "./tree";

const FIRST_CHILDREN = 30;
const MORE_CHILDREN = 200;
const MAX_CHILDREN = 100_000;

// Start-up code that only passes the cost on is opened at once, in a process that has most of it.
const MAX_LEAD_IN = 12;
const LEAD_IN_SHARE = 0.95;

export interface TreeRows {
  readonly rows: readonly Row[];
  readonly cursor: Row | undefined;
  readonly isBusy: boolean;
  readonly problem: string | undefined;
  readonly isOpen: (node: TreeNode) => boolean;
  readonly isHot: (node: TreeNode) => boolean;
  readonly choose: (row: Row) => void;
  readonly toggle: (row: Row) => void;
  readonly followHotPath: () => void;
  readonly nextMatch: () => void;
  readonly closeAll: () => void;
}

export function useTreeRows(live: LiveTree | undefined, isTopDown: boolean): TreeRows {
  const chosenId = useAddress().parameters.node;
  const listed = useRef(new Map([[ROOT_ID, FIRST_CHILDREN]])).current;
  const [hot, setHot] = useState<ReadonlySet<string>>(new Set());
  const [moreOf, setMoreOf] = useState<string>(); // the cursor is on this node's last row
  const [jobs, setJobs] = useState({ count: 0 });
  const [problem, setProblem] = useState<string>();
  const chosen = live?.tree.nodes.get(chosenId ?? "");

  function run(job: () => Promise<void>) {
    setJobs(({ count }) => ({ count: count + 1 }));
    job().then(() => { setProblem(undefined); },
      (error: unknown) => { setProblem((error as Error).message); })
      .finally(() => { setJobs(({ count }) => ({ count: count - 1 })); });
  }

  function keepOpen(node: TreeNode) {
    if (!listed.has(node.id)) listed.set(node.id, FIRST_CHILDREN);
  }

  async function list(node: TreeNode, count: number) {
    listed.set(node.id, count);
    if (node.children.length < Math.min(count, node.childCount))
      await live?.extend({ node: node.id, only_children: 1, limit: Math.min(count, MAX_CHILDREN) });
  }

  useLayoutEffect(() => {
    if (!live) return;
    run(async () => {
      if (chosenId && !live.tree.nodes.has(chosenId))
        await live.extend({ node: chosenId, limit: FIRST_CHILDREN });
      for (const node of pathTo(live.tree.nodes.get(chosenId ?? "") ?? live.tree.root).slice(0, -1))
        keepOpen(node);
    });
    // eslint-disable-next-line react-hooks/exhaustive-deps -- the rest only holds state
  }, [live, chosenId]);

  useLayoutEffect(() => {
    const root = live?.tree.root;
    let node = root?.children[0];
    if (!isTopDown && node && root?.childCount === 1) keepOpen(node);
    const all = root ? root.total - root.self : 0;
    const whole = node?.kind === "process" && 2 * node.total > all ? node.total : all;
    for (; isTopDown && node && node.depth <= MAX_LEAD_IN; node = node.children[0]) {
      if (node.total < LEAD_IN_SHARE * whole) break;
      keepOpen(node);
    }
    // eslint-disable-next-line react-hooks/exhaustive-deps -- likewise
  }, [live]);

  const rows = live ? rowsOf(live.tree.root, listed, new Set(chosen && pathTo(chosen))) : [];
  const cursor = rows.find((row) => row.more && row.node.id === moreOf) ??
    rows.find((row) => row.node === chosen) ?? rows[0];

  function choose(row: Row) {
    setMoreOf(row.more ? row.node.id : undefined);
    if (!row.more) change({ node: row.node.id }, "replace");
  }

  function toggle({ node, more }: Row) {
    const count = listed.get(node.id) ?? 0;
    run(async () => {
      if (count && !more) listed.delete(node.id);
      else await list(node, count + (more ? MORE_CHILDREN : FIRST_CHILDREN));
      if (more && node.children[count]) choose({ node: node.children[count], more: 0 });
    });
  }

  function followHotPath() {
    if (!live) return;
    const { view } = currentAddress();
    run(async () => {
      let end = chosen ?? live.tree.root;
      for (let node: TreeNode | undefined = end; node; node = hotChild(node, live.tree.order)) {
        end = node;
        if (node.childCount && !node.children.length) await live.extend({ node: node.id });
        keepOpen(node);
      }
      await list(end, listed.get(end.id) ?? FIRST_CHILDREN);
      setHot(new Set(pathTo(end).map((node) => node.id)));
      setMoreOf(undefined);
      if (currentAddress().view === view) change({ node: end.id });
    });
  }

  function nextMatch() {
    const matches = live?.tree.matches ?? [];
    const next = matches[(matches.indexOf(chosenId ?? "") + 1) % matches.length];
    setMoreOf(undefined);
    if (next) change({ node: next }, "replace");
  }

  function closeAll() {
    listed.clear();
    listed.set(ROOT_ID, FIRST_CHILDREN);
    setHot(new Set());
    change({ node: "" });
  }

  return {
    rows, cursor, isBusy: jobs.count > 0, problem, choose, toggle, followHotPath, nextMatch,
    closeAll, isOpen: (node) => listed.has(node.id), isHot: (node) => hot.has(node.id),
  };
}
