#include "driver/command.h"

#include <getopt.h>

#include "base/text.h"

char **hr_command_line;

static void emit(void *context HR_UNUSED, enum hr_level level, const char *message)
{
	/* What was printed before the message stays before it when both go to one place. */
	fflush(stdout);
	fprintf(stderr, "hookrec: %s%s\n", level == HR_WARNING ? "warning: " : "", message);
}

struct hr_log hr_stderr_log = { .level = HR_INFO, .emit = emit };

int hr_fail(struct hr_error *error, int status)
{
	if (!error)
		return 0;
	emit(NULL, HR_INFO, error->message);
	hr_error_free(error);
	return status;
}

int hr_fail_usage(const char *command, const char *format, ...)
{
	HR_AUTO_BUF struct hr_buf text = { 0 };
	va_list args;

	va_start(args, format);
	hr_buf_vprintf(&text, format, args);
	va_end(args);
	return hr_fail(hr_error_new("%s\nSee `hookrec %s --help`.", hr_buf_str(&text), command),
		       HR_EXIT_USAGE);
}

struct hr_error *hr_option_error(int result, char **argv, const struct option *options)
{
	const char *word = argv[optind - 1];
	HR_AUTO_FREE char *name = HR_OR_NOMEM(strndup(word, strcspn(word, "=")));
	struct hr_nearest nearest = { .wanted = name };

	if (result == ':')
		return hr_error_new("option '%s' needs a value", word);
	for (; options->name && hr_skip_prefix(name, "--"); options++) {
		HR_AUTO_FREE char *known = HR_OR_NOMEM(hr_format("--%s", options->name));

		if (optopt && optopt == options->val && hr_skip_prefix(known, name))
			return hr_error_new("option '%s' takes no value", known);
		hr_nearest_offer(&nearest, known);
	}
	if (optopt)
		return hr_error_new("unknown option '-%c'", optopt);
	return hr_error_suggest(hr_error_new("unknown option '%s'", name), &nearest);
}

int hr_fail_option(const char *command, int result, char **argv, const struct option *options)
{
	HR_AUTO_ERROR struct hr_error *error = hr_option_error(result, argv, options);

	return hr_fail_usage(command, "%s", error->message);
}
