// SPDX-License-Identifier: GPL-2.0-only
// A tree that is fetched in parts, as it is opened.

import { withQuery } from "../model/address";
import type { Changes } from "../model/address";
import { Tree } from "../model/tree";
import type { TreeAnswer } from "../model/tree";
import { getRemembered, profilePath, useLoaded } from "./api";
import type { Answer } from "./api";
import { selectionOf, useAddress } from "./router";
import { server } from "./server";

export interface LiveTree {
  readonly tree: Tree;
  readonly search: string;
  /** Adds the answer to a further query. A saved page has no more. */
  readonly extend: (query: Changes) => Promise<void>;
}

/** The URL's `loops`, `function` and `search` apply. `query` says which part comes first. */
export function useTree(route: "tree" | "callers", query: Changes = {}): Answer<LiveTree> {
  const { parameters } = useAddress();
  const { loops, function: root, search = "" } = parameters;
  const path = profilePath(parameters.run, route);
  const isSaved = server.mode === "page";
  const shared = { ...selectionOf(parameters), loops, function: root };
  const first = isSaved ? shared : { ...shared, search, ...query };

  return useLoaded(withQuery(path, { ...first, search }), async () => {
    const order = route === "callers" && !root ? "self" : "total";
    const tree = new Tree(await getRemembered<TreeAnswer>(path, first), order);
    if (isSaved && search && route === "tree") tree.search(search);
    if (isSaved && search && route === "callers") tree.keepTop(search);
    const extend = async (more: Changes) => {
      if (!isSaved) tree.merge(await getRemembered(path, { ...shared, search, ...more }));
    };
    return { tree, search, extend };
  });
}
