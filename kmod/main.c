// SPDX-License-Identifier: GPL-2.0-only
#include <linux/module.h>

#include "stream.h"

MODULE_DESCRIPTION("Sampling profiler");
MODULE_LICENSE("GPL");
