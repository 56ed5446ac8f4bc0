// SPDX-License-Identifier: GPL-2.0-only
// What surrounds every view.

import { useEffect, useState } from "preact/hooks";
import { formatAddress, pick } from "./model/address";
import type { Address } from "./model/address";
import { baseName, formatRuns } from "./model/format";
import type { Summary } from "./model/summary";
import { Problem } from "./parts/answered";
import { Help } from "./parts/help";
import { SelectionBar } from "./parts/selection_bar";
import { useProfileAnswer } from "./state/api";
import { useKeys } from "./state/keys";
import { SummaryContext } from "./state/profile";
import { go, linkTo, useAddress } from "./state/router";
import { server } from "./state/server";
import { toggleTheme, useTheme } from "./state/theme";
import { VIEWS } from "./views/table";
import type { View } from "./views/view";

function hasProfile(address: Address): boolean {
  return server.mode !== "warehouse" || !!address.parameters.run;
}

function isOffered(view: View, address: Address): boolean {
  return view.subject === "profile" ? hasProfile(address) : server.mode === "warehouse";
}

function viewAt(address: Address): View | undefined {
  const offered = VIEWS.filter((view) => isOffered(view, address));
  if (address.view) return offered.find((view) => view.name === address.view);
  const subject = hasProfile(address) ? "profile" : "warehouse";
  return offered.find((view) => view.subject === subject && (view.hasTab?.(address) ?? true));
}

function tabLink(tab: View, from: View | undefined, address: Address): string {
  // A tab that is only there while it is shown has nothing to show without its parameters.
  if (tab.hasTab?.({ ...address, view: "" }) === false)
    return formatAddress(tab.name, address.parameters);
  if (tab.subject === "warehouse") return formatAddress(tab.name, {});
  const shared = tab.shares?.filter((key) => from?.shares?.includes(key)) ?? [];
  return linkTo(tab.name, pick(address.parameters, shared));
}

function subjectName({ parameters: { run } }: Address): string {
  if (server.mode !== "warehouse") return server.names?.map(baseName).join(" → ") ?? "";
  return run ? `${/^\d+$/.test(run) ? "Run" : "Runs"} ${formatRuns(run)}` : "";
}

/** Gives the keyboard to a view when it appears, unless the reader has put it elsewhere. */
function useViewFocus(): void {
  useEffect(() => {
    const observer = new MutationObserver(() => {
      if (document.activeElement === document.body)
        document.querySelector<HTMLElement>("[data-main]")?.focus({ preventScroll: true });
    });
    observer.observe(document.body, { childList: true, subtree: true });
    return () => { observer.disconnect(); };
  }, []);
}

export function Shell() {
  const address = useAddress();
  const theme = useTheme();
  const [showsHelp, setShowsHelp] = useState(false);
  const view = viewAt(address);
  const isOfProfile = view?.subject === "profile";
  const summary = useProfileAnswer<Summary>(isOfProfile ? "summary" : null);
  const tabs = VIEWS.filter((tab) => isOffered(tab, address) && (tab.hasTab?.(address) ?? true));
  const subject = subjectName(address);
  const leaveFocus = () => { (document.activeElement as HTMLElement | null)?.blur(); };

  useViewFocus();
  useEffect(() => {
    document.title = [view?.title, subject, "hprof"].filter(Boolean).join(" – ");
  }, [view, subject]);
  useKeys({
    ...Object.fromEntries(tabs.map((tab, index) => [index + 1, () => {
      leaveFocus();
      go(tabLink(tab, view, address));
    }])),
    "/": () => { document.querySelector<HTMLElement>("main input[type=search]")?.focus(); },
    "?": () => { setShowsHelp(true); },
    "t": toggleTheme,
  });

  return (
    <SummaryContext.Provider value={summary.data}>
      <header>
        <h1><a href="#/">hprof</a> <span title={subject}>{subject}</span></h1>
        <nav aria-label="Views">
          {tabs.map((tab, index) => (
            <a key={tab.name} href={tabLink(tab, view, address)} class={tab.subject}
              aria-current={tab === view ? "page" : undefined} onClick={leaveFocus}
              title={index < 9 ? `Key: ${index + 1}` : undefined}>{tab.title}</a>
          ))}
        </nav>
        <button onClick={toggleTheme}>{theme === "dark" ? "Light" : "Dark"}</button>
        <button onClick={() => { setShowsHelp(true); }}>Help</button>
      </header>
      {isOfProfile && (
        <aside aria-busy={summary.loading}>
          <SelectionBar summary={summary.data} isComparison={!!view.isComparison} />
        </aside>
      )}
      <main key={view?.name}>
        {view && <p class="about">{view.about}</p>}
        {view ? <view.Component key={address.parameters.run} /> :
          <Problem text={`There is no view “${address.view}” here. Choose one of the tabs.`} />}
      </main>
      {showsHelp && <Help view={view} onClose={() => { setShowsHelp(false); }} />}
    </SummaryContext.Provider>
  );
}
