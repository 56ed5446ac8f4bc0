// SPDX-License-Identifier: GPL-2.0-only
// A function's source lines and instructions.

import { baseName } from "./format";

export interface Cost {
  readonly weight: number;
  readonly total_weight: number;
}

export interface SourceLine extends Cost {
  readonly line: number;
  readonly text: string | null;
}

export interface SourceFile {
  readonly file: string;
  readonly problem: string | null;
  readonly newer: boolean;
  /** Of the listed function. */
  readonly hottest_line: number;
  readonly lines: readonly SourceLine[];
  readonly cut: boolean;
}

export interface Instruction extends Cost {
  readonly index: number;
  readonly address: string;
  readonly text: string;
  readonly loop_depth: number;
  /** The line of the listed function that it comes from, in the file of that base name. */
  readonly file?: string;
  readonly line?: number;
  readonly inlined?: string;
  /** Other code lies between it and the one before. */
  readonly follows_gap?: boolean;
  readonly jump?: string;
}

export interface Code {
  /** The functions of the binary that the listed one was compiled into. */
  readonly holders: readonly string[];
  readonly holder_count: number;
  readonly holder: string;
  readonly code_problem: string | null;
  readonly lines_problem: string | null;
  readonly instructions: readonly Instruction[];
  readonly instruction_count: number;
  readonly cut: boolean;
}

export interface Listing extends Cost {
  readonly function: string;
  readonly image: string | null;
  readonly files: readonly SourceFile[];
  readonly file_count: number;
  readonly code: Code;
}

/** `path` may be a base name. Without one that it has, the heaviest. */
export function fileOf({ files }: Listing, path: string | undefined): SourceFile | undefined {
  return files.find(({ file }) => file === path) ??
    files.find(({ file }) => baseName(file) === baseName(path ?? "")) ?? files[0];
}

/** Those with any cost, the hottest first. */
export function byHeat<T extends Cost>(rows: readonly T[]): T[] {
  return rows.filter((row) => row.total_weight)
    .sort((a, b) => b.total_weight - a.total_weight || b.weight - a.weight);
}

/** The row before or after `from` in the order of heat, round and round. */
export function nextByHeat<T extends Cost>(rows: readonly T[], from: T | undefined,
  step: 1 | -1): T | undefined {
  const hot = byHeat(rows);
  const at = from ? hot.indexOf(from) : -1;
  return at < 0 ? hot[0] : hot[(at + step + hot.length) % hot.length];
}

export function comesFrom(instruction: Instruction, file: SourceFile | undefined,
  line: number | undefined): boolean {
  return !!file && instruction.line === line && instruction.file === baseName(file.file);
}
