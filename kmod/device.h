/* SPDX-License-Identifier: GPL-2.0-only */
/* /dev/hprof: who may open it, and its requests. */
#ifndef HPROF_DEVICE_H
#define HPROF_DEVICE_H

int hprof_device_register(void);
void hprof_device_unregister(void);

#endif /* HPROF_DEVICE_H */
