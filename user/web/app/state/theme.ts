// SPDX-License-Identifier: GPL-2.0-only
// Light or dark: the system's choice, until the reader makes one.

import { useEffect, useState } from "preact/hooks";
import { store, stored } from "./storage";

export type Theme = "light" | "dark";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const listeners = new Set<(theme: Theme) => void>();

let chosen = (["light", "dark"] as const).find((theme) => theme === stored("theme"));

function current(): Theme {
  return chosen ?? (prefersDark.matches ? "dark" : "light");
}

function apply(): void {
  document.documentElement.dataset.theme = current();
  for (const listener of listeners) listener(current());
}

prefersDark.addEventListener("change", apply);
apply();

export function toggleTheme(): void {
  chosen = current() === "dark" ? "light" : "dark";
  store("theme", chosen);
  apply();
}

/** Whatever paints on a canvas must paint again when this changes. */
export function useTheme(): Theme {
  const [theme, setTheme] = useState(current);
  useEffect(() => {
    listeners.add(setTheme);
    return () => { listeners.delete(setTheme); };
  }, []);
  return theme;
}

/** The value of a variable of style/theme.css, for a canvas. */
export function themeColour(variable: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(variable).trim();
}
