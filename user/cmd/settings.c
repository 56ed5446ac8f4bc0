// SPDX-License-Identifier: GPL-2.0-only
/* Reads the HPROF_ variables, and remembers where each value came from. */
#include "cmd/settings.h"

#include <ctype.h>
#include <strings.h>

#include "base/message.h"
#include "base/spelling.h"
#include "base/text.h"
#include "cmd/commands.h"

#define PREFIX "HPROF_"
#define NEGATION "no-"
#define BLANKS " \t\r\n"
#define MIN_COMMON_START 4

struct usual_value {
	const char *name, *text;
};

/* Lists of names begin and end with a space. */
static const char without_variable[] = " all-cpus dry-run help switch-output version ";
static const char repeatable[] = " event region-counters tag ";

/* A flag overrules the variables of the others in its group, too. */
static const char *const rivals[] = { " count freq heap ", " event heap ", " heap off-cpu ",
				      " cgroup pid system-wide " };

/* Secrets, what a recorder tells its command, and what steers hprof's own tests. */
static const char unlisted[] =
	" TOKEN DB RECORDER RECORDER_FILTER RUNTIME BUILD LAB_CACHE MACHINES SAMPLES SEED STEPS ";

static const struct usual_value usual_of_flags[] = {
	{ "call-graph", "no" },
	{ "event", "cycles, or else cpu-clock" },
	{ "freq", "4000" },
	{ "mpi", "under mpirun or srun" },
	{ "source", "auto" },
	{ "output", DEFAULT_RECORDING },
	{ "trace-buffer", "1M" },
	{ "auto-tags", "yes" },
	{ "upload-with", "sources" },
	{ "upload-timeout", "30" },
	{ "spool", "~/.local/state/hprof/spool" },
	{ "spool-size", "1G" },
};

static const struct usual_value without_flag[] = {
	{ "cache", "~/.cache/hprof" },	       { "cache-size", "2G" },
	{ "meeting-dir", "beside the files" }, { "no-io-uring", "" },
	{ "pager", "$PAGER, or else less" },   { "peer-timeout", "60" },
	{ "job", "the launcher's" },	       { "rank", "the launcher's" },
	{ "ranks", "the launcher's" },	       { "git-timeout", "2" },
};

static bool has_word(const char *list, const char *word, size_t length)
{
	for (; list[1]; list = strchr(list + 1, ' '))
		if (!strncmp(list + 1, word, length) && list[1 + length] == ' ')
			return true;
	return false;
}

static bool lists(const char *list, const struct option *option)
{
	return option && has_word(list, option->name, strlen(option->name));
}

static struct error *add(struct settings *settings, const char *name, const struct option *option,
			 const char *usual)
{
	struct setting setting = { .option = option, .usual = usual };

	snprintf(setting.variable, sizeof(setting.variable), PREFIX "%s", name);
	for (char *letter = setting.variable; *letter; letter++)
		*letter = (char)(*letter == '-' ? '_' : toupper(*letter));
	TRY_ALLOC(vector_push(&settings->all, setting));
	return NULL;
}

static const char *usual_of(const struct option *option)
{
	for (size_t i = 0; i < ARRAY_SIZE(usual_of_flags); i++)
		if (!strcmp(option->name, usual_of_flags[i].name))
			return usual_of_flags[i].text;
	return option->has_arg == required_argument ? "" : "no";
}

static bool is_named(const struct setting *setting, const char *name)
{
	return setting->option && !strcmp(setting->option->name, name);
}

static struct setting *negated_by(const struct settings *settings, const char *name)
{
	vector_for_each(setting, &settings->all)
		if (text_starts_with(name, NEGATION) && is_named(setting, name + strlen(NEGATION)))
			return setting;
	return NULL;
}

struct error *settings_init(struct settings *settings, const struct option *options)
{
	for (const struct option *option = options; option->name; option++) {
		struct setting *negated = negated_by(settings, option->name);

		if (negated)
			negated->negation = option;
		else if (!lists(without_variable, option))
			TRY(add(settings, option->name, option, usual_of(option)));
	}
	for (size_t i = 0; i < ARRAY_SIZE(without_flag); i++)
		TRY(add(settings, without_flag[i].name, NULL, without_flag[i].text));
	return NULL;
}

void settings_note_flag(struct settings *settings, const char *name, const char *value)
{
	if (negated_by(settings, name)) {
		name += strlen(NEGATION);
		value = "no";
	}
	vector_for_each(setting, &settings->all) {
		if (!is_named(setting, name))
			continue;
		if (setting->origin && lists(repeatable, setting->option))
			buffer_put_u8(&setting->value, ',');
		else
			setting->value.size = 0;
		setting->origin = SETTING_FLAG;
		for (const char *at = value ?: "yes"; *at; at++) {
			if (is_named(setting, "tag") && strchr(",\\", *at))
				buffer_put_u8(&setting->value, '\\');
			buffer_put_u8(&setting->value, *at);
		}
	}
}

static bool is_overruled(const struct settings *settings, const struct setting *setting)
{
	for (size_t i = 0; i < ARRAY_SIZE(rivals); i++)
		vector_for_each(other, &settings->all)
			if (other->origin == SETTING_FLAG && lists(rivals[i], other->option) &&
			    lists(rivals[i], setting->option))
				return true;
	return setting->origin == SETTING_FLAG;
}

/* 1, 0, or -1 if it is neither. */
static int truth_of(const char *text)
{
	static const char *const words[] = { "0", "1", "no", "yes", "false", "true", "off", "on" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcasecmp(text, words[i]))
			return (int)(i % 2);
	return -1;
}

/* Commas part them, unless a backslash comes first. */
static struct error *take_tags(const struct setting *setting, const char *text,
			       settings_taker *apply, void *context)
{
	SCOPED(buffer_free) struct buffer tag = { 0 };

	do {
		for (tag.size = 0; *text && *text != ','; text++) {
			text += *text == '\\' && text[1];
			buffer_put_u8(&tag, *text);
		}
		TRY(apply(context, setting->option->val, buffer_text(&tag)));
	} while (*text++);
	return NULL;
}

static struct error *take_value(struct setting *setting, settings_taker *apply, void *context)
{
	const struct option *option = setting->option;
	const char *text = buffer_text(&setting->value);
	const int truth = truth_of(text);

	TRY_ALLOC(!setting->value.failed);
	if (is_named(setting, "tag"))
		return take_tags(setting, text, apply, context);
	if (is_named(setting, "call-graph") && truth >= 0)
		return apply(context, option->val, truth ? "dwarf" : "no");
	if (setting->negation && !truth)
		return apply(context, setting->negation->val, NULL);
	if (option->has_arg != required_argument && truth >= 0)
		return truth ? apply(context, option->val, NULL) : NULL;
	if (option->has_arg == no_argument)
		return error_new("give yes or no, not '%s'", text);
	return apply(context, option->val, text);
}

/* A script that was saved with CRLF leaves a carriage return in each value. */
void settings_put_variable(struct buffer *to, const char *variable)
{
	const char *text = getenv(variable) ?: "";
	size_t length = strlen(text += strspn(text, BLANKS));

	while (length && strchr(BLANKS, text[length - 1]))
		length--;
	buffer_put(to, text, length);
}

struct error *settings_take_variables(struct settings *settings, settings_taker *apply,
				      void *context)
{
	vector_for_each(setting, &settings->all) {
		if (is_overruled(settings, setting))
			continue;
		settings_put_variable(&setting->value, setting->variable);
		if (!setting->value.size)
			continue;
		setting->origin = SETTING_VARIABLE;

		struct error *error = setting->option ? take_value(setting, apply, context) : NULL;

		if (error)
			return error_wrap(error, "%s", setting->variable);
	}
	return NULL;
}

static size_t common_start(const char *a, const char *b)
{
	size_t length = 0;

	while (a[length] && toupper((unsigned char)a[length]) == b[length])
		length++;
	return length;
}

/* A slip of the keyboard comes before a word that only begins alike, such as FREQUENCY. */
static const char *nearest_to(const struct settings *settings, const char *name)
{
	const char *nearest = NULL;
	size_t best = MIN_COMMON_START - 1;

	vector_for_each(setting, &settings->all) {
		const char *known = setting->variable + strlen(PREFIX);
		const size_t score =
			common_start(name, known) +
			(spelling_is_near(name, known) ? sizeof(setting->variable) : 0);

		if (score > best) {
			best = score;
			nearest = setting->variable;
		}
	}
	return nearest;
}

static bool is_known(const struct settings *settings, const char *variable)
{
	const char *name = variable + strlen(PREFIX);

	vector_for_each(setting, &settings->all)
		if (!strcmp(variable, setting->variable))
			return true;
	return has_word(unlisted, name, strlen(name)) || text_starts_with(name, "INTERNAL_");
}

void settings_warn_of_strangers(const struct settings *settings)
{
	for (char **entry = environ; *entry; entry++) {
		char variable[128];

		snprintf(variable, sizeof(variable), "%.*s", (int)strcspn(*entry, "="), *entry);
		if (strncasecmp(variable, PREFIX, strlen(PREFIX)) != 0 ||
		    is_known(settings, variable))
			continue;

		const char *nearest = nearest_to(settings, variable + strlen(PREFIX));

		if (nearest)
			message("warning: %s is no setting, and is ignored; did you mean %s?",
				variable, nearest);
		else
			message("warning: %s is no setting, and is ignored; hprof config lists them",
				variable);
	}
}

/* Each line ends in a comment, so that an editor's carriage returns do no harm. */
void settings_put_script(const struct settings *settings, struct buffer *to)
{
	vector_for_each(setting, &settings->all) {
		if (!setting->option)
			continue;
		if (!setting->origin) {
			buffer_printf(to, "unset %s # %s\n", setting->variable,
				      *setting->usual ? setting->usual : "none");
			continue;
		}
		buffer_printf(to, "export %s=", setting->variable);
		text_put_shell_word(to, buffer_text(&setting->value));
		buffer_printf(to, " # from %s\n",
			      setting->origin == SETTING_FLAG ? "a flag" : "the environment");
	}
}

void settings_free(struct settings *settings)
{
	vector_for_each(setting, &settings->all)
		buffer_free(&setting->value);
	vector_free(&settings->all);
}
