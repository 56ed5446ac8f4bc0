// SPDX-License-Identifier: GPL-2.0-only
/* The command line of the two recorders. Flags are perf's wherever perf has one. */
#include "cmd/record_options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <strings.h>

#include <hprof/abi.h>

#include "base/text.h"
#include "cmd/commands.h"
#include "cmd/option_errors.h"
#include "cmd/option_values.h"
#include "cmd/record_complete.h"
#include "cmd/record_key.h"
#include "cmd/record_rotation.h"
#include "cmd/region_options.h"
#include "cmd/upload_options.h"
#include "recorder/filter_file.h"
#include "source/request.h"

#define MAX_TAGS 256
#define UPLOAD_RETRIES 3

const char record_options_help[] =
	"  -a, --system-wide       every process and the kernel, on every CPU\n"
	"  -C, --cpu CPUS          only these CPUs, such as 0,2-5; without -p it implies -a\n"
	"  -G, --cgroup NAME       only this cgroup and those below it; it implies -a\n"
	"  -e, --event EVENT,...   cycles, cpu-clock, PAPI_L2_DCM, rNNN, or any in `hprof\n"
	"                          list`, with :u or :k (default: cycles, else cpu-clock)\n"
	"  -F, --freq HZ           samples a second on a busy CPU (default 4000)\n"
	"  -c, --count PERIOD      events between samples, instead of -F\n"
	"      --fixed-period      do not vary the period from one sample to the next\n"
	"  -g, --call-graph MODE   whole call stacks; no frame pointers are needed, and every\n"
	"                          MODE of perf's means the same\n"
	"      --off-cpu           also time every wait, with the stack that waited (module)\n"
	"      --heap[=SIZE]       the heap instead of time: allocated, peak, live and leaked\n"
	"                          bytes by stack; exact, or one sample in each SIZE, as 512K\n"
	"      --data              also the address of the data, where the event has one\n"
	"  -d, --duration TIME     stop recording after that long\n"
	"      --embed             put the sampled binaries and their debug files in FILE\n"
	"      --tag NAME=VALUE    store a label with the run\n"
	"      --project NAME      what a warehouse files the run under: by default the git\n"
	"      --commit ID         repository that holds the program, its commit and its\n"
	"      --branch NAME       branch, or else those of the CI job\n"
	"      --workload NAME     and what was run: by default the program's name\n"
	"      --auto-tags, --no-auto-tags  find those out, and store the commit author's\n"
	"                          name and e-mail address (the default), or do not\n"
	"  -m, --mmap-pages SIZE   each ring's size, in pages or with K, M or G\n"
	"  -o, --output FILE       default " DEFAULT_RECORDING
	"; an earlier FILE moves to FILE.old\n"
	"      --rotate WHEN       begin a new file, FILE.STAMP, after a time such as 10m, a size\n"
	"                          such as 100M, or at each SIGUSR2 with `signal`; perf's\n"
	"                          --switch-output[=WHEN] is the same\n"
	"      --disk-budget SIZE  delete the oldest of those files to stay within SIZE\n"
	"      --switch-max-files N  or to keep N of them\n"
	"      --control PATH      make a socket there for `hprof control`\n"
	"      --paused            take no samples until `hprof control PATH start`, or the\n"
	"                          program's hprof_resume()\n"
	"      --trace             keep every event of regions and MPI, not only their sums\n"
	"      --trace-buffer SIZE  each thread's ring for those events (default 1M)\n"
	"      --filter FILE       leave out functions and regions, by rules in Score-P's syntax\n"
	"      --region-counters EVENT,...  count these exactly in each region\n"
	"      --mpi, --no-mpi     record MPI calls, or do not (default: under mpirun or srun)\n"
	"      --upload URL        send the run, or each file, to hprof serve there; what does\n"
	"                          not arrive waits in the spool for the next upload\n"
	"      --upload-with WHAT  sources (default) sends the text of sampled source files;\n"
	"                          lines only their code and line numbers; names neither\n"
	"      --upload-timeout TIME  the most that it adds to the job (default 30s)\n" SPOOL_OPTIONS_HELP
	"      --dry-run           print what would run and be recorded, and do neither\n"
	"  -q, --quiet             say nothing unless something fails or is lost\n"
	"  -h, --help, --version\n";

enum {
	OPTION_CALL_GRAPH = UCHAR_MAX + 1,
	OPTION_AUTO_TAGS,
	OPTION_BRANCH,
	OPTION_COMMIT,
	OPTION_CONTROL,
	OPTION_DATA,
	OPTION_DISK_BUDGET,
	OPTION_DRY_RUN,
	OPTION_EMBED,
	OPTION_FILTER,
	OPTION_FIXED_PERIOD,
	OPTION_HEAP,
	OPTION_MAX_FILES,
	OPTION_MPI,
	OPTION_NO_AUTO_TAGS,
	OPTION_NO_MPI,
	OPTION_OFF_CPU,
	OPTION_PAUSED,
	OPTION_PROJECT,
	OPTION_REGION_COUNTERS,
	OPTION_ROTATE,
	OPTION_SOURCE,
	OPTION_SWITCH_OUTPUT,
	OPTION_TAG,
	OPTION_TRACE,
	OPTION_TRACE_BUFFER,
	OPTION_VERSION,
	OPTION_WORKLOAD,
};

static const struct option long_options[] = {
	{ "all-cpus", no_argument, NULL, 'a' },
	{ "auto-tags", no_argument, NULL, OPTION_AUTO_TAGS },
	{ "branch", required_argument, NULL, OPTION_BRANCH },
	{ "call-graph", required_argument, NULL, OPTION_CALL_GRAPH },
	{ "cgroup", required_argument, NULL, 'G' },
	{ "commit", required_argument, NULL, OPTION_COMMIT },
	{ "control", required_argument, NULL, OPTION_CONTROL },
	{ "count", required_argument, NULL, 'c' },
	{ "cpu", required_argument, NULL, 'C' },
	{ "data", no_argument, NULL, OPTION_DATA },
	{ "disk-budget", required_argument, NULL, OPTION_DISK_BUDGET },
	{ "dry-run", no_argument, NULL, OPTION_DRY_RUN },
	{ "duration", required_argument, NULL, 'd' },
	{ "embed", no_argument, NULL, OPTION_EMBED },
	{ "event", required_argument, NULL, 'e' },
	{ "filter", required_argument, NULL, OPTION_FILTER },
	{ "fixed-period", no_argument, NULL, OPTION_FIXED_PERIOD },
	{ "freq", required_argument, NULL, 'F' },
	{ "heap", optional_argument, NULL, OPTION_HEAP },
	{ "help", no_argument, NULL, 'h' },
	{ "mmap-pages", required_argument, NULL, 'm' },
	{ "mpi", no_argument, NULL, OPTION_MPI },
	{ "no-auto-tags", no_argument, NULL, OPTION_NO_AUTO_TAGS },
	{ "no-mpi", no_argument, NULL, OPTION_NO_MPI },
	{ "off-cpu", no_argument, NULL, OPTION_OFF_CPU },
	{ "output", required_argument, NULL, 'o' },
	{ "paused", no_argument, NULL, OPTION_PAUSED },
	{ "pid", required_argument, NULL, 'p' },
	{ "project", required_argument, NULL, OPTION_PROJECT },
	{ "quiet", no_argument, NULL, 'q' },
	{ "region-counters", required_argument, NULL, OPTION_REGION_COUNTERS },
	{ "rotate", required_argument, NULL, OPTION_ROTATE },
	{ "source", required_argument, NULL, OPTION_SOURCE },
	{ "switch-max-files", required_argument, NULL, OPTION_MAX_FILES },
	{ "switch-output", optional_argument, NULL, OPTION_SWITCH_OUTPUT },
	{ "system-wide", no_argument, NULL, 'a' },
	{ "tag", required_argument, NULL, OPTION_TAG },
	{ "trace", no_argument, NULL, OPTION_TRACE },
	{ "trace-buffer", required_argument, NULL, OPTION_TRACE_BUFFER },
	{ "upload", required_argument, NULL, OPTION_UPLOAD_URL },
	{ "upload-timeout", required_argument, NULL, OPTION_UPLOAD_TIMEOUT },
	{ "upload-with", required_argument, NULL, OPTION_UPLOAD_WITH },
	SPOOL_OPTIONS,
	{ "version", no_argument, NULL, OPTION_VERSION },
	{ "workload", required_argument, NULL, OPTION_WORKLOAD },
	{ 0 },
};

struct parser {
	struct record_options *options;
	struct source_request *request;
	struct event_choices events;
	bool is_at_variables;
};

static struct error *parse_frequency(const char *text, uint64_t *frequency_hz)
{
	*frequency_hz = HPROF_MAX_FREQUENCY;
	return strcasecmp(text, "max") ? option_count("-F", text, HPROF_MAX_FREQUENCY, frequency_hz)
				       : NULL;
}

static struct error *parse_ring_size(const char *text, size_t *bytes)
{
	static const char units[] = "BKMG";
	char *end;
	uint64_t count = isdigit((unsigned char)*text) ? strtoull(text, &end, 10) : 0;
	uint64_t unit = sysconf(_SC_PAGESIZE);

	if (count && *end) {
		const char *known = end[1] ? NULL : strchr(units, toupper((unsigned char)*end));

		unit = known ? UINT64_C(1) << 10 * (known - units) : UINT64_MAX;
	}
	if (!count || count > HPROF_MAX_RING_BYTES / unit)
		return error_new(
			"-m takes a number of pages, or a size such as 8M up to 1G, not '%s'",
			text);
	*bytes = count * unit;
	return NULL;
}

static struct error *parse_call_graph(const char *mode, bool *stacks)
{
	static const char *const modes[] = { "no", "dwarf", "fp", "lbr" };
	size_t length = strcspn(mode, ",");

	for (size_t i = 0; i < ARRAY_SIZE(modes); i++) {
		if (length == strlen(modes[i]) && !strncasecmp(mode, modes[i], length)) {
			*stacks = i;
			return NULL;
		}
	}
	return error_new("--call-graph takes dwarf, fp, lbr or no, not '%s'; -g needs no mode",
			 mode);
}

static struct error *parse_tag(struct parser *parser, const char *text)
{
	size_t length;

	TRY(option_tag(text, &length));
	if (parser->options->tags.count >= MAX_TAGS || strlen(text) > MAX_TAG_BYTES)
		return error_new(
			"a run can have %d tags of %d bytes each; use fewer or shorter ones",
			MAX_TAGS, MAX_TAG_BYTES);
	return record_key_add_tag(parser->options, !parser->is_at_variables, "%s", text);
}

static const char *name_of(int option)
{
	const struct option *known = long_options;

	while (known->val != option)
		known++;
	return known->name;
}

/* The option is named as its tag is. An empty value is a variable that a script has not set. */
static struct error *take_key(struct parser *parser, int option, const char *value)
{
	return *value ? record_key_add_tag(parser->options, !parser->is_at_variables, "%s=%s",
					   name_of(option), value)
		      : NULL;
}

static struct error *take_upload_option(struct parser *parser, int option, const char *value)
{
	char flag[32];

	snprintf(flag, sizeof(flag), "--%s", name_of(option));
	return upload_options_take(&parser->options->upload, option, flag, value);
}

static struct error *check_control_path(const char *path)
{
	if (*path && !text_starts_with(path, "fifo:") && !text_starts_with(path, "fd:"))
		return NULL;
	return error_new(
		"--control takes the path of a socket to make, not '%s'; then use hprof control PATH",
		path);
}

static struct error *take_filter(const char *path, struct session_options *session)
{
	if (session->experiment.filter)
		return error_new("--filter takes one file; join the two with cat");
	session->experiment.filter = path;
	return filter_publish(path);
}

static struct error *take_option(struct parser *parser, int option, const char *value)
{
	struct session_options *session = &parser->options->session;
	struct source_request *request = parser->request;

	if (is_upload_option(option))
		return take_upload_option(parser, option, value);
	switch (option) {
	case 'c':
		return option_count("-c", value, HPROF_MAX_PERIOD, &parser->events.period);
	case 'C':
		return option_cpus(value, &parser->options->cpus, &request->cpus_size);
	case 'G':
		return option_cgroup(value, &parser->options->cgroup);
	case 'd':
		return option_duration("-d", value, &session->duration_ns);
	case 'e':
		return request_add_names(request, value);
	case 'F':
		return parse_frequency(value, &parser->events.frequency_hz);
	case 'm':
		return parse_ring_size(value, &request->ring_bytes);
	case 'p':
		return option_pid(value, &request->pid);
	case OPTION_CALL_GRAPH:
		return parse_call_graph(value, &request->stacks);
	case OPTION_TAG:
		return parse_tag(parser, value);
	case OPTION_PROJECT:
	case OPTION_WORKLOAD:
	case OPTION_COMMIT:
	case OPTION_BRANCH:
		return take_key(parser, option, value);
	case OPTION_AUTO_TAGS:
	case OPTION_NO_AUTO_TAGS:
		parser->options->without_auto_tags = option == OPTION_NO_AUTO_TAGS;
		return NULL;
	case 'o':
		session->output = value;
		return *value ? NULL : error_new("-o needs the name of a file");
	case OPTION_ROTATE:
		return rotation_parse("--rotate", value, &session->rotation);
	case OPTION_SWITCH_OUTPUT:
		return rotation_parse("--switch-output", value ?: "signal", &session->rotation);
	case OPTION_DISK_BUDGET:
		return option_size("--disk-budget", value, &session->rotation.limits.bytes);
	case OPTION_MAX_FILES:
		return option_count("--switch-max-files", value, INT_MAX,
				    &session->rotation.limits.files);
	case OPTION_CONTROL:
		session->control = value;
		return check_control_path(value);
	case OPTION_FILTER:
		return take_filter(value, session);
	case OPTION_TRACE_BUFFER:
		return region_option_buffer(value, &session->trace);
	case OPTION_REGION_COUNTERS:
		return region_option_counters(value, &session->trace);
	case OPTION_MPI:
	case OPTION_NO_MPI:
		session->mpi = option == OPTION_MPI ? WRAP_ALWAYS : WRAP_NEVER;
		return NULL;
	case OPTION_HEAP:
		parser->events.heap = true;
		parser->events.heap_period = 0;
		return value && strcasecmp(value, "exact")
			       ? option_size("--heap", value, &parser->events.heap_period)
			       : NULL;
	case OPTION_SOURCE:
		parser->options->source = value;
		return NULL;
	default:
		request->system_wide |= option == 'a';
		request->stacks |= option == 'g';
		request->fixed_period |= option == OPTION_FIXED_PERIOD;
		request->data_addresses |= option == OPTION_DATA;
		request->paused |= option == OPTION_PAUSED;
		session->quiet |= option == 'q';
		session->trace.keeps_events |= option == OPTION_TRACE;
		session->dry_run |= option == OPTION_DRY_RUN;
		session->embed |= option == OPTION_EMBED;
		parser->events.off_cpu |= option == OPTION_OFF_CPU;
		return NULL;
	}
}

static struct error *take_variable(void *parser, int option, const char *value)
{
	return take_option(parser, option, value);
}

static void note_flag(struct settings *settings, int option, const char *value)
{
	if (option == 'g')
		option = OPTION_CALL_GRAPH;
	if (option == OPTION_HEAP)
		value = value ?: "exact";
	if (option == OPTION_SWITCH_OUTPUT) {
		option = OPTION_ROTATE;
		value = value ?: "signal";
	}
	for (const struct option *known = long_options; known->name; known++)
		if (known->val == option)
			settings_note_flag(settings, known->name, value);
}

static bool is_size(const char *word)
{
	SCOPED(drop_error) struct error *error = option_size("", word, &(uint64_t){ 0 });

	return !error;
}

int record_options_parse(int argc, char **argv, const char *program, void (*print_help)(void),
			 struct record_options *options)
{
	struct parser parser = { .options = options, .request = &options->session.request };
	struct error *error =
		options->reads_variables ? settings_init(&options->settings, long_options) : NULL;

	options->session.output = DEFAULT_RECORDING;
	options->upload = (struct upload_options){ .spool_bytes = UPLOAD_SPOOL_BYTES,
						   .timeout_ns = UPLOAD_TIMEOUT_NS,
						   .retries = UPLOAD_RETRIES,
						   .is_unattended = true };
	optind = 0;
	while (!error) {
		int option =
			getopt_long(argc, argv, "+:ac:C:d:e:F:gG:hm:o:p:q", long_options, NULL);

		if (option == -1)
			break;
		if (option == ':' || option == '?')
			return option_reject(option, argv, long_options, program);
		if (option == 'h')
			print_help();
		else if (option == OPTION_VERSION)
			printf("%s %s\n", program, HPROF_VERSION);
		if (option == 'h' || option == OPTION_VERSION)
			return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
		/* perf wants an equals sign here, and would take `1h` for the command. */
		if (option == OPTION_SWITCH_OUTPUT && !optarg && optind < argc &&
		    rotation_is_named(argv[optind]))
			optarg = argv[optind++];
		if (option == OPTION_HEAP && !optarg && optind < argc && is_size(argv[optind]))
			optarg = argv[optind++];
		note_flag(&options->settings, option, optarg);
		error = take_option(&parser, option, optarg);
	}
	parser.is_at_variables = true;
	if (!error)
		error = settings_take_variables(&options->settings, take_variable, &parser);
	if (!error)
		error = record_complete(options, parser.events, argv + optind);
	if (error)
		return option_complain(error);
	record_advise(options);
	return RECORD_GO_ON;
}

void record_options_free(struct record_options *options)
{
	vector_for_each(tag, &options->tags)
		free((char *)tag->key);
	vector_free(&options->tags);
	buffer_free(&options->output);
	buffer_free(&options->configuration);
	settings_free(&options->settings);
	upload_options_free(&options->upload);
	free(options->cpus);
	free(options->cgroup);
}
