// SPDX-License-Identifier: GPL-2.0-only

import type { ComponentType } from "preact";
import type { Address } from "../model/address";

export interface View {
  /** In the URL, and so kept for good. */
  readonly name: string;
  readonly title: string;
  /** A view of a profile has the selection's bar and the profile's warnings over it. */
  readonly subject: "profile" | "warehouse";
  /** How to read it, for somebody who has never seen one. */
  readonly about: string;
  readonly keys?: readonly (readonly [keys: string, action: string])[];
  /** Without a tab, only links lead to it. */
  readonly hasTab?: (address: Address) => boolean;
  /** It shows both sides of a pair, so nothing over it is of one side alone. */
  readonly isComparison?: boolean;
  /** Parameters that a change of tab keeps, if both views list them. */
  readonly shares?: readonly string[];
  /** The shell gives the keyboard to its element that has `data-main`. */
  readonly Component: ComponentType;
}
