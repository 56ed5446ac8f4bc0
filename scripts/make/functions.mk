# SPDX-License-Identifier: GPL-2.0-only
# What `hprof cc` links: the compiler's hooks, and the library that they call.

FUNCTION_OBJECTS := $(patsubst %,$(RUNTIME)/user/runtime/%.o,functions/calls functions/index \
	regions/filter)

tools: $(BUILD)/lib/hprof/libhprof-functions.so $(BUILD)/lib/hprof/hooks.o

$(BUILD)/lib/hprof/libhprof-functions.so: $(FUNCTION_OBJECTS) $(REGION_LIBRARY)
	@mkdir -p $(@D)
	$(call say,LD,$@)$(RELEASE_LD) -shared -Wl,-z,defs,-z,nodelete,-soname,$(@F) \
		$(FUNCTION_OBJECTS) $(REGION_LINK) -o $@

# It goes into users' programs, whatever CFLAGS hprof itself is built with.
$(BUILD)/lib/hprof/hooks.o: user/runtime/functions/hooks.c user/runtime/functions/hooks.h \
		$(BUILD)/obj/linker
	@mkdir -p $(@D)
	$(call say,CC,$@)$(CC) $(SYSROOT_FLAGS) $(SOURCE_FLAGS) -O2 -fPIC -fno-plt \
		-fvisibility=hidden -c $< -o $@
