// SPDX-License-Identifier: GPL-2.0-only
// The call tree of a pair. Only a change beyond noise has a colour.

import { useCallback, useMemo } from "preact/hooks";
import { diffNodes, formatCost, toneOf, verdictOf } from "../model/diff";
import type { DiffNode, DiffTree } from "../model/diff";
import { useProfileAnswer } from "../state/api";
import { canAsk } from "../state/profile";
import { change, go, linkTo, useAddress } from "../state/router";
import { server } from "../state/server";
import { Answered } from "./answered";
import { FlameGraph } from "./flame_graph";
import { Switch } from "./switch";

const FULL_COLOUR_CHANGE = 0.3;
const FAINTEST_PERCENT = 35;

function colour({ cost }: DiffNode): string {
  const tone = toneOf(cost);
  if (!tone) return "var(--fill-neutral)";
  const strength = Math.min(Math.abs(cost.own_change) / (cost.a * FULL_COLOUR_CHANGE), 1);
  const percent = Math.round(FAINTEST_PERCENT + (100 - FAINTEST_PERCENT) * strength);
  return `color-mix(in srgb, var(--fill-${tone}) ${percent}%, var(--fill-neutral))`;
}

function label({ name, cost }: DiffNode): string {
  const verdict = verdictOf(cost);
  return cost.flagged ? `${verdict.slice(0, 1)} ${name} (${verdict.slice(2)})` : name;
}

function classOf({ cost }: DiffNode): string | undefined {
  return cost.flagged ? `is-${toneOf(cost) ?? ""}` : undefined;
}

function sourceLink({ name, parent }: DiffNode): string | undefined {
  const query = [{ function: name, children: 1 }, { function: name }]
    .find((one) => canAsk("diff/source", one));
  return query && parent && !name.startsWith("[") ? linkTo("diff-source", query) : undefined;
}

function Graph({ tree }: { tree: DiffTree }) {
  const { zoom = "", widths } = useAddress().parameters;
  const nodes = useMemo(() => diffNodes(tree, widths === "a" ? "a" : "b"), [tree, widths]);
  const describe = useCallback(({ cost }: DiffNode) =>
    `${formatCost(cost.a, tree)} before, ${formatCost(cost.b, tree)} after: ${verdictOf(cost)}`,
  [tree]);
  const zoomed = nodes.get(zoom) ?? nodes.get("");
  if (!zoomed) return null;
  return (
    <FlameGraph zoomed={zoomed} colour={colour} describe={describe} label={label} classOf={classOf}
      onZoom={(node) => { change({ zoom: node.id }); }}
      onOpen={(node) => { go(sourceLink(node) ?? location.hash); }}
      details={(node) => (
        <>
          <span class="name">{node.name}</span>
          <span class={toneOf(node.cost)}>{describe(node)}</span>
          {node === zoomed && sourceLink(node) && <a href={sourceLink(node)}>Show its lines</a>}
        </>
      )} />
  );
}

export function DiffFlame() {
  const { zoom, widths } = useAddress().parameters;
  const answer = useProfileAnswer<DiffTree>("diff/tree",
    { side: undefined, zoom: server.mode === "page" ? undefined : zoom });
  const swatch = (fill: string) =>
    <span class="swatch" style={{ background: `var(--fill-${fill})` }} />;
  return (
    <section aria-label="Differential flame graph">
      <div class="toolbar">
        <h2>By call path</h2>
        <Switch label="Widths" value={widths === "a" ? "a" : "b"}
          options={[["a", "Before"], ["b", "After"]]}
          onChange={(side) => { change({ widths: side === "a" ? side : undefined }); }} />
        <span class="legend">
          <span>{swatch("worse")}▲ costs more</span>
          <span>{swatch("better")}▼ costs less</span>
          <span>{swatch("neutral")}within noise</span>
        </span>
      </div>
      <p class="muted">
        Each box is a function, as wide as its cost, with what it calls below it. Follow the colour
        down to find the cause, and click a box to zoom in.
      </p>
      <Answered answer={answer}>{(tree) => <Graph tree={tree} />}</Answered>
    </section>
  );
}
