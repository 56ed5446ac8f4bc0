// SPDX-License-Identifier: GPL-2.0-only
// Every view, in the order of the tabs. The first tab of a subject is its opening page.

import { COMPARE } from "./compare";
import { DIFF } from "./diff";
import { DIFF_SOURCE } from "./diff_source";
import { FINDINGS } from "./findings";
import { FLAME } from "./flame";
import { FUNCTIONS } from "./functions";
import { RANKS } from "./ranks";
import { RUN } from "./run";
import { RUNS } from "./runs";
import { SOURCE } from "./source";
import { TIMELINE } from "./timeline";
import { BOTTOM_UP, TOP_DOWN } from "./trees";
import { TREND } from "./trend";
import type { View } from "./view";
import { WORKLOADS } from "./workloads";

export const VIEWS: readonly View[] = [
  DIFF,
  DIFF_SOURCE,
  FINDINGS,
  FLAME,
  TOP_DOWN,
  BOTTOM_UP,
  FUNCTIONS,
  SOURCE,
  TIMELINE,
  RANKS,
  WORKLOADS,
  TREND,
  RUNS,
  RUN,
  COMPARE,
];
