// SPDX-License-Identifier: GPL-2.0-only
/* What protoc-c makes of pprof.proto, so that every flavour of the library has it. */
#include <pprof.pb-c.c> /* NOLINT(bugprone-suspicious-include) */
