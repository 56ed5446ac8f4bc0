// SPDX-License-Identifier: GPL-2.0-only
// The choices that the flame graph and the trees share.

import { canAsk, useSummary } from "../state/profile";
import { change, useAddress } from "../state/router";
import { Prose } from "./answered";
import { Chip } from "./selection_bar";

export function TreeOptions({ route }: { route: "tree" | "callers" }) {
  const { loops, function: root } = useAddress().parameters;
  return (
    <>
      {canAsk(route, { loops: 1 }) && (
        <label title="Show each loop as a level inside its function">
          <input type="checkbox" checked={!!loops}
            onChange={() => { change({ loops: loops ? "" : 1, node: "" }); }} /> Loops
        </label>
      )}
      {root && <Chip text={`${route === "tree" ? "All calls of" : "Callers of"} ${root}`}
        onRemove={() => { change({ function: "", node: "" }); }} />}
    </>
  );
}

export function StacksMissing() {
  if (useSummary()?.has_stacks ?? true) return null;
  return (
    <p class="notice">
      <Prose text="This profile does not say who called whom. For that, use `hprof record -g`." />
    </p>
  );
}
