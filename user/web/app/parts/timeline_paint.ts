// SPDX-License-Identifier: GPL-2.0-only
// Paints a timeline's rows. Each column of a row is a stack of the shares of its time.

import { labelName, ownedSpans, resample, sharpen } from "../model/timeline";
import type { Label, Span, Timeline } from "../model/timeline";
import { themeColour } from "../state/theme";

export const COLOURS = 7;
const BIN_PIXELS = 2;
const ROW_GAP_PIXELS = 2;
const MIN_NAMED_PIXELS = 44;
const MIN_NAMED_ROW_PIXELS = 18;
const HATCH_PIXELS = 6;

export interface Paint {
  /** A variable of the theme. */
  readonly colour: string;
  /** MPI calls are, so that colour is not their only mark. */
  readonly isHatched: boolean;
}

export type Painter = (label: Label | undefined) => Paint;

export function painterOf(colours: ReadonlyMap<string, number>, highlighted?: string): Painter {
  return (label) => {
    const number = label && colours.get(label.name);
    const isHatched = label?.kind === "mpi";
    if (highlighted !== undefined) {
      return label?.name === highlighted ? { colour: `--series-${(number ?? 5) + 1}`, isHatched } :
        { colour: "--fill-neutral", isHatched: false };
    }
    if (label?.kind === "outside") return { colour: "--fill-neutral", isHatched };
    if (label?.kind === "off_cpu") return { colour: "--panel", isHatched: true };
    return { colour: `--series-${(number ?? COLOURS) + 1}`, isHatched };
  };
}

function fillOf(context: CanvasRenderingContext2D, { colour, isHatched }: Paint):
  string | CanvasPattern {
  const plain = themeColour(colour);
  const tile = document.createElement("canvas");
  tile.width = tile.height = HATCH_PIXELS;
  const pen = tile.getContext("2d");
  if (!isHatched || !pen) return plain;
  pen.fillStyle = plain;
  pen.fillRect(0, 0, HATCH_PIXELS, HATCH_PIXELS);
  pen.fillStyle = themeColour(colour === "--panel" ? "--border" : "--background");
  for (let x = 0; x < HATCH_PIXELS; x++) pen.fillRect(x, HATCH_PIXELS - 1 - x, 1, 1);
  return context.createPattern(tile, "repeat") ?? plain;
}

function paintStacks(context: CanvasRenderingContext2D, shares: Float32Array,
  fills: readonly (string | CanvasPattern)[], top: number, height: number): void {
  const bins = shares.length / fills.length;
  const filled = new Float32Array(bins);
  fills.forEach((fill, kind) => {
    context.beginPath();
    for (let bin = 0; bin < bins; bin++) {
      const below = filled[bin] ?? 0;
      const above = Math.min(below + (shares[bin * fills.length + kind] ?? 0), 1);
      const [low, high] = [Math.round(below * height), Math.round(above * height)];
      if (high > low) context.rect(bin * BIN_PIXELS, top + height - high, BIN_PIXELS, high - low);
      filled[bin] = above;
    }
    context.fillStyle = fill;
    context.fill();
  });
}

function paintName(context: CanvasRenderingContext2D, name: string, left: number, room: number,
  middle: number): void {
  const fitting = Math.floor((name.length * (room - 14)) / context.measureText(name).width);
  const text = fitting >= name.length ? name : `${name.slice(0, fitting - 1)}…`;
  if (fitting < Math.min(name.length, 6)) return;
  context.globalAlpha = 0.88;
  context.fillStyle = themeColour("--background");
  context.fillRect(left + 3, middle - 7, context.measureText(text).width + 6, 14);
  context.globalAlpha = 1;
  context.fillStyle = themeColour("--text");
  context.fillText(text, left + 6, middle + 4);
}

export function paintTimeline(canvas: HTMLCanvasElement, timeline: Timeline, span: Span,
  painter: Painter, width: number, rowPixels: number): void {
  const context = canvas.getContext("2d");
  if (!context) return;
  canvas.width = width * devicePixelRatio;
  canvas.height = timeline.rows.length * rowPixels * devicePixelRatio;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${themeColour("--sans")}`;

  const paints = [...timeline.labels, undefined].map(painter);
  const keyOf = ({ colour, isHatched }: Paint) => `${colour} ${String(isHatched)}`;
  const distinct = new Map(paints.map((paint) => [keyOf(paint), paint]));
  // What is only background goes on top, so that the rest stands on the row's floor.
  const keys = [...distinct.keys()].sort((a, b) =>
    Number(!a.startsWith("--series")) - Number(!b.startsWith("--series")));
  const kinds = paints.map((paint) => keys.indexOf(keyOf(paint)));
  const fills = keys.map((key) => fillOf(context, distinct.get(key) ?? painter(undefined)));
  const scale = width / (span.to - span.from);
  const height = rowPixels - ROW_GAP_PIXELS;

  timeline.rows.forEach((row, index) => {
    const top = index * rowPixels;
    const shares = resample(timeline, row, span, Math.ceil(width / BIN_PIXELS), fills.length,
      (label) => kinds.at(label) ?? 0);
    sharpen(shares, fills.length);
    context.fillStyle = themeColour("--panel");
    context.fillRect(0, top, width, height);
    paintStacks(context, shares, fills, top, height);
    if (rowPixels < MIN_NAMED_ROW_PIXELS) return;
    for (const { from, to, label } of ownedSpans(timeline, row, span)) {
      const named = timeline.labels[label];
      if ((to - from) * scale >= MIN_NAMED_PIXELS && named?.kind !== "outside") {
        paintName(context, labelName(named), (from - span.from) * scale, (to - from) * scale,
          top + Math.floor(height / 2));
      }
    }
  });
}
