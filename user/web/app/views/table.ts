// SPDX-License-Identifier: GPL-2.0-only
// Every view, in the order of the tabs. The first of each subject is its opening page.

import { COMPARE } from "./compare";
import { DIFF } from "./diff";
import { DIFF_SOURCE } from "./diff_source";
import { RANKS } from "./ranks";
import { RUN } from "./run";
import { RUNS } from "./runs";
import { TIMELINE } from "./timeline";
import { TREND } from "./trend";
import type { View } from "./view";
import { WORKLOADS } from "./workloads";

export const VIEWS: readonly View[] = [
  DIFF,
  DIFF_SOURCE,
  TIMELINE,
  RANKS,
  WORKLOADS,
  TREND,
  RUNS,
  RUN,
  COMPARE,
];
