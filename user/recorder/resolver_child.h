/* SPDX-License-Identifier: GPL-2.0-only */
/* The parser's side of the channel: all of the resolver that looks inside an untrusted file. */
#pragma once

/* Enters the sandbox, and answers requests until the channel closes. */
_Noreturn void child_serve(int channel);
