// SPDX-License-Identifier: GPL-2.0-only
// Over every view of a profile: which samples it shows, and how far to trust them.

import { FILTER_KEYS, SELECTION_KEYS } from "../model/address";
import { formatRuns, formatShare, plural } from "../model/format";
import { cautionsOf, formatAmount } from "../model/summary";
import type { Summary } from "../model/summary";
import { hasTwoSides } from "../state/pair";
import { canAsk } from "../state/profile";
import { change, useAddress } from "../state/router";
import { answersLeftOut, server } from "../state/server";
import { Prose } from "./answered";

const MAX_TITLES = 4;

const NAMES: Record<(typeof SELECTION_KEYS)[number], string> = {
  side: "Side", event: "Event", idle: "With idle", comms: "Process", pid: "PID", tid: "Thread",
  rank: "Rank", region: "Region", time: "Time", cpu: "CPU", dsos: "Image", focus: "Only under",
  ignore: "Not under",
};

export function Chip({ text, onRemove }: { text: string; onRemove: () => void }) {
  return (
    <button class="chip" title={`Remove: ${text}`} onClick={onRemove}>
      <span>{text}</span> ✕
    </button>
  );
}

type Choices = readonly (readonly [value: string, text: string])[];

/** The first choice is the default, and is left out of the URL. */
function Menu({ name, value, choices }: {
  name: keyof typeof NAMES; value: string; choices: Choices;
}) {
  return (
    <select aria-label={NAMES[name]} title={NAMES[name]} value={value}
      class={value ? "narrowed" : undefined}
      onChange={(event) => { change({ [name]: event.currentTarget.value }); }}>
      {choices.map(([choice, text]) => (
        <option key={choice} value={choice} disabled={!canAsk("summary", { [name]: choice })}>
          {text}
        </option>
      ))}
    </select>
  );
}

function menusOf(summary: Summary): Partial<Record<keyof typeof NAMES, Choices>> {
  const { events, threads, ranks, regions, whole_weight: whole } = summary;
  const share = (weight: number) => `(${formatShare(weight, whole)})`;
  const menu = (all: string, choices: Choices, least = 2): Choices | undefined =>
    (choices.length >= least ? [["", all], ...choices] : undefined);
  return {
    event: menu(summary.default_event, events.filter(({ name }) => name !== summary.default_event)
      .map(({ name }) => [name, name]), 1),
    tid: menu("All threads", threads.map(({ tid, name, weight }) =>
      [String(tid), `${name} ${tid} ${share(weight)}`])),
    rank: menu("All ranks", [...ranks].sort((a, b) => a.rank - b.rank).map(({ rank, weight }) =>
      [String(rank), `Rank ${rank} ${share(weight)}`])),
    region: menu("All regions", regions.map(({ name, weight }) =>
      [name, `${name} ${share(weight)}`]), 1),
    idle: summary.event.idle.samples ? [["", "Without idle time"], ["1", "With idle time"]] :
      undefined,
  };
}

function chipText(key: keyof typeof NAMES, value: string): string {
  const seconds = key === "time" && /^([\d.]+),([\d.]+)$/.exec(value);
  return seconds ? `From ${seconds[1] ?? ""} to ${seconds[2] ?? ""} s` : `${NAMES[key]}: ${value}`;
}

function Cautions({ summary }: { summary: Summary }) {
  const cautions = cautionsOf(summary);
  if (answersLeftOut) {
    const title = `This page had no room for ${plural(answersLeftOut, "part")}`;
    cautions.push({ title, details: ["Raise `--max-size`."], isGrave: false });
  }
  if (!cautions.length) return null;
  const isGrave = cautions.some((caution) => caution.isGrave);
  const titles = cautions.slice(0, MAX_TITLES).map(({ title }) => title.split(";")[0]);
  if (cautions.length > MAX_TITLES) titles.push(`and ${cautions.length - MAX_TITLES} more`);
  return (
    <details class={`cautions ${isGrave ? "grave" : ""}`}>
      <summary><b>{isGrave ? "Take care:" : "Note:"}</b> {titles.join(" · ")}</summary>
      <ul>
        {cautions.map(({ title, details }) => (
          <li key={title}>
            <Prose text={title} />
            {details.map((text) => <div key={text} class="muted"><Prose text={text} /></div>)}
          </li>
        ))}
      </ul>
    </details>
  );
}

function Amount({ summary: { event, whole_weight: whole } }: { summary: Summary }) {
  const { parameters } = useAddress();
  const isPart = FILTER_KEYS.some((key) => parameters[key]);
  return (
    <span class="amount">
      <b>{event.weight === null ? "Unknown" : formatAmount(event.weight, event)}</b>
      {["ns", "bytes"].includes(event.unit) ? " of " : " "}{event.name}
      {!event.summed && ` in ${plural(event.samples, "sample")}`}
      {isPart && `, ${formatShare(event.weight ?? 0, whole)} of the whole`}
    </span>
  );
}

interface Props {
  summary: Summary | undefined;
  isComparison: boolean;
}

export function SelectionBar({ summary, isComparison }: Props) {
  const address = useAddress();
  const menus = summary ? menusOf(summary) : {};
  if (isComparison) {
    delete menus.tid;
  } else if (hasTwoSides(address)) {
    const [before, after] = server.mode === "warehouse" ?
      address.parameters.run?.split("..").map(formatRuns) ?? [] : server.names ?? [];
    menus.side = [["", `After: ${after ?? ""}`], ["a", `Before: ${before ?? ""}`]];
  }
  return (
    <>
      <div class="toolbar selection" role="group" aria-label="Selection">
        {summary && !isComparison && <Amount summary={summary} />}
        {summary?.choices && <span class="muted">with <code>{summary.choices}</code></span>}
        {SELECTION_KEYS.map((key) => {
          const given = address.parameters[key] ?? "";
          const value = key === "event" && given === summary?.default_event ? "" : given;
          const choices = menus[key];
          if (isComparison && key === "side") return null;
          if (choices?.some(([choice]) => choice === value))
            return <Menu key={key} name={key} value={value} choices={choices} />;
          return value && <Chip key={key} text={chipText(key, value)}
            onRemove={() => { change({ [key]: "" }); }} />;
        })}
      </div>
      {summary && <Cautions summary={summary} />}
    </>
  );
}
