/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef HPROF_COMPAT_EXTABLE_H
#define HPROF_COMPAT_EXTABLE_H

#include <linux/uaccess.h>

/* Kernels whose exception table cannot set a register, and jumps to code that does. */
/* clang-format off */
#if defined(CONFIG_X86_64) && !defined(_ASM_EXTABLE_TYPE_REG)
#define _ASM_EXTABLE_TYPE_REG(from, to, type, reg)		\
	"	.pushsection .fixup, \"ax\"\n"			\
	"9:	mov	$-" __stringify(EFAULT) ", " #reg "\n"	\
	"	jmp	" #to "\n"				\
	"	.popsection\n"					\
	_ASM_EXTABLE(from, 9b)
#endif

#if defined(CONFIG_ARM64) && !defined(_ASM_EXTABLE_UACCESS_ERR)
#define _ASM_EXTABLE_UACCESS_ERR(from, to, reg)			\
	"	.pushsection .fixup, \"ax\"\n"			\
	"9:	mov	" #reg ", -" __stringify(EFAULT) "\n"	\
	"	b	" #to "\n"				\
	"	.popsection\n"					\
	_ASM_EXTABLE(from, 9b)
#endif
/* clang-format on */

#endif /* HPROF_COMPAT_EXTABLE_H */
