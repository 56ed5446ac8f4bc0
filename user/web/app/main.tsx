// SPDX-License-Identifier: GPL-2.0-only

import { render } from "preact";
import { Problem } from "./parts/answered";
import { Login } from "./parts/login";
import { Shell } from "./shell";
import { connect } from "./state/server";

const newRoot = () => document.body.appendChild(document.createElement("div"));
const root = newRoot();
root.className = "shell";

render(<Login />, newRoot());
connect().then(
  () => { render(<Shell />, root); },
  (error: unknown) => { render(<main><Problem text={(error as Error).message} /></main>, root); },
);
