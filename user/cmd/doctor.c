// SPDX-License-Identifier: GPL-2.0-only
/* hprof doctor: prints the findings about this machine, or the results of the self-test. */
#include <string.h>

#include "cmd/commands.h"
#include "cmd/doctor_findings.h"
#include "cmd/doctor_self_test.h"
#include "cmd/doctor_workload.h"
#include "cmd/inquiry.h"
#include "report/quality.h"

#define TOPIC_WIDTH 21
#define STATUS_WIDTH 9

static void print_finding(struct output *output, const struct finding *finding)
{
	bool warns = finding->status == FINDING_WARNING;

	output_printf(output, warns ? STYLE_WARNING : STYLE_PLAIN, "%-*s", STATUS_WIDTH,
		      finding_statuses[finding->status]);
	output_printf(output, STYLE_HEADING, "%-*s", TOPIC_WIDTH, finding->topic);
	output_text(output, STYLE_PLAIN, finding->text);
	output_end_line(output);
	if (finding->fix)
		output_paragraph(output, STYLE_WARM, STATUS_WIDTH + TOPIC_WIDTH, "Fix: %s",
				 finding->fix);
}

static struct error *explain_machine(struct inquiry *inquiry)
{
	SCOPED(findings_free) struct findings findings = { 0 };
	struct json_stream json = { .output = &inquiry->output };

	TRY(findings_gather(&findings));
	if (!inquiry->json) {
		vector_for_each(finding, &findings.list)
			print_finding(&inquiry->output, finding);
		return NULL;
	}
	json_begin_object(&json, NULL);
	json_begin_array(&json, "findings");
	vector_for_each(finding, &findings.list)
		json_put(&json, NULL,
			 JSON_MEMBERS({ "topic", json_text(finding->topic) },
				      { "status", json_text(finding_statuses[finding->status]) },
				      { "text", json_text(finding->text) },
				      { "fix", json_text(finding->fix) }));
	json_end(&json);
	json_end(&json);
	return NULL;
}

static json_t *check_json(const struct check *check)
{
	const struct measurement *found = &check->found;
	json_t *shares = json_array();

	for (int i = 0; i < WORKLOAD_PARTS; i++)
		shares = json_with_item(
			shares,
			JSON_MEMBERS({ "expected", json_integer(workload_parts[i].percent) },
				     { "found", json_real(found->percents[i]) }));

	json_t *measured =
		JSON_MEMBERS({ "samples", json_figure(found->samples) }, { "shares", shares },
			     { "weight", json_figure(found->weight) },
			     { "witness", json_figure(found->witness) },
			     { "ledger", quality_ledger_json(&found->ledger) });

	if (!check->measured) {
		json_decref(measured);
		measured = json_null();
	}
	return JSON_MEMBERS(
		{ "source", json_text(check->source->name) },
		{ "backend", json_text(*check->offer.backend ? check->offer.backend : NULL) },
		{ "event", json_text(check->event) },
		{ "result", json_text(check_results[check->result]) },
		{ "reason", json_text(check->reason ? check->reason->message : NULL) },
		{ "measured", measured });
}

static void print_check(struct output *output, const struct check *check)
{
	const struct measurement *found = &check->found;

	output_printf(output, check->result == CHECK_FAILED ? STYLE_WARNING : STYLE_PLAIN, "%-*s",
		      STATUS_WIDTH, check_results[check->result]);
	output_printf(output, STYLE_HEADING, "%-8s%-8s%-16s", check->source->name,
		      strcmp(check->offer.backend, check->source->name) ? check->offer.backend : "",
		      check->event);
	if (check->measured) {
		output_printf(output, STYLE_PLAIN, "%llu samples, shares",
			      (unsigned long long)found->samples);
		for (int i = 0; i < WORKLOAD_PARTS; i++)
			output_printf(output, STYLE_PLAIN, " %.1f%%", found->percents[i]);
		if (found->witness != HPROF_UNKNOWN)
			output_printf(output, STYLE_PLAIN, ", total %.1f%% of the known one",
				      percent_of(found->weight, found->witness));
	}
	if (check->reason)
		output_printf(output, STYLE_PLAIN, "%s%s", check->measured ? ": " : "",
			      check->reason->message);
	output_end_line(output);
	fflush(output->stream);
}

static struct error *self_test(struct inquiry *inquiry)
{
	struct json_stream json = { .output = &inquiry->output };
	unsigned int counts[CHECK_RESULTS] = { 0 };

	if (inquiry->json) {
		json_begin_object(&json, NULL);
		json_begin_array(&json, "checks");
	}
	for (unsigned int i = 0; i < SELF_TEST_CHECKS; i++) {
		struct check check = self_test_run(i);

		counts[check.result]++;
		if (inquiry->json)
			json_put(&json, NULL, check_json(&check));
		else
			print_check(&inquiry->output, &check);
		error_free(check.reason);
	}
	inquiry->failed = counts[CHECK_FAILED] || !counts[CHECK_PASSED];
	if (inquiry->json) {
		json_end(&json);
		json_put(&json, "passed", json_boolean(!inquiry->failed));
		json_end(&json);
	} else {
		output_paragraph(&inquiry->output, STYLE_HEADING, 0,
				 "The self-test %s: %u passed, %u failed, %u skipped.",
				 inquiry->failed ? "failed" : "passed", counts[CHECK_PASSED],
				 counts[CHECK_FAILED], counts[CHECK_SKIPPED]);
	}
	return NULL;
}

static struct error *answer(struct inquiry *inquiry)
{
	return inquiry->flagged ? self_test(inquiry) : explain_machine(inquiry);
}

int command_doctor(int argc, char **argv)
{
	static const struct inquiry_command command = {
		.name = "hprof doctor",
		.usage = "[OPTION]...",
		.help = "Explains what helps and hinders profiling on this machine, with the fixes.\n\n"
			"      --self-test  record a known workload through each source, and check it\n",
		.flag = "self-test",
		.answer = answer,
	};

	if (argc == 2 && !strcmp(argv[1], WORKLOAD_OPTION))
		return workload_main();
	return inquiry_run(&command, argc, argv);
}
