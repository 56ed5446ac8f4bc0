// SPDX-License-Identifier: GPL-2.0-only
// A flag in words, with the ways on from it.

import { useState } from "preact/hooks";
import type { Changes } from "../model/address";
import { formatPercent, formatStored } from "../model/format";
import { authorName, flagDiffLink, flagTrendLink, formatDay, onHardware, runLink, seriesName,
  shortCommit } from "../model/warehouse";
import type { Flag, FlagRun } from "../model/warehouse";
import { send } from "../state/server";
import { store, stored } from "../state/storage";
import { Problem } from "./answered";
import { Dialog } from "./dialog";

const STATES: Readonly<Record<Flag["state"], string>> = {
  open: "",
  acknowledged: "acknowledged",
  unconfirmed: "too recent to be sure",
  went_away: "went away",
  moved: "only moved",
};

export function flagMark({ direction }: Flag): string {
  return direction === "regression" ? "▲" : "▼";
}

export function flagTone({ direction, state }: Flag): string {
  if (state !== "open") return "muted";
  return direction === "regression" ? "worse" : "better";
}

function Commit({ run }: { run: FlagRun }) {
  return <a href={runLink(run.run)} class="code">{shortCommit(run.commit) || `run ${run.run}`}</a>;
}

function When({ flag: { first_after, last_before, range } }: { flag: Flag }) {
  const isSharp = range.from.run === last_before.run && range.to.run === first_after.run;
  return (
    <>
      {isSharp ? "First seen in " : "Most likely first in "}<Commit run={first_after} />
      {first_after.author && ` by ${authorName(first_after.author)}`}
      {first_after.time && ` on ${formatDay(first_after.time)}`}. The cause came
      after <Commit run={range.from} />
      {!isSharp && <>, and no later than <Commit run={range.to} /></>}.
    </>
  );
}

interface Props {
  flag: Flag;
  /** What the flags were asked for with, as they are found anew for each request. */
  query: Changes;
  onChange: () => void;
  /** Away from its trend, it says whose it is and leads there. */
  standsAlone?: boolean;
  isCurrent?: boolean;
}

export function FlagCard({ flag, query, onChange, standsAlone, isCurrent }: Props) {
  const [isAsking, setAsking] = useState(false);
  const [isSending, setSending] = useState(false);
  const [problem, setProblem] = useState<string>();
  const { acknowledgement: seen, unit } = flag;

  function submit(method: "POST" | "DELETE", words: Changes = {}) {
    setAsking(false);
    setSending(true);
    setProblem(undefined);
    send(method, `flags/${encodeURIComponent(flag.id)}/acknowledgement`, { ...query, ...words })
      .then(onChange, (error: unknown) => { setProblem((error as Error).message); })
      .finally(() => { setSending(false); });
  }

  function onSubmit(event: SubmitEvent) {
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const [by, note] = [form.get("by") as string, form.get("note") as string];
    event.preventDefault();
    store("name", by);
    submit("POST", { by, note });
  }

  return (
    <article class={`card flag is-${flagTone(flag)}`} aria-current={isCurrent || undefined}
      aria-busy={isSending}>
      <div>
        <h3>
          <span class={flagTone(flag)}>{flagMark(flag)}</span> {flag.summary}
          {STATES[flag.state] && <span class="tag">{STATES[flag.state]}</span>}
        </h3>
        {standsAlone && <p>
          {seriesName(flag)} <span class="muted">{onHardware(flag)}</span>
        </p>}
        <p class="muted">
          From {formatStored(flag.before, unit)} to {formatStored(flag.after, unit)} a run
          {flag.name !== null && flag.percent_of_total !== null &&
            `, a change of ${formatPercent(Math.abs(flag.percent_of_total))} of the whole`}.{" "}
          <When flag={flag} />
        </p>
        {seen && <p>
          Acknowledged{seen.by && ` by ${seen.by}`} on {formatDay(seen.time)}
          {seen.note ? `: ${seen.note}` : "."}
        </p>}
        {problem !== undefined && <Problem text={problem} />}
      </div>
      <div class="actions">
        {standsAlone && <a href={flagTrendLink(flag)}>Show the trend</a>}
        <a href={flagDiffLink(flag)}>See what changed</a>
        {seen ? <button onClick={() => { submit("DELETE"); }}>Reopen</button> :
          flag.direction === "regression" &&
            <button onClick={() => { setAsking(true); }}>Acknowledge</button>}
      </div>
      {isAsking && <Dialog title="Acknowledge" onClose={() => { setAsking(false); }}>
        <form class="acknowledge" onSubmit={onSubmit}>
          <p>{flag.summary}. Once acknowledged, this no longer counts as open or fails a CI job.</p>
          <label>Why is it all right, or who is on it? <input name="note" autoFocus /></label>
          <label>Your name <input name="by" defaultValue={stored("name") ?? ""} /></label>
          <button type="submit">Acknowledge it</button>
        </form>
      </Dialog>}
    </article>
  );
}
