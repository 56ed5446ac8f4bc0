// SPDX-License-Identifier: GPL-2.0-only

import { server } from "../state/server";
import type { View } from "../views/view";
import { Dialog } from "./dialog";
import { SELF_MEANS, TOTAL_MEANS } from "./figures";

const KEYS = [
  ["1 … 9", "go to a tab"],
  ["/", "search; Enter goes back to the view, and Esc clears"],
  ["t", "light or dark"],
  ["?", "this help"],
] as const;

const WORDS = [
  ["Sample", "The program was stopped many times a second, to note where it was. Code that " +
    "takes longer gets more samples. A figure from fewer than 100 is uncertain by 10% or more."],
  ["Event", "What was measured: time, processor cycles, cache misses, bytes allocated and so on."],
  ["Self", `${SELF_MEANS}. To lower it, make that code faster.`],
  ["Total", `${TOTAL_MEANS}. To lower it, you can also call less.`],
  ["Inlined", "The compiler copied this function's code into its caller."],
  ["[cut]", "The outer callers of these samples could not be found."],
  ["[a name]", "Code of that program or library whose function has no name."],
] as const;

export function Help({ view, onClose }: { view: View | undefined; onClose: () => void }) {
  return (
    <Dialog title="Help" onClose={onClose}>
      <h3>Keys</h3>
      <table class="terms">
        {[...view?.keys ?? [], ...KEYS].map(([keys, action]) => (
          <tr key={keys}><td><kbd>{keys}</kbd></td><td>{action}</td></tr>
        ))}
      </table>
      <h3>Words</h3>
      <table class="terms">
        {WORDS.map(([word, text]) => <tr key={word}><td><b>{word}</b></td><td>{text}</td></tr>)}
      </table>
      <p class="muted">
        The address bar always holds a link to what you see. hprof {server.version}, with Preact.
      </p>
    </Dialog>
  );
}
