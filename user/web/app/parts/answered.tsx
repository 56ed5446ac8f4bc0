// SPDX-License-Identifier: GPL-2.0-only
// What stands in for a view while its answer is awaited, or if there is none.

import type { ComponentChildren } from "preact";
import type { Answer } from "../state/api";

/** A line must not end inside an option such as --off-cpu. */
function withWholeOptions(text: string): ComponentChildren {
  return text.split(/(?<=^|\s)(--?[a-zA-Z][\w=-]{0,30})/).map((part, index) =>
    (index % 2 ? <span class="option">{part}</span> : part));
}

/** hprof's messages put commands between backticks. */
export function Prose({ text }: { text: string }) {
  const parts = text.split("`");
  return <>{parts.map((part, at) => (at % 2 ? <code>{part}</code> : withWholeOptions(part)))}</>;
}

export function Problem({ text }: { text: string }) {
  return <p class="notice problem" role="alert"><Prose text={text} /></p>;
}

interface Props<T> {
  answer: Answer<T>;
  /** It takes the rest of the window and scrolls, so that the toolbar above it stays. */
  fills?: boolean;
  children: (data: T) => ComponentChildren;
}

/** Tests wait until nothing is aria-busy. */
export function Answered<T>({ answer: { data, error, loading }, fills, children }: Props<T>) {
  return (
    <div class={fills ? "answered fills" : "answered"} aria-busy={loading}>
      {error !== undefined && <Problem text={error} />}
      {data !== undefined ? children(data) : loading && <p class="loading">Loading…</p>}
    </div>
  );
}
