// SPDX-License-Identifier: GPL-2.0-only
/* Makes the requests, and explains their failures. */
#include "source/module_device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

static struct error *cannot_open(int code, const char *instead)
{
	if (code == ENOENT && !access("/sys/module/hprof", F_OK))
		return error_coded(ENODEV, "the module is loaded but " HPROF_DEVICE
					   " does not exist; in a container, pass the device in");
	if (code == ENOENT || code == ENODEV || code == ENXIO)
		return error_coded(
			ENOENT,
			"the hprof module is not loaded; load it with `insmod hprof.ko`, or %s",
			instead);
	if (code == EACCES || code == EPERM)
		return error_coded(
			EACCES,
			"no permission to open " HPROF_DEVICE
			", which takes root's capabilities and a kernel that is not locked down; run as root, or %s",
			instead);
	return error_os(code, "cannot open " HPROF_DEVICE);
}

struct error *module_device_open(int *device, struct hprof_info *info, const char *instead)
{
	*device = open(HPROF_DEVICE, O_RDWR | O_CLOEXEC);
	if (*device < 0)
		return cannot_open(errno, instead);

	*info = (struct hprof_info){ .size = sizeof(*info) };
	if (ioctl(*device, HPROF_IOC_INFO, info))
		return error_coded(errno, HPROF_DEVICE
				   " does not answer as the hprof module does: %m; "
				   "load the hprof.ko that was built with this program");
	if (info->abi_version != HPROF_ABI_VERSION)
		return error_new(
			"the loaded module has ABI version %u and this program needs %u; run `rmmod hprof`, and load the hprof.ko that was built with this program",
			info->abi_version, HPROF_ABI_VERSION);
	info->backend[sizeof(info->backend) - 1] = '\0';
	return NULL;
}

struct hprof_event module_device_event(const struct event *event)
{
	return (struct hprof_event){
		.type = event->type,
		.config = event->config,
		.config1 = event->config1,
		.flags = (event->exclude_user ? HPROF_EVENT_EXCLUDE_USER : 0) |
			 (event->exclude_kernel ? HPROF_EVENT_EXCLUDE_KERNEL : 0),
	};
}

struct error *module_device_configure(int device, struct hprof_config *config)
{
	config->refused_event = 0;
	if (!ioctl(device, HPROF_IOC_CONFIGURE, config))
		return NULL;
	if (!config->reason[0])
		return error_os(errno, "the module refused to %s",
				config->flags & HPROF_CONFIG_COUNT ? "count" : "record");
	return error_coded(errno, "%.*s", HPROF_TEXT_SIZE, config->reason);
}

struct error *module_device_open_ring(int device, unsigned int cpu, uint32_t flags, int *ring)
{
	struct hprof_open_ring request = { .size = sizeof(request), .flags = flags, .cpu = cpu };

	*ring = ioctl(device, HPROF_IOC_OPEN_RING, &request);
	return *ring < 0 ? error_os(errno, "cannot open the module's ring of CPU %u", cpu) : NULL;
}

struct error *module_device_read_ledger(int device, unsigned int cpu, unsigned int event,
					struct hprof_ledger *ledger, bool *disturbed)
{
	struct hprof_read_ledger request = { .size = sizeof(request), .cpu = cpu, .event = event };

	if (ioctl(device, HPROF_IOC_LEDGER, &request))
		return error_os(errno, "cannot read the module's ledger");
	*ledger = request.ledger;
	*disturbed = request.flags & HPROF_LEDGER_DISTURBED;
	return NULL;
}
