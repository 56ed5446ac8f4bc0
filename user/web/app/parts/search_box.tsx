// SPDX-License-Identifier: GPL-2.0-only

import { useLayoutEffect, useState } from "preact/hooks";
import { formatShare, plural } from "../model/format";
import type { Tree } from "../model/tree";
import { change, useAddress } from "../state/router";

const PAUSE_MS = 150;

export function focusView(): void {
  document.querySelector<HTMLElement>("[data-main]")?.focus({ preventScroll: true });
}

/** It keeps the URL's `search`. One search is one step of the history. */
export function SearchBox() {
  const search = useAddress().parameters.search ?? "";
  const [typed, setTyped] = useState(search);
  useLayoutEffect(() => { setTyped(search); }, [search]);
  // Not a later effect, whose old timer could fire and undo the last key.
  useLayoutEffect(() => {
    if (typed === search) return undefined;
    const timer = setTimeout(() => {
      change({ search: typed }, search && typed ? "replace" : "push");
    }, PAUSE_MS);
    return () => { clearTimeout(timer); };
  }, [typed, search]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "Escape") setTyped("");
    if (event.key !== "Escape" && event.key !== "Enter") return;
    event.preventDefault();
    focusView();
  }

  return (
    <input type="search" class="search" value={typed} aria-label="Search" placeholder="Search ( / )"
      title="Part of a name. a|b finds either, and ^ and $ stand for the name's start and end."
      spellcheck={false} aria-busy={typed !== search} onKeyDown={onKeyDown}
      onInput={(event) => { setTyped(event.currentTarget.value); }} />
  );
}

/** Of a top-down tree. A stack with several matches counts once. */
export function SearchTotal({ tree: { root, matchCount, unsearched } }: { tree: Tree }) {
  const share = formatShare(root.matched, root.total);
  return (
    <span role="status">
      {matchCount ? <><b>{share}</b> is in or under {plural(matchCount, "match", "matches")}</> :
        "No match"}
      {unsearched > 0 && <span class="muted">
        {" "}(this saved page cannot search another {formatShare(unsearched, root.total)})
      </span>}
    </span>
  );
}
