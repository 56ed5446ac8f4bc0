// SPDX-License-Identifier: GPL-2.0-only

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { watchTokenQuestion } from "../state/login";
import type { TokenQuestion } from "../state/login";
import { Prose } from "./answered";
import { Dialog } from "./dialog";

export function Login() {
  const [question, setQuestion] = useState<TokenQuestion>();
  const field = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => { watchTokenQuestion(setQuestion); }, []);
  if (!question) return null;

  function onSubmit(event: Event) {
    event.preventDefault();
    question?.answer(field.current?.value ?? "");
  }

  return (
    <Dialog title="This needs a token" onClose={() => { question.answer(undefined); }}>
      <p class="muted"><Prose text={question.reason} /></p>
      <form class="toolbar" onSubmit={onSubmit}>
        <label>Token <input ref={field} type="password" required autofocus /></label>
        <button>Continue</button>
      </form>
    </Dialog>
  );
}
