# SPDX-License-Identifier: GPL-2.0-only

obj-m := hprof.o

hprof-y := kmod/main.o

ccflags-y := -I$(src)/include -I$(src)/kmod
