// SPDX-License-Identifier: GPL-2.0-only
// The same search as user/web/name_search.c, which describes it.

function lowerCase(text: string): string {
  return text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());
}

export function matcher(search: string): (name: string) => boolean {
  const tests = lowerCase(search).split("|").map((alternative) => {
    const [, start, text = "", end] = /^(\^?)(.*?)(\$?)$/s.exec(alternative) ?? [];
    if (!text) return () => false;
    if (start) return (name: string) => (end ? name === text : name.startsWith(text));
    return (name: string) => (end ? name.endsWith(text) : name.includes(text));
  });
  return (name) => {
    const lower = lowerCase(name);
    return tests.some((test) => test(lower));
  };
}
