// SPDX-License-Identifier: GPL-2.0-only
// A browser may deny its storage, and then what is stored lasts as long as the page.

const fallback = new Map<string, string>();

export function stored(key: string): string | undefined {
  try {
    return fallback.get(key) ?? localStorage.getItem(`hprof-${key}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function store(key: string, value: string): void {
  try {
    localStorage.setItem(`hprof-${key}`, value);
  } catch {
    fallback.set(key, value);
  }
}
