// SPDX-License-Identifier: GPL-2.0-only
// What the views of a profile share.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Changes } from "../model/address";
import type { Summary } from "../model/summary";
import { functionOf } from "../model/tree";
import type { TreeNode } from "../model/tree";
import { currentAddress, linkTo, selectionOf } from "./router";
import { isSaved, server } from "./server";

/** Undefined until it has come, as no view waits for it. */
export const SummaryContext = createContext<Summary | undefined>(undefined);

export function useSummary(): Summary | undefined {
  return useContext(SummaryContext);
}

/** Whether a route can answer, for the selection on show. A saved page holds only some answers. */
export function canAsk(route: string, query: Changes): boolean {
  return server.mode !== "page" ||
    isSaved(`profile/${route}`, { ...selectionOf(currentAddress().parameters), ...query });
}

export interface Place {
  readonly function: string | null;
  readonly image: string | null;
  readonly file?: string | null;
  readonly line?: number | null;
}

/** Undefined if there is nothing to show. */
export function sourceLink(place: Place, changes: Changes = {}): string | undefined {
  const query = { function: place.function ?? "", image: place.image ?? "", ...changes };
  if (!place.function || !canAsk("source", query)) return undefined;
  return linkTo("source", { ...query, file: place.file ?? "", line: place.line ?? "" });
}

export function nodeSourceLink(node: TreeNode): string | undefined {
  const own = functionOf(node);
  const [, file, line] = (node.kind === "loop" && /^loop at (.*):(\d+)$/.exec(node.name)) || [];
  if (!own) return undefined;
  return sourceLink({ function: own.name, image: own.image, file, line: Number(line) || null });
}

export function callersLink(name: string | null): string | undefined {
  if (!name) return undefined;
  return linkTo("bottom-up", server.mode === "page" ? { search: `^${name}$` } : { function: name });
}
