// SPDX-License-Identifier: GPL-2.0-only
// The server's answers, as a view waits for them.

import { useEffect, useState } from "preact/hooks";
import { withQuery } from "../model/address";
import type { Changes } from "../model/address";
import { selectionOf, useAddress } from "./router";
import { get, server } from "./server";

const MAX_REMEMBERED = 64;

// A profile never changes, so Back needs no server. A warehouse's lists do change.
const remembered = new Map<string, Promise<unknown>>();

export function getRemembered<T>(path: string, query: Changes): Promise<T> {
  const key = withQuery(path, query);
  const answer = remembered.get(key) ?? get(path, query);
  remembered.delete(key);
  remembered.set(key, answer);
  answer.catch(() => remembered.delete(key));
  for (const oldest of remembered.keys()) {
    if (remembered.size <= MAX_REMEMBERED) break;
    remembered.delete(oldest);
  }
  return answer as Promise<T>;
}

export interface Answer<T> {
  /** While `loading`, the answer to the question before, so that a view does not flicker. */
  readonly data: T | undefined;
  readonly error: string | undefined;
  readonly loading: boolean;
  readonly reload: () => void;
}

/** Runs `load` whenever `key` changes, unless that is null. */
export function useLoaded<T>(key: string | null, load: () => Promise<T>): Answer<T> {
  const [round, setRound] = useState(0);
  const [state, setState] = useState<{ wanted?: string; data?: T; error?: string }>({});
  const wanted = `${round} ${key ?? ""}`;
  useEffect(() => {
    let isCurrent = true;
    if (key !== null) {
      load().then(
        (data) => { if (isCurrent) setState({ wanted, data }); },
        (error: unknown) => {
          if (isCurrent) setState({ wanted, error: (error as Error).message });
        },
      );
    }
    return () => { isCurrent = false; };
    // eslint-disable-next-line react-hooks/exhaustive-deps -- the key stands for all `load` reads
  }, [wanted]);
  const loading = key !== null && state.wanted !== wanted;
  return {
    data: key === null ? undefined : state.data,
    error: loading || key === null ? undefined : state.error,
    loading,
    reload: () => { setRound(round + 1); },
  };
}

/** Any route, by its path under api/v1/. A null path asks nothing. */
export function useAnswer<T>(path: string | null, query: Changes = {}): Answer<T> {
  return useLoaded(path && withQuery(path, query), () => get<T>(path ?? "", query));
}

/** `run` is as 12, or for a comparison as 11..12. */
export function profilePath(run: string | undefined, route: string): string {
  if (server.mode !== "warehouse") return `profile/${route}`;
  return `runs/${run && /^\d[\d,.]*$/.test(run) ? run : "0"}/${route}`;
}

/** A route of the profile on show, with the shared selection, which `query` may overrule. */
export function useProfileAnswer<T>(route: string | null, query: Changes = {}): Answer<T> {
  const { parameters } = useAddress();
  const path = profilePath(parameters.run, route ?? "");
  const whole = { ...selectionOf(parameters), ...query };
  return useLoaded(route && withQuery(path, whole), () => getRemembered<T>(path, whole));
}
