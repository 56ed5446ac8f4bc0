// SPDX-License-Identifier: GPL-2.0-only

import { useCallback, useMemo } from "preact/hooks";
import { formatShare, plural } from "../model/format";
import { matcher } from "../model/search";
import { formatAmount } from "../model/summary";
import { functionOf } from "../model/tree";
import type { TreeNode } from "../model/tree";
import { Answered } from "../parts/answered";
import { Tag } from "../parts/figures";
import { FLAME_KEYS, FlameGraph } from "../parts/flame_graph";
import { SearchBox, SearchTotal } from "../parts/search_box";
import { StacksMissing, TreeOptions } from "../parts/tree_options";
import { callersLink, nodeSourceLink, useSummary } from "../state/profile";
import { change, go, useAddress } from "../state/router";
import { useTree } from "../state/tree";
import type { LiveTree } from "../state/tree";
import type { View } from "./view";

const BOXES = 3000;

const FILLS = [["own", "Program"], ["library", "Libraries"], ["kernel", "Kernel"]] as const;

/** Shades only set neighbours apart, and stay the same for a name. */
function fillOf({ image, kernel, name }: TreeNode): string {
  if (!image) return "var(--fill-neutral)";
  const fill = kernel ? "kernel" : /\.so(\.|$)|^\[vdso/.test(image) ? "library" : "own";
  let hash = 0;
  for (let at = 0; at < name.length; at++) hash = (hash * 31 + name.charCodeAt(at)) % 9973;
  return `color-mix(in srgb, var(--fill-${fill}) ${100 - 7 * (hash % 5)}%, var(--background))`;
}

function Graph({ live: { tree: sent, search } }: { live: LiveTree }) {
  const { node: zoomedId } = useAddress().parameters;
  const event = useSummary()?.event;
  const isMatch = useMemo(() => {
    const test = matcher(search);
    return (node: TreeNode) => !!node.parent && node.kind !== "more" && test(node.name);
  }, [search]);
  const tree = useMemo(() => {
    sent.showUnsent(isMatch);
    return sent;
  }, [sent, isMatch]);
  const whole = tree.root.total;

  const colour = useCallback((node: TreeNode) => {
    if (!search) return fillOf(node);
    if (isMatch(node)) return "var(--fill-match)";
    return node.matched ? "var(--fill-library)" : "var(--fill-neutral)";
  }, [search, isMatch]);
  const classOf = useCallback((node: TreeNode) => `${node.kind} ${isMatch(node) ? "match" : ""}`,
    [isMatch]);
  const describe = useCallback((node: TreeNode) => {
    const total = `${formatShare(node.total, whole)} (${formatAmount(node.total, event)})`;
    if (node.kind === "more") return `${total} in smaller calls; zoom in to see them`;
    const samples = event?.summed ? "" : `, ${plural(node.samples, "sample")}`;
    return `Total ${total}, self ${formatShare(node.self, whole)}${samples}`;
  }, [whole, event]);

  function details(node: TreeNode) {
    const source = nodeSourceLink(node);
    const callers = callersLink(functionOf(node)?.name ?? null);
    return (
      <>
        <span class="name">{node.name}</span>
        {node.kind === "inlined" && <Tag text="inlined" />}
        {node.guessed && <Tag text="caller guessed" />}
        <span class="muted">{node.image}</span>
        <span>{describe(node)}</span>
        {source && <a href={source}>Source</a>}
        {callers && <a href={callers}>Callers</a>}
      </>
    );
  }

  function onZoom(node: TreeNode) {
    const target = node.kind === "more" ? node.parent : node;
    change({ node: target?.parent ? target.id : "" });
  }

  function onOpen(node: TreeNode) {
    const link = nodeSourceLink(node);
    if (link) go(link);
  }

  if (!whole) return <p class="notice">The selection has no samples.</p>;
  return (
    <FlameGraph zoomed={tree.nodes.get(zoomedId ?? "") ?? tree.root} onZoom={onZoom} colour={colour}
      describe={describe} details={details} classOf={classOf} onOpen={onOpen} />
  );
}

function Flame() {
  const { node } = useAddress().parameters;
  const answer = useTree("tree", { node, limit: BOXES });
  const { tree, search } = answer.data ?? {};
  const fills = search ? [["match", "Matches"], ["library", "Leads to a match"]] : FILLS;
  return (
    <>
      <div class="toolbar">
        <SearchBox />
        <button disabled={!node} onClick={() => { change({ node: "" }); }}>Reset zoom</button>
        <TreeOptions route="tree" />
        {tree && search && <SearchTotal tree={tree} />}
        {tree && node && !answer.loading && !tree.nodes.has(node) && (
          <span class="muted">The box that was zoomed in on has no samples here.</span>
        )}
        <span class="legend">
          {fills.map(([fill, text]) => (
            <span key={fill}>
              <span class="swatch" style={{ background: `var(--fill-${fill})` }} />{text}
            </span>
          ))}
          <i>Inlined</i>
        </span>
      </div>
      <StacksMissing />
      <Answered answer={answer}>{(live) => <Graph live={live} />}</Answered>
    </>
  );
}

export const FLAME: View = {
  name: "flame",
  title: "Flame graph",
  subject: "profile",
  about: "Each box is a function, and below it are those that it calls. The wider a box, the more " +
    "it costs; left to right is not time. Click one to zoom in.",
  keys: FLAME_KEYS,
  shares: ["search", "loops", "node", "function"],
  Component: Flame,
};
