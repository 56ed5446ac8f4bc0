/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_MM_H
#define HPROF_COMPAT_MM_H

#include <linux/mm.h>

/* Kernels that keep their VMAs in a list. */
#ifndef for_each_vma
#define VMA_ITERATOR(name, mm, address) struct vm_area_struct *name = find_vma(mm, address)
#define for_each_vma(iterator, vma) for ((vma) = (iterator); (vma); (vma) = (vma)->vm_next)
#endif

#endif /* HPROF_COMPAT_MM_H */
