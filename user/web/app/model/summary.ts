// SPDX-License-Identifier: GPL-2.0-only
// What a profile is, and how far to trust it.

import { formatCount, formatShare, formatStored, plural } from "./format";

export interface ProfileEvent {
  readonly name: string;
  readonly unit: string;
  readonly samples: number;
  readonly weight: number | null;
  readonly decimals: number;
  readonly counted: boolean;
  readonly summed: boolean;
  readonly scaled: boolean;
  readonly running_percent: number | null;
  readonly idle: { readonly samples: number; readonly included: boolean };
  readonly ledger: { readonly stored: number | null; readonly backoffs: number | null };
  readonly stacks: {
    readonly walked: number;
    readonly cuts: readonly (Cause & { readonly samples: number; readonly image: string | null })[];
  };
}

interface Cause {
  readonly cause: string;
  readonly remedy: string | null;
}

export interface Summary {
  readonly name: string;
  /** The command's options that chose samples. */
  readonly choices: string | null;
  readonly command?: string;
  readonly host?: string;
  readonly cpu_model?: string;
  readonly start_wall_ns?: number | null;
  readonly duration_ns?: number | null;
  readonly runs?: number;
  readonly has_stacks: boolean;
  readonly event: ProfileEvent;
  /** Null samples are a loss that could not be counted. */
  readonly losses: readonly (Cause & { readonly samples: number | null })[];
  readonly events: readonly { readonly name: string; readonly samples: number }[];
  readonly default_event: string;
  /** The menus' weights are parts of this, whatever is selected. */
  readonly whole_weight: number;
  readonly threads: readonly { tid: number; name: string; weight: number }[];
  readonly ranks: readonly { rank: number; weight: number }[];
  readonly regions: readonly { name: string; weight: number }[];
  /** By self. */
  readonly images: readonly { image: string; kernel: boolean; weight: number }[];
  readonly notes: readonly string[];
  readonly warnings: readonly string[];
}

export interface Caution {
  readonly title: string;
  readonly details: readonly string[];
  /** It may bend the figures, and is not only worth knowing. */
  readonly isGrave: boolean;
}

const GRAVE_SHARE = 0.01;

export function formatAmount(weight: number, event: ProfileEvent | undefined): string {
  return event ? formatStored(weight, event.unit, event.decimals) : "";
}

function explained({ cause, remedy }: Cause): string {
  return remedy ? `${cause}; ${remedy}` : cause;
}

function sum(parts: readonly { samples: number | null }[]): number {
  return parts.reduce((total, part) => total + (part.samples ?? 0), 0);
}

/** Each rank of a job may say the same with figures of its own. */
function groupAlike(texts: readonly string[]): Iterable<string[]> {
  const groups = new Map<string, string[]>();
  for (const text of texts) {
    const key = text.replace(/\d[\d,.]*/g, "0");
    const group = groups.get(key) ?? [];
    group.push(text);
    groups.set(key, group);
  }
  return groups.values();
}

/** Before the remedy, which the closed list leaves out. */
function withCountOfAlike(text: string, count: number): string {
  return text.replace(/;|$/, ` (and ${formatCount(count)} more like it)$&`);
}

export function cautionsOf({ event, losses, notes, warnings }: Summary): Caution[] {
  const cautions: Caution[] = [];
  const add = (isGrave: boolean, title: string, details: string[] = []) =>
    cautions.push({ title, details, isGrave });
  const lost = sum(losses);
  const all = lost + (event.ledger.stored ?? 0);
  const { cuts, walked } = event.stacks;

  if (losses.length) {
    add(lost > 0, lost ? `${plural(lost, "sample")} lost (${formatShare(lost, all)})` :
      "Some losses could not be counted",
    losses.map((loss) => `${loss.samples ?? "Unknown"}: ${explained(loss)}`));
  }
  if (!event.counted) add(true, `${event.name} never got a counter`, ["Sample fewer events."]);
  if (event.scaled) {
    add(true, `Estimates: counted ${formatShare(event.running_percent ?? 0, 100)} of the time`,
      ["It took turns with other events. For exact values, sample fewer events."]);
  }
  if (cuts.length) {
    add(sum(cuts) > GRAVE_SHARE * walked, `${formatShare(sum(cuts), walked)} of stacks are cut`, [
      "Their outer callers are unknown, so they are shown under [cut].",
      ...cuts.map((cut) => `${formatShare(cut.samples, walked)} in ` +
        `${cut.image ?? "unknown code"}: ${explained(cut)}`),
    ]);
  }
  if (event.ledger.backoffs) {
    add(false, `The rate was lowered ${plural(event.ledger.backoffs, "time")}`,
      ["That kept the machine running, and the figures allow for it."]);
  }
  for (const [isGrave, texts] of [[true, warnings], [false, notes]] as const) {
    for (const [text = "", ...alike] of groupAlike(texts))
      add(isGrave, alike.length ? withCountOfAlike(text, alike.length) : text, alike);
  }
  return cautions;
}
