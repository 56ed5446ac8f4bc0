// SPDX-License-Identifier: GPL-2.0-only
// What surrounds every view.

import { formatAddress } from "./model/address";
import { Problem } from "./parts/answered";
import { linkTo, useAddress } from "./state/router";
import { server } from "./state/server";
import { toggleTheme } from "./state/theme";
import { VIEWS } from "./views/table";

export function Shell() {
  const address = useAddress();
  const { mode } = server;
  const subject = mode !== "warehouse" || address.parameters.run ? "profile" : "warehouse";
  const view = VIEWS.find((one) => (address.view ? one.name === address.view :
    one.subject === subject));
  const tabs = VIEWS.filter((one) => (one.hasTab?.(address) ?? true) &&
    (one.subject === "profile" ? subject === "profile" : mode === "warehouse"));
  return (
    <>
      <header>
        <nav aria-label="Views">
          {tabs.map((one) => (
            <a key={one.name} aria-current={one === view ? "page" : undefined}
              href={one.subject === "profile" ? linkTo(one.name) : formatAddress(one.name, {})}>
              {one.title}
            </a>
          ))}
        </nav>
        <button onClick={toggleTheme}>Theme</button>
      </header>
      <main>
        {view && <p class="about">{view.about}</p>}
        {view ? <view.Component key={view.name} /> : <Problem text="There is no such view." />}
      </main>
    </>
  );
}
