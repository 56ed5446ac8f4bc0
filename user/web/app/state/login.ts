// SPDX-License-Identifier: GPL-2.0-only
// The server's token comes in a link, as #token=T/flame, or from the reader when it is asked for.

import { store, stored } from "./storage";

export interface TokenQuestion {
  readonly reason: string;
  /** False if the reader gives up. */
  readonly answered: Promise<boolean>;
  readonly answer: (token: string | undefined) => void;
}

let question: TokenQuestion | undefined;
let listener: ((question: TokenQuestion | undefined) => void) | undefined;

/** Takes it out of the URL, so that links which are passed on do not hold it. */
export function takeTokenFromUrl(): void {
  const match = /^#token=([^/]*)(\/.*)?$/s.exec(location.hash);
  if (!match) return;
  store("token", new URLSearchParams(`t=${match[1]?.replaceAll("+", "%2B") ?? ""}`).get("t") ?? "");
  history.replaceState(null, "", `#${match[2] ?? "/"}`);
}

export function authorization(): Record<string, string> {
  const token = stored("token");
  return token && /^[!-~]+$/.test(token) ? { Authorization: `Bearer ${token}` } : {};
}

export function watchTokenQuestion(watcher: typeof listener): void {
  listener = watcher;
  listener?.(question);
}

/** Requests that are refused together wait for one answer. */
export function askForToken(reason: string): Promise<boolean> {
  if (!question) {
    let settle: (isGiven: boolean) => void;
    const answered = new Promise<boolean>((resolve) => { settle = resolve; });
    const answer = (token: string | undefined) => {
      if (token !== undefined) store("token", token.trim());
      question = undefined;
      listener?.(question);
      settle(token !== undefined);
    };
    question = { reason, answered, answer };
    listener?.(question);
  }
  return question.answered;
}
