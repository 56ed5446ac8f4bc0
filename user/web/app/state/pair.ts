// SPDX-License-Identifier: GPL-2.0-only
// The two sides that are compared.

import { formatAddress, withQuery } from "../model/address";
import type { Address, Changes } from "../model/address";
import { parseIds } from "../model/warehouse";
import { getRemembered, profilePath, useLoaded } from "./api";
import type { Answer } from "./api";
import { go, selectionOf, useAddress } from "./router";
import { Refusal, server } from "./server";

const EXPIRED = 410;

export function hasTwoSides({ parameters: { run } }: Address): boolean {
  return server.mode === "warehouse" ? Boolean(run?.includes("..")) : server.names?.length === 2;
}

/** The IDs of a warehouse's runs. */
export function sidesOf(run: string | undefined): [number[], number[]] {
  const [a, b] = (run ?? "").split("..");
  return [parseIds(a), parseIds(b)];
}

/** A route of the pair. If a recording has expired, the page gives way to that of the summaries. */
export function usePairAnswer<T>(route: string, query: Changes = {}): Answer<T> {
  const { parameters } = useAddress();
  const path = profilePath(parameters.run, route);
  const whole = { ...selectionOf(parameters), side: undefined, ...query };
  const asked = location.hash;
  return useLoaded(withQuery(path, whole), () =>
    getRemembered<T>(path, whole).catch((error: unknown) => {
      const [a, b] = sidesOf(parameters.run).map((ids) => ids.join());
      if (error instanceof Refusal && error.status === EXPIRED && location.hash === asked) {
        const { event, function: name } = parameters;
        go(formatAddress("compare", { a, b, event, function: name }), "replace");
      }
      throw error;
    }));
}
