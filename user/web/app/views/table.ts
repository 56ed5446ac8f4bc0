// SPDX-License-Identifier: GPL-2.0-only
// Every view, in the order of the tabs. The first of each subject is its opening page.

import type { View } from "./view";

export const VIEWS: readonly View[] = [
];
