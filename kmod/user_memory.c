// SPDX-License-Identifier: GPL-2.0-only
/*
 * A page can be in memory and still fault: NUMA balancing hides pages to see who touches them, and
 * fork marks them old, which traps on arm64 cores that do not keep the access flag themselves. The
 * outer pages of a stack may not be touched again for hours, so those are read by their frames.
 */
#include "user_memory.h"

#include <linux/mm.h>
#include <linux/pgtable.h>
#include <linux/sched.h>
#include <linux/uaccess.h>

#define UNTOUCHED (-1L)
#define OUT_OF_REACH (-2L) /* swapped out, being moved, or no ordinary memory */

/* As for fast GUP, page tables are not freed while interrupts are off. */
static long frame_of(struct mm_struct *mm, unsigned long address)
{
	pgd_t *pgdp = pgd_offset(mm, address), pgd = READ_ONCE(*pgdp);
	p4d_t *p4dp, p4d;
	pud_t *pudp, pud;
	pmd_t pmd;
	pte_t pte;

	if (!pgd_present(pgd))
		return OUT_OF_REACH;
	p4dp = p4d_offset_lockless(pgdp, pgd, address);
	p4d = READ_ONCE(*p4dp);
	if (!p4d_present(p4d))
		return OUT_OF_REACH;
	pudp = pud_offset_lockless(p4dp, p4d, address);
	pud = READ_ONCE(*pudp);
	if (!pud_present(pud) || pud_leaf(pud))
		return OUT_OF_REACH;
	pmd = READ_ONCE(*pmd_offset_lockless(pudp, pud, address));
	if (!pmd_present(pmd))
		return pmd_none(pmd) ? UNTOUCHED : OUT_OF_REACH;
	if (pmd_leaf(pmd))
		return pmd_pfn(pmd) + pte_index(address);
	pte = READ_ONCE(*pte_offset_kernel(&pmd, address));
	if (pte_none(pte))
		return UNTOUCHED;
	return pte_present(pte) && !pte_special(pte) ? pte_pfn(pte) : OUT_OF_REACH;
}

bool hprof_user_page_is_untouched(u64 address)
{
	address = untagged_addr(address);
	return address < current->mm->task_size && frame_of(current->mm, address) == UNTOUCHED;
}

static bool copy_by_frame(void *to, unsigned long address, size_t size)
{
	long frame = frame_of(current->mm, address);

	if (frame < 0 || !pfn_valid(frame) ||
	    copy_from_kernel_nofault(to, __va(PFN_PHYS(frame)) + offset_in_page(address), size))
		return false;
	/* Nothing held the page: the bytes count only if it was still mapped after the copy. */
	smp_rmb();
	return frame_of(current->mm, address) == frame;
}

size_t hprof_user_copy(void *to, u64 address, size_t size)
{
	unsigned long limit = current->mm->task_size;
	size_t done, piece;

	address = untagged_addr(address);
	if (address >= limit)
		return 0;
	size = min_t(size_t, size, limit - address);
	for (done = 0; done < size; done += piece, address += piece) {
		piece = min_t(size_t, size - done, PAGE_SIZE - offset_in_page(address));
		if (raw_copy_from_user(to + done, u64_to_user_ptr(address), piece) &&
		    !copy_by_frame(to + done, address, piece))
			break;
	}
	return done;
}
