/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A model of one x86 CPU's counter registers, for the unit tests and for guests. It shares no
 * definition with the driver. What would be a #GP, an erratum or a silent miscount is a `fault`.
 */
#ifndef X86_MODEL_H
#define X86_MODEL_H

#include <hprof/x86_access.h>

#define MODEL_FIXED 8 /* the index of the first fixed counter */
#define MODEL_COUNTERS 12
#define MODEL_INSTRUCTIONS_A_CYCLE 2 /* any other event happens once in a cycle */

enum model_trait {
	MODEL_AMD = 1 << 0,
	MODEL_CORE_EXTENSION = 1 << 1,
	MODEL_PERFMON_V2 = 1 << 2,
	MODEL_HYBRID = 1 << 3,
	MODEL_TSX_FORCE_ABORT = 1 << 4,
	MODEL_TRACE = 1 << 5,
	MODEL_UNMASK_LAST = 1 << 6,
	MODEL_HASWELL_ERRATA = 1 << 7,
	MODEL_HOLLOW = 1 << 8, /* as under QEMU: writes are dropped */
};

struct model_cpu {
	const char *name;
	__u32 signature, traits;
	__u32 version, general, fixed, width, missing_events;
};

static const struct model_cpu model_cpus[] = {
	{ "ivy-bridge", 0x306a9, 0, 3, 4, 3, 48, 0 },
	{ "haswell", 0x306c3, MODEL_UNMASK_LAST | MODEL_HASWELL_ERRATA, 3, 8, 3, 48, 0 },
	{ "skylake", 0x50654, MODEL_UNMASK_LAST | MODEL_TSX_FORCE_ABORT | MODEL_TRACE, 4, 4, 3, 48,
	  0 },
	{ "ice-lake", 0x606a6, MODEL_UNMASK_LAST | MODEL_TRACE, 5, 8, 4, 48, 0 },
	{ "sapphire-rapids", 0x806f8, MODEL_UNMASK_LAST | MODEL_TRACE, 5, 8, 4, 48, 0 },
	{ "silvermont", 0x406d8, 0, 3, 2, 3, 40, 0 },
	{ "gracemont", 0xb06e0, MODEL_TRACE, 5, 6, 3, 48, 0 },
	{ "k10", 0x100f42, MODEL_AMD, 0, 4, 0, 48, 0 },
	{ "bulldozer", 0x600f12, MODEL_AMD | MODEL_CORE_EXTENSION, 0, 6, 0, 48, 0 },
	{ "zen2", 0x830f10, MODEL_AMD | MODEL_CORE_EXTENSION, 0, 6, 0, 48, 0 },
	{ "zen4", 0xa10f11, MODEL_AMD | MODEL_CORE_EXTENSION | MODEL_PERFMON_V2, 0, 6, 0, 48, 0 },
};

#define MODEL_CPUS (sizeof(model_cpus) / sizeof(*model_cpus))

struct model {
	struct model_cpu cpu;
	__u64 select[MODEL_FIXED], count[MODEL_COUNTERS];
	__u64 fixed_control, global_control, status, trace_control;
	bool masked;
	__u32 fresh; /* counters that have not counted since they were written */

	/* These survive a power cut. */
	__u64 witness[MODEL_COUNTERS]; /* every event that the counter was set to count */
	__u64 writes;
	const char *fault; /* the first */
};

static inline void model_fault(struct model *model, const char *fault)
{
	if (!model->fault)
		model->fault = fault;
}

static inline bool model_has(const struct model *model, enum model_trait trait)
{
	return model->cpu.traits & trait;
}

static inline __u64 model_ones(unsigned int count)
{
	return (1ULL << count) - 1;
}

static inline __u64 model_global_bit(unsigned int counter)
{
	return 1ULL << (counter < MODEL_FIXED ? counter : 32 + counter - MODEL_FIXED);
}

/* The counters' values are undefined after reset, and general ones are globally enabled. */
static inline void model_power_up(struct model *model)
{
	for (unsigned int i = 0; i < MODEL_COUNTERS; i++) {
		model->select[i % MODEL_FIXED] = 0;
		model->count[i] = 0x123456789 * (i + 1);
	}
	model->fixed_control = model->status = model->trace_control = 0;
	model->global_control = model_ones(model->cpu.general);
	model->masked = true;
	model->fresh = 0;
}

static inline struct hprof_x86_leaf model_cpuid(const struct model *model, __u32 leaf)
{
	const struct model_cpu *cpu = &model->cpu;
	bool amd = model_has(model, MODEL_AMD), v2 = model_has(model, MODEL_PERFMON_V2);

	if (leaf == 0 && amd)
		return (struct hprof_x86_leaf){ 0x10, 0x68747541, 0x444d4163, 0x69746e65 };
	if (leaf == 0)
		return (struct hprof_x86_leaf){ 0x16, 0x756e6547, 0x6c65746e, 0x49656e69 };
	if (leaf == 1)
		return (struct hprof_x86_leaf){ .eax = cpu->signature };
	if (leaf == 7)
		return (struct hprof_x86_leaf){ .ebx = model_has(model, MODEL_TRACE) << 25,
						.edx = model_has(model, MODEL_TSX_FORCE_ABORT)
							       << 13 |
						       model_has(model, MODEL_HYBRID) << 15 };
	if (leaf == 0xa && !amd)
		return (struct hprof_x86_leaf){ cpu->version | cpu->general << 8 |
							cpu->width << 16 | 7 << 24,
						cpu->missing_events,
						cpu->version < 5 ? 0 : model_ones(cpu->fixed),
						cpu->fixed | cpu->width << 5 };
	if (leaf == 0x80000000)
		return (struct hprof_x86_leaf){ .eax = v2 ? 0x80000028 : 0x80000008 };
	if (leaf == 0x80000001)
		return (struct hprof_x86_leaf){ .ecx = model_has(model, MODEL_CORE_EXTENSION)
						       << 23 };
	if (leaf == 0x80000022 && v2)
		return (struct hprof_x86_leaf){ .eax = 1,
						.ebx = cpu->general | 16 << 4 | 16 << 10 };
	return (struct hprof_x86_leaf){ ~0U, ~0U, ~0U, ~0U };
}

struct model_register {
	__u64 *value; /* NULL if there is none */
	__u64 writable;
	enum {
		MODEL_PLAIN,
		MODEL_COUNT,
		MODEL_COUNT_32, /* takes the low half, and extends its sign */
		MODEL_CLEARS,
		MODEL_READ_ONLY
	} kind;
};

static inline struct model_register model_intel_register(struct model *model, __u32 msr)
{
	const struct model_cpu *cpu = &model->cpu;
	__u64 counters = model_ones(cpu->general) | model_ones(cpu->fixed) << 32;

	/* Pin control and any-thread are left out: they are deprecated, and no driver's business.
	 */
	if (msr - 0x186 < cpu->general)
		return (struct model_register){ &model->select[msr - 0x186], 0xffd7ffff,
						MODEL_PLAIN };
	if (msr - 0xc1 < cpu->general)
		return (struct model_register){ &model->count[msr - 0xc1], ~0ULL, MODEL_COUNT_32 };
	if (msr - 0x309 < cpu->fixed)
		return (struct model_register){ &model->count[MODEL_FIXED + msr - 0x309],
						model_ones(cpu->width), MODEL_COUNT };
	if (msr == 0x38d)
		return (struct model_register){ &model->fixed_control,
						0xbbbb & model_ones(4 * cpu->fixed), MODEL_PLAIN };
	if (msr == 0x38e)
		return (struct model_register){ &model->status, 0, MODEL_READ_ONLY };
	if (msr == 0x38f)
		return (struct model_register){ &model->global_control, counters, MODEL_PLAIN };
	if (msr == 0x390)
		return (struct model_register){ &model->status, counters | 3ULL << 62,
						MODEL_CLEARS };
	if (msr == 0x570 && model_has(model, MODEL_TRACE))
		return (struct model_register){ &model->trace_control, 0, MODEL_READ_ONLY };
	return (struct model_register){};
}

static inline struct model_register model_amd_register(struct model *model, __u32 msr)
{
	__u64 counters = model_ones(model->cpu.general);
	__u32 index = msr % 4;
	bool is_count = msr & 4;

	if (model_has(model, MODEL_PERFMON_V2) && msr == 0xc0000300)
		return (struct model_register){ &model->status, 0, MODEL_READ_ONLY };
	if (model_has(model, MODEL_PERFMON_V2) && msr == 0xc0000301)
		return (struct model_register){ &model->global_control, counters, MODEL_PLAIN };
	if (model_has(model, MODEL_PERFMON_V2) && msr == 0xc0000302)
		return (struct model_register){ &model->status, counters, MODEL_CLEARS };
	if (model_has(model, MODEL_CORE_EXTENSION) && msr - 0xc0010200 < 2 * model->cpu.general) {
		index = (msr - 0xc0010200) / 2;
		is_count = msr & 1;
	} else if (msr - 0xc0010000 >= 8) {
		return (struct model_register){};
	}
	if (is_count)
		return (struct model_register){ &model->count[index], model_ones(48), MODEL_COUNT };
	return (struct model_register){ &model->select[index], 0x30fffd7ffff, MODEL_PLAIN };
}

static inline struct model_register model_register(struct model *model, __u32 msr)
{
	return model_has(model, MODEL_AMD) ? model_amd_register(model, msr)
					   : model_intel_register(model, msr);
}

static inline __u64 model_read(struct model *model, __u32 msr)
{
	struct model_register found = model_register(model, msr);

	if (found.value && found.kind != MODEL_CLEARS)
		return model_has(model, MODEL_HOLLOW) ? 0 : *found.value;
	model_fault(model, "a read of a register that cannot be read");
	return 0;
}

static inline void model_write(struct model *model, __u32 msr, __u64 value)
{
	struct model_register found = model_register(model, msr);

	model->writes++;
	if (!found.value || found.kind == MODEL_READ_ONLY) {
		model_fault(model, "a write to a register that cannot be written");
	} else if (value & ~found.writable) {
		model_fault(model, "a write to reserved bits");
	} else if (found.kind == MODEL_CLEARS) {
		*found.value &= ~value;
	} else if (found.kind == MODEL_PLAIN) {
		*found.value = value;
	} else {
		*found.value = (found.kind == MODEL_COUNT ? value : (__u64)(__s32)value) &
			       model_ones(model->cpu.width);
		if (*found.value != (value & model_ones(model->cpu.width)))
			model_fault(model, "a count that does not fit in 32 bits");
		model->fresh |= 1U << (found.value - model->count);
	}
}

/* A counter's control in the layout of an event select, or 0 if it is stopped. */
static inline __u64 model_setting(const struct model *model, unsigned int counter)
{
	static const __u64 fixed_events[] = { 0x00c0, 0x003c, 0x0300, 0x0400 };
	__u64 bits;

	if (!(model->global_control & model_global_bit(counter)))
		return 0;
	if (counter < MODEL_FIXED)
		return model->select[counter] >> 22 & 1 ? model->select[counter] : 0;
	bits = model->fixed_control >> 4 * (counter - MODEL_FIXED);
	if (!(bits & 3))
		return 0;
	return fixed_events[counter - MODEL_FIXED] | (bits & 1) << 17 | (bits & 2) << 15 |
	       (bits & 8) << 17;
}

static inline bool model_is_counting(const struct model *model)
{
	for (unsigned int counter = 0; counter < MODEL_COUNTERS; counter++)
		if (model_setting(model, counter))
			return true;
	return false;
}

static inline void model_check_errata(struct model *model, unsigned int counter, __u64 setting)
{
	__u64 left = -model->count[counter] & model_ones(model->cpu.width);
	__u32 event = setting & 0xff, code = setting & 0xffff;
	bool haswell = model_has(model, MODEL_HASWELL_ERRATA);

	if (left < (model_has(model, MODEL_AMD) ? 2 : 32) ||
	    (haswell && code == 0x01c0 && (left < 128 || left % 64)))
		model_fault(model, "a period that an erratum forbids");
	if ((counter == 3 && model_has(model, MODEL_TSX_FORCE_ABORT)) ||
	    (haswell && code == 0x0148 && counter != 2) ||
	    (haswell && code == 0x01c0 && counter != 1) ||
	    (model->cpu.version && counter < MODEL_FIXED && !event) ||
	    (model_has(model, MODEL_UNMASK_LAST) && event == 0xd1 && counter > 3) ||
	    (model->cpu.signature >> 20 == 6 && event == 0x76 && counter > 2))
		model_fault(model, "an event on a counter that cannot count it");
}

/* Lets time pass. Returns a bit for each counter that has sent an NMI on its way. */
static inline __u32 model_run(struct model *model, __u64 cycles, bool user)
{
	__u32 raised = 0;

	for (unsigned int counter = 0; counter < MODEL_COUNTERS; counter++) {
		__u64 setting = model_setting(model, counter), events, count;

		if (!(setting >> (user ? 16 : 17) & 1))
			continue;
		if (model->fresh >> counter & 1)
			model_check_errata(model, counter, setting);
		model->fresh &= ~(1U << counter);
		events = cycles * ((setting & 0xff) == 0xc0 ? MODEL_INSTRUCTIONS_A_CYCLE : 1);
		count = model->count[counter] + events;
		model->witness[counter] += events;
		model->count[counter] = count & model_ones(model->cpu.width);
		if (!(count >> model->cpu.width))
			continue;
		/* An overflow that finds LVTPC masked, or its last one unacknowledged, is not sent.
		 */
		if (setting >> 20 & 1 && !model->masked &&
		    !(model->status & model_global_bit(counter))) {
			raised |= 1U << counter;
			model->masked = !model_has(model, MODEL_AMD);
		}
		if (model->cpu.version || model_has(model, MODEL_PERFMON_V2))
			model->status |= model_global_bit(counter);
	}
	return raised;
}

/* For when the driver is at rest and no NMI is on its way: will each counter interrupt again? */
static inline void model_check_armed(struct model *model)
{
	for (unsigned int counter = 0; counter < MODEL_COUNTERS; counter++) {
		if (!model_setting(model, counter))
			continue;
		if (model->masked)
			model_fault(model, "LVTPC was left masked");
		if (model->status & model_global_bit(counter))
			model_fault(model, "an overflow was not acknowledged");
		if (!(model->count[counter] >> (model->cpu.width - 1)))
			model_fault(model, "a counter was not reloaded");
	}
}

#endif /* X86_MODEL_H */
