// SPDX-License-Identifier: GPL-2.0-only

import { useCallback, useMemo } from "preact/hooks";
import { formatShare, plural } from "../model/format";
import { matcher } from "../model/search";
import { formatAmount } from "../model/summary";
import type { Summary } from "../model/summary";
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
const COLOURED_IMAGES = 3;
const LEADS_TO_MATCH = "color-mix(in srgb, var(--fill-2) 60%, var(--background))";

/** The busiest of the whole profile, so that colours stay as the selection changes. */
function colouredImages(summary: Summary | undefined): string[] {
  return summary?.images.filter(({ kernel }) => !kernel).slice(0, COLOURED_IMAGES)
    .map(({ image }) => image) ?? [];
}

function fillOf({ image, kernel }: TreeNode, images: readonly string[]): string {
  const rank = images.indexOf(image ?? "") + 1;
  return `var(--fill-${kernel ? "kernel" : rank || "neutral"})`;
}

function Legend({ isSearch }: { isSearch: boolean }) {
  const summary = useSummary();
  const fills = isSearch ?
    [["var(--fill-match)", "Matches"], [LEADS_TO_MATCH, "Leads to a match"]] :
    colouredImages(summary).map((image, index) => [`var(--fill-${index + 1})`, image]);
  if (!isSearch && summary?.images.some(({ kernel }) => kernel))
    fills.push(["var(--fill-kernel)", "Kernel"]);
  return (
    <span class="legend">
      {[...fills, ["var(--fill-neutral)", "Other"]].map(([background, text]) => (
        <span key={background}><span class="swatch" style={{ background }} />{text}</span>
      ))}
      <i>Inlined</i>
    </span>
  );
}

function Graph({ live: { tree: sent, search } }: { live: LiveTree }) {
  const { node: zoomedId, function: merged } = useAddress().parameters;
  const summary = useSummary();
  const event = summary?.event;
  const images = useMemo(() => colouredImages(summary), [summary]);
  const isMatch = useMemo(() => {
    const test = matcher(search);
    return (node: TreeNode) => !!node.parent && node.kind !== "more" && test(node.name);
  }, [search]);
  const tree = useMemo(() => {
    sent.showUnsent(isMatch);
    return sent;
  }, [sent, isMatch]);
  const whole = tree.root.total;
  const top = (merged && tree.root.childCount === 1 ? tree.root.children[0] : null) ?? tree.root;

  const colour = useCallback((node: TreeNode) => {
    if (!search) return fillOf(node, images);
    if (isMatch(node)) return "var(--fill-match)";
    return node.matched ? LEADS_TO_MATCH : "var(--fill-neutral)";
  }, [search, isMatch, images]);
  const classOf = useCallback((node: TreeNode) =>
    `is-${node.kind} ${isMatch(node) ? "is-match" : ""}`, [isMatch]);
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
    <FlameGraph zoomed={tree.nodes.get(zoomedId ?? "") ?? top} onZoom={onZoom} colour={colour}
      describe={describe} details={details} classOf={classOf} onOpen={onOpen} />
  );
}

function Flame() {
  const { node } = useAddress().parameters;
  const answer = useTree("tree", { node, limit: BOXES });
  const { tree, search } = answer.data ?? {};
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
        <Legend isSearch={!!search} />
      </div>
      <StacksMissing />
      <Answered answer={answer} fills>{(live) => <Graph live={live} />}</Answered>
    </>
  );
}

export const FLAME: View = {
  name: "flame",
  title: "Flame graph",
  subject: "profile",
  about: "Each box is a function, and below it are those that it calls. The wider a box, the " +
    "more it costs; left to right is not time. Click one to zoom in.",
  keys: FLAME_KEYS,
  shares: ["search", "loops", "node", "function"],
  Component: Flame,
};
