/* SPDX-License-Identifier: GPL-2.0-only */
/* SCOPED(drop_directory), for what opendir() returns. */
#pragma once

#include <dirent.h>

#include "base/scoped.h"

DEFINE_DROP(directory, DIR, closedir)
