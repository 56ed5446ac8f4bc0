// SPDX-License-Identifier: GPL-2.0-only
// The flat list of functions, lines, loops, files or images.

import { matcher } from "./search";

export interface FlatRow {
  readonly name: string;
  readonly function: string | null;
  readonly inlined: boolean;
  readonly image: string | null;
  readonly kernel: boolean;
  readonly file: string | null;
  readonly line: number | null;
  readonly samples: number;
  readonly weight: number;
  readonly total_weight: number;
}

export interface FlatAnswer {
  readonly rows: readonly FlatRow[];
  /** Of all rows that match, also those beyond the limit. */
  readonly row_count: number;
  readonly weight: number;
}

/** Without a server, it sees only the rows that were saved. */
export function searchRows(answer: FlatAnswer, search: string): FlatAnswer {
  const isMatch = matcher(search);
  const rows = answer.rows.filter((row) => isMatch(row.name) || isMatch(row.function ?? ""));
  return { rows, row_count: rows.length, weight: rows.reduce((sum, row) => sum + row.weight, 0) };
}
