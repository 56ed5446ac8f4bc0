// SPDX-License-Identifier: GPL-2.0-only
// Answers come from the server, or in a page that --html wrote from the page itself.

import { withQuery } from "../model/address";
import type { Changes } from "../model/address";
import { askForToken, authorization } from "./login";

export interface Server {
  readonly version: string;
  readonly mode: "view" | "warehouse" | "page";
  /** Of the profile, or the two that are compared; not in a warehouse. */
  readonly names?: readonly string[];
  readonly may_write: boolean;
}

interface SavedAnswers {
  readonly server: Server;
  readonly answers: readonly { path: string; query: Changes; status: number; body: unknown }[];
  readonly left_out: number;
}

export class Refusal extends Error {
  constructor(readonly status: number, body: unknown) {
    const { error } = (body ?? {}) as { error?: string };
    super(error ?? `The server's answer cannot be read (status ${status}).`);
  }
}

const MAX_RETRIES = 5;
const NOT_SAVED = "This saved page does not hold that. To see it, open the recording with " +
  "`hprof view`.";

const savedText = document.getElementById("hprof-answers")?.textContent;
const saved = savedText ? JSON.parse(savedText) as SavedAnswers : undefined;
const savedByUrl = new Map(saved?.answers.map((one) =>
  [withQuery(`profile/${one.path}`, one.query), one]));

// A page holds as many rows as it has room for, and a function's image may go unsaid.
function looseUrl(path: string, query: Changes): string {
  return withQuery(path, { ...query, limit: "" });
}

const savedLoosely = new Map(saved?.answers.flatMap((one) => [
  [looseUrl(`profile/${one.path}`, one.query), one] as const,
  [looseUrl(`profile/${one.path}`, { ...one.query, image: "" }), one] as const,
]).reverse());

/** Known before anything is drawn. */
export let server: Server;

/** For lack of room in a saved page. */
export const answersLeftOut = saved?.left_out ?? 0;

function findSaved(path: string, query: Changes) {
  return savedByUrl.get(withQuery(path, query)) ?? savedLoosely.get(looseUrl(path, query));
}

export function isSaved(path: string, query: Changes): boolean {
  return !!findSaved(path, query);
}

async function ask(method: string, url: string): Promise<unknown> {
  for (let retries = 0; ;) {
    const response = await fetch(`api/v1/${url}`, { method, headers: authorization() })
      .catch(() => {
        throw new Error("The server does not answer. Start it again, and open its link.");
      });
    const body: unknown = await response.json().catch(() => undefined);
    if (response.ok && (body !== undefined || response.status === 204)) return body;
    const refusal = new Refusal(response.status, body);
    const pause = Number(response.headers.get("Retry-After"));
    if (response.status === 503 && pause && retries++ < MAX_RETRIES)
      await new Promise((resolve) => setTimeout(resolve, 1000 * pause));
    else if (response.status !== 401 || !await askForToken(refusal.message)) throw refusal;
  }
}

/** `path` is under api/v1/. */
export async function get<T>(path: string, query: Changes = {}): Promise<T> {
  if (!saved) return await ask("GET", withQuery(path, query)) as T;
  const { status, body } = findSaved(path, query) ?? { status: 404, body: { error: NOT_SAVED } };
  if (status !== 200) throw new Refusal(status, body);
  return body as T;
}

/** It asks the reader for a token if the server wants one. */
export async function send<T>(method: "POST" | "DELETE", path: string,
  query: Changes = {}): Promise<T> {
  return await ask(method, withQuery(path, query)) as T;
}

export async function connect(): Promise<void> {
  server = saved?.server ?? await get<Server>("server");
}
