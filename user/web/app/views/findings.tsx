// SPDX-License-Identifier: GPL-2.0-only
// The opening page: what hprof explain says.

import { baseName, formatDuration, formatPercent, formatShare, percentOf } from "../model/format";
import type { FlatAnswer } from "../model/functions";
import type { Summary } from "../model/summary";
import { Answered, Prose } from "../parts/answered";
import { Tag } from "../parts/figures";
import { useProfileAnswer } from "../state/api";
import { sourceLink, useSummary } from "../state/profile";
import type { Place } from "../state/profile";
import { linkTo } from "../state/router";
import { server } from "../state/server";
import type { View } from "./view";

interface Finding {
  readonly kind: "hot_spot" | "waste" | "doubt";
  readonly title: string;
  readonly evidence: string;
  readonly advice: string;
  readonly command: string | null;
  readonly event: string;
  readonly places: readonly (Place & { readonly text: string | null; readonly percent: number })[];
}

const TAGS = { hot_spot: "", waste: "May be avoidable", doubt: "Take care" };
const DATE_STYLE = { dateStyle: "medium", timeStyle: "short" } as const;
const HOTTEST_SHOWN = 10;

function FindingCard({ finding }: { finding: Finding }) {
  const summary = useSummary();
  const isOther = summary && finding.event !== summary.event.name;
  const event = finding.event === summary?.default_event ? "" : finding.event;
  return (
    <article class={`card finding ${finding.kind}`}>
      <h2>
        {finding.title}
        {TAGS[finding.kind] && <Tag text={TAGS[finding.kind]} />}
        {isOther && <Tag text={`by ${finding.event}`} />}
      </h2>
      <p><Prose text={finding.evidence} /></p>
      {finding.places.map((place, index) => (
        <a key={index} class="place" href={sourceLink(place, isOther ? { event } : {})}>
          <b class="number">{formatPercent(place.percent)}</b>
          <span class="where">
            {place.file ? `${baseName(place.file)}:${place.line ?? ""}` : place.function}
          </span>
          {place.text ? <code>{place.text}</code> :
            <span class="muted">in {place.file ? place.function : place.image}</span>}
        </a>
      ))}
      <p>{finding.kind !== "doubt" && <b>Try: </b>}<Prose text={finding.advice} /></p>
      {finding.command && server.mode !== "warehouse" && (
        <p class="muted">In a terminal: <code class="command">{finding.command}</code></p>
      )}
    </article>
  );
}

function Hottest() {
  const answer = useProfileAnswer<FlatAnswer>("functions", { limit: HOTTEST_SHOWN });
  return (
    <section class="card">
      <h2>The busiest functions</h2>
      <Answered answer={answer}>
        {({ rows, weight }) => (
          <table class="sheet">
            {rows.slice(0, HOTTEST_SHOWN).filter((row) => row.weight).map((row, index) => (
              <tr key={index}>
                <td class="number share" style={{ "--share": `${percentOf(row.weight, weight)}%` }}>
                  {formatShare(row.weight, weight)}
                </td>
                <td class="name" title={row.name}><a href={sourceLink(row)}>{row.name}</a></td>
              </tr>
            ))}
          </table>
        )}
      </Answered>
      <p>
        See <a href={linkTo("functions")}>all functions</a>, or who calls them in
        the <a href={linkTo("flame")}>flame graph</a>.
      </p>
    </section>
  );
}

function Facts({ summary }: { summary: Summary }) {
  const { start_wall_ns: start, duration_ns: duration, runs = 1 } = summary;
  const facts = [
    ["Command", summary.command],
    ["Lasted", duration && formatDuration(duration)],
    ["Started", start && new Date(start / 1e6).toLocaleString(undefined, DATE_STYLE)],
    ["Host", summary.host],
    ["Processor", summary.cpu_model],
  ].filter(([, value]) => value);
  if (!facts.length) return null;
  return (
    <section class="card">
      <h2>{runs > 1 ? `The first of ${runs} recordings` : "This run"}</h2>
      <table class="terms">
        {facts.map(([name, value]) => (
          <tr key={name}><td class="muted">{name}</td><td>{value}</td></tr>
        ))}
      </table>
    </section>
  );
}

function Findings() {
  const answer = useProfileAnswer<{ findings: readonly Finding[] }>("findings");
  const summary = useSummary();
  const isEmpty = summary?.event.weight === 0;
  return (
    <div class="overview">
      <Answered answer={answer}>
        {({ findings }) => (
          <div class="findings" tabIndex={-1} data-main>
            {!isEmpty && findings.every(({ kind }) => kind === "doubt") && (
              <p class="card">Nothing stands out from the noise. Try the other tabs.</p>
            )}
            {findings.map((finding, index) => <FindingCard key={index} finding={finding} />)}
          </div>
        )}
      </Answered>
      {answer.error === undefined && (
        <div>{!isEmpty && <Hottest />}{summary && <Facts summary={summary} />}</div>
      )}
    </div>
  );
}

export const FINDINGS: View = {
  name: "findings",
  title: "Findings",
  subject: "profile",
  about: "What stands out in this profile, the most promising first. Click a place for its code.",
  keys: [["Tab", "go to the next place, which Enter opens"]],
  Component: Findings,
};
