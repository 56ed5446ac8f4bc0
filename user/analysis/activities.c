// SPDX-License-Identifier: GPL-2.0-only
/* Lists of names, with '|' between. A '*' at either end of one stands for any text. */
#include "analysis/activities.h"

#include <string.h>

#include "base/text.h"

struct names {
	enum activity activity;
	const char *patterns;
};

/* Without what bare_name() takes off. */
static const struct names library_functions[] = {
	{ ACTIVITY_ALLOCATOR,
	  "malloc|calloc|realloc|reallocarray|free|cfree|memalign|posix_memalign|aligned_alloc|"
	  "valloc|int_malloc|int_free*|int_realloc|int_memalign|malloc_consolidate|sysmalloc|"
	  "unlink_chunk|operator new*|operator delete*|rust_alloc*|rust_dealloc|rust_realloc|"
	  "rdl_alloc*|rdl_dealloc|je_*|tc_malloc|tc_free|tcmalloc::*|mi_malloc*|mi_free|"
	  "for_alloc_allocatable|for_dealloc_allocatable|runtime.mallocgc*|runtime.gcBgMarkWorker*" },
	{ ACTIVITY_COPIES, "memcpy|memcpy_*|memmove|memmove_*|mempcpy|mempcpy_*|memset|memset_*|"
			   "bzero|intel_fast_mem*|gfortran_internal_pack*|"
			   "gfortran_internal_unpack*|runtime.memmove|runtime.memclr*" },
	{ ACTIVITY_MATHS,
	  "exp|expf|exp2|exp10|expm1|log|logf|log2|log10|log1p|pow|powf|sin|sinf|cos|cosf|tan|tanf|"
	  "sincos|sincosf|asin|acos|atan|atanf|atan2|atan2f|sinh|cosh|tanh|tanhf|erf|erfc|cbrt|"
	  "hypot|fmod|lgamma|tgamma|cexp|cpow|cabs|muldc3|divdc3|mulsc3|divsc3|ieee754_*|sin_fma|"
	  "cos_fma|tan_fma|atan_fma|sincos_fma|exp_fma|log_fma|pow_fma|expf_fma|logf_fma|svml_*" },
	{ ACTIVITY_EXCEPTIONS, "cxa_throw|cxa_rethrow|cxa_allocate_exception|cxa_begin_catch|"
			       "cxa_end_catch|Unwind_*|gxx_personality_v0|std::__throw_*" },
	{ ACTIVITY_FORMATTING,
	  "printf|fprintf|sprintf|snprintf|vfprintf*|vsnprintf*|printf_chk|fprintf_chk|sprintf_chk|"
	  "snprintf_chk|printf_fp*|isoc99_*|isoc23_*|sscanf|fscanf|vfscanf*|strtod*|mpn_*|"
	  "std::num_put<*|std::num_get<*|std::ostream::_M_insert*|std::istream::_M_extract*|"
	  "gfortran_st_write*|gfortran_st_read*|gfortran_transfer_*" },
	{ ACTIVITY_LOCKS,
	  "pthread_mutex_lock*|pthread_mutex_unlock*|pthread_mutex_trylock|pthread_mutex_timedlock|"
	  "pthread_spin_*|pthread_rwlock_*|pthread_cond_*|pthread_barrier_wait|lll_lock*|"
	  "lll_unlock*|sem_wait|sem_post|new_sem_*|mtx_lock|mtx_unlock|sched_yield|omp_set_lock|"
	  "omp_unset_lock|GOMP_critical_*|GOMP_atomic_*|kmpc_critical*|std::mutex::*|"
	  "std::atomic_flag::*|std::__atomic_base<*|std::atomic<*|aarch64_cas*|aarch64_swp*|"
	  "aarch64_ldadd*|sync.(*Mutex).*|sync.(*RWMutex).*" },
	{ ACTIVITY_OPENMP, "GOMP_barrier*|gomp_barrier_*|gomp_team_barrier_*|gomp_team_end|"
			   "kmpc_barrier|kmp_fork_barrier|kmp_join_barrier|kmp_barrier|"
			   "!$omp barrier*|!$omp ibarrier*|!$omp implicit barrier*" },
	{ ACTIVITY_MPI, "MPI_*|PMPI_*" },
	{ ACTIVITY_JOINING, "pthread_join|pthread_clockjoin_ex|pthread_timedjoin_ex|thrd_join|"
			    "std::thread::join|wait|wait3|wait4|waitpid|waitid|system|pclose" },
	{ ACTIVITY_SYSTEM_CALLS,
	  "syscall|read|write|readv|writev|pread64|pwrite64|open|open64|close|fsync|mmap|mmap64|"
	  "munmap|ioctl|poll|ppoll|select|epoll_wait|accept|connect|send|sendto|sendmsg|recv|"
	  "recvfrom|recvmsg|sleep|usleep|nanosleep|clock_nanosleep" },
	{ ACTIVITY_LOADER, "dlopen|dlmopen|dlclose|dlsym|dlvsym|dl_start|dl_relocate_object|"
			   "dl_lookup_symbol_x|do_lookup_x|dl_runtime_resolve*" },
};

static const struct names kernel_functions[] = {
	{ ACTIVITY_PAGE_FAULTS,
	  "asm_exc_page_fault|exc_page_fault|page_fault|async_page_fault|do_page_fault|"
	  "do_user_addr_fault|handle_mm_fault|__handle_mm_fault|do_anonymous_page|el0_da|"
	  "do_mem_abort|clear_page*|clear_huge_page" },
	{ ACTIVITY_SYSTEM_CALLS, "entry_SYSCALL*|entry_SYSENTER*|do_syscall_64|system_call*|"
				 "syscall_*|x64_sys_call|el0_svc*|__x64_sys_*|__arm64_sys_*" },
};

static const struct names libraries[] = {
	{ ACTIVITY_ALLOCATOR, "libjemalloc*|libtcmalloc*|libmimalloc*|libtbbmalloc*" },
	{ ACTIVITY_MATHS, "libm.so*|libm-2*|libmvec*|libimf*|libsvml*|libamdlibm*|libquadmath*" },
	{ ACTIVITY_OPENMP, "libgomp*|libomp.so*|libiomp5*" },
	{ ACTIVITY_MPI, "libhprof-mpi*|libmpi.so*|libmpi_*|libmpich*|libopen-pal*" },
	{ ACTIVITY_LOADER, "ld-linux*|ld-2*|ld-musl*" },
};

static bool matches(const char *text, size_t length, const char *pattern, size_t size)
{
	bool any_start = *pattern == '*', any_end = pattern[size - 1] == '*';

	pattern += any_start;
	size -= any_start + any_end;
	if (any_start)
		return memmem(text, length, pattern, size);
	return (any_end ? length >= size : length == size) && !memcmp(text, pattern, size);
}

static bool is_among(const char *text, size_t length, const char *patterns)
{
	for (size_t size; *patterns; patterns += size + !!patterns[size]) {
		size = strchrnul(patterns, '|') - patterns;
		if (matches(text, length, patterns, size))
			return true;
	}
	return false;
}

static enum activity look_up(const char *name, size_t length, const struct names *table,
			     size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (is_among(name, length, table[i].patterns))
			return table[i].activity;
	return ACTIVITY_WORK;
}

/* glibc's own names for malloc are such as __GI___libc_malloc. */
static const char *bare_name(const char *name)
{
	if (*name != '_')
		return name;
	name += strspn(name, "_");
	if (text_starts_with(name, "GI_"))
		name += strlen("GI") + strspn(name + strlen("GI"), "_");
	return text_starts_with(name, "libc_") ? name + strlen("libc_") : name;
}

enum activity activity_of_library_function(const char *name)
{
	name = bare_name(name);
	/* After the @ comes "plt", or a version. */
	return look_up(name, strcspn(name, "@"), library_functions, ARRAY_SIZE(library_functions));
}

enum activity activity_of_own_function(const char *name)
{
	/* Template arguments and parameters may name a lock that the function only uses. */
	return is_among(name, strcspn(name, "<("),
			"*spin_lock*|*spinlock*|*SpinLock*|*Spinlock*|*spin_wait*|*spin_mutex*|"
			"cpu_relax|_mm_pause")
		       ? ACTIVITY_LOCKS
		       : ACTIVITY_WORK;
}

enum activity activity_of_kernel_function(const char *name)
{
	size_t length = strlen(name) - (text_ends_with(name, "_[k]") ? strlen("_[k]") : 0);

	return look_up(name, length, kernel_functions, ARRAY_SIZE(kernel_functions));
}

enum activity activity_of_library(const char *file_name)
{
	return look_up(file_name, strlen(file_name), libraries, ARRAY_SIZE(libraries));
}

bool is_runtime_library(const char *file_name)
{
	return activity_of_library(file_name) ||
	       is_among(file_name, strlen(file_name),
			"libc.so*|libc-2*|libpthread*|libdl.so*|libdl-2*|librt.so*|libstdc++*|"
			"libc++*|libgcc_s*|libgfortran*|libhprof-runtime*");
}

bool is_system_image(const char *path)
{
	return is_among(path, strlen(path),
			"/usr/lib*|/lib/*|/lib64/*|*/site-packages/*|*/dist-packages/*");
}

bool is_installed_program(const char *path)
{
	return is_among(path, strlen(path), "/usr/bin/*|/usr/sbin/*|/bin/*|/sbin/*");
}

bool is_system_source(const char *path)
{
	return is_among(
		path, strlen(path),
		"/usr/include/*|/usr/lib*|/usr/local/include/*|/usr/local/go/*|/usr/share/*|"
		"*/include/c++/*|*/lib/gcc/*|*/lib/clang/*|/rustc/*|*/.cargo/registry/*|"
		"*/go/pkg/mod/*|*/src/runtime/*|*/sysdeps/*|*/libstdc++-v3/*|*/libgcc/*|"
		"*/Eigen/src/*|*/include/boost/*");
}

bool is_reserved_name(const char *name)
{
	return is_among(name, strlen(name),
			"_*|[*|std::*|core::*|alloc::*|runtime.*|*@plt*|start_thread|clone|clone3");
}
