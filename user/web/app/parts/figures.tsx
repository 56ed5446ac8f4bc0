// SPDX-License-Identifier: GPL-2.0-only
// The cells and headings that the tables share.

import type { ComponentChildren } from "preact";
import { formatShare, percentOf } from "../model/format";
import { formatAmount } from "../model/summary";
import type { ProfileEvent } from "../model/summary";

export const SELF_MEANS = "Spent in this code itself";
export const TOTAL_MEANS = "Spent in this code and in all that it calls";

interface Props {
  weight: number;
  whole: number;
  event: ProfileEvent | undefined;
}

/** Two cells: the share over a bar, and the amount. */
export function Cost({ weight, whole, event }: Props) {
  return (
    <>
      <td class="number share" style={{ "--share": `${percentOf(weight, whole)}%` }}>
        {weight ? formatShare(weight, whole) : ""}
      </td>
      <td class="number muted amount">{weight ? formatAmount(weight, event) : ""}</td>
    </>
  );
}

export function Tag({ text }: { text: string }) {
  return <span class="tag">{text}</span>;
}

/** Plain text without `href`. Links in rows are no tab stops, as their table has keys for them. */
export function RowLink({ href, children }: { href?: string; children: ComponentChildren }) {
  return href ? <a href={href} tabIndex={-1}>{children}</a> : <>{children}</>;
}
