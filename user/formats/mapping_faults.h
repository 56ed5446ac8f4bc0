/* SPDX-License-Identifier: GPL-2.0-only */
/* Profiles and binaries are mapped, so one that shrinks or fails while it is read raises SIGBUS. */
#pragma once

/* From now on, that ends the program with the file's name and offset, and the status of a failure.
 */
void explain_mapping_faults(void);
