// SPDX-License-Identifier: GPL-2.0-only
/* The services' variables. */
#include "recorder/pipeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

/* A merge request names its branch in another variable than a push does. */
static const struct service {
	const char *sign, *commit, *request_branch, *branch, *project, *workspace;
	const char *author, *commit_time;
} services[] = {
	{ "GITHUB_ACTIONS", "GITHUB_SHA", "GITHUB_HEAD_REF", "GITHUB_REF", "GITHUB_REPOSITORY",
	  "GITHUB_WORKSPACE", NULL, NULL },
	{ "GITLAB_CI", "CI_COMMIT_SHA", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH",
	  "CI_PROJECT_NAME", "CI_PROJECT_DIR", "CI_COMMIT_AUTHOR", "CI_COMMIT_TIMESTAMP" },
	{ "JENKINS_URL", "GIT_COMMIT", "CHANGE_BRANCH", "GIT_BRANCH", NULL, "WORKSPACE", NULL,
	  NULL },
	{ "BUILDKITE", "BUILDKITE_COMMIT", NULL, "BUILDKITE_BRANCH", NULL,
	  "BUILDKITE_BUILD_CHECKOUT_PATH", NULL, NULL },
	{ "CIRCLECI", "CIRCLE_SHA1", NULL, "CIRCLE_BRANCH", "CIRCLE_PROJECT_REPONAME", NULL, NULL,
	  NULL },
	{ "TF_BUILD", "BUILD_SOURCEVERSION", "SYSTEM_PULLREQUEST_SOURCEBRANCH",
	  "BUILD_SOURCEBRANCH", "BUILD_REPOSITORY_NAME", "BUILD_SOURCESDIRECTORY", NULL, NULL },
};

static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

/* Buildkite may say HEAD. */
static bool is_commit(const char *text)
{
	const size_t length = text ? strspn(text, "0123456789abcdef") : 0;

	return (length == 40 || length == 64) && !text[length];
}

static const char *branch_in(const char *reference)
{
	static const char *const prefixes[] = { "refs/heads/", "refs/remotes/origin/", "origin/" };

	for (size_t i = 0; reference && i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(reference, prefixes[i]))
			return reference + strlen(prefixes[i]);
	return reference && !text_starts_with(reference, "refs/") ? reference : NULL;
}

struct pipeline pipeline_find(void)
{
	for (const struct service *it = services; it < services + ARRAY_SIZE(services); it++) {
		const char *project = value_of(it->project);

		if (value_of(it->sign) && is_commit(value_of(it->commit)))
			return (struct pipeline){
				.commit = value_of(it->commit),
				.branch = branch_in(value_of(it->request_branch)
							    ?: value_of(it->branch)),
				.project = project ? basename(project) : NULL,
				.author = value_of(it->author),
				.commit_time = value_of(it->commit_time),
				.workspace = value_of(it->workspace),
			};
	}
	return (struct pipeline){ 0 };
}
