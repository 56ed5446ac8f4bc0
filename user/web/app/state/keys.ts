// SPDX-License-Identifier: GPL-2.0-only
// Keys that work anywhere on the page, except while typing.

import { useLayoutEffect } from "preact/hooks";

export function hasModifier(event: KeyboardEvent): boolean {
  return event.ctrlKey || event.altKey || event.metaKey;
}

/** `actions` are by KeyboardEvent.key. */
export function useKeys(actions: Readonly<Record<string, () => void>>): void {
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const action = actions[event.key];
      const isTyping = event.target instanceof Element &&
        event.target.matches("input:not([type=checkbox]), select, textarea, dialog *");
      if (!action || isTyping || event.defaultPrevented || hasModifier(event)) return;
      event.preventDefault();
      action();
    };
    document.addEventListener("keydown", listener);
    return () => { document.removeEventListener("keydown", listener); };
  });
}
