/* Reads the verifier's log: why a program was rejected and where, and what verifying it took. */
#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "bpf/program.h"

enum {
	REASON_LINES = 4
};

struct line {
	const char *text;
	size_t length;
};

static const struct {
	const char *symptom;
	const char *advice;
} hints[] = {
	{ "_or_null'", "the pointer may be NULL; test it before using it" },
	{ "invalid mem access 'scalar'",
	  "read other memory with BPF_CORE_READ(), bpf_probe_read_kernel() or _user()" },
	{ "unbounded", "compare the index or size with a constant just before using it" },
	{ "min value is negative", "make the index or size unsigned, and compare it with a limit" },
	{ "invalid access to map value", "keep the index or size within the value's bounds" },
	{ "invalid access to packet", "compare the pointer with data_end before using it" },
	{ "infinite loop", "give the loop a constant bound, or use bpf_loop()" },
	{ "never exits", "give the loop a constant bound, or use bpf_loop()" },
	{ "is too large", "give loops smaller bounds, or use bpf_loop()" },
	{ "too complex", "give loops smaller bounds, or use bpf_loop()" },
	{ "combined stack size", "keep large variables in a per-CPU array" },
	{ "Unreleased reference", "submit, discard or release it on every path" },
	{ "GPL", "add: char LICENSE[] SEC(\"license\") = \"Dual MIT/GPL\";" },
	{ "Invalid format string", "bpf_printk knows %d %i %u %x with l or ll, %c, %s and %p" },
	{ "CO-RE relocation",
	  "this kernel lacks the type or field; test for it with bpf_core_field_exists()" },
	{ "unknown func", "this kernel does not offer the helper to this kind of program" },
};

/* Steps to the line before `line`, which starts as the empty one at the log's end. */
static bool step_back(const char *log, struct line *line)
{
	const char *end = line->text, *newline;

	if (end == log)
		return false;
	end -= end[-1] == '\n';
	newline = memrchr(log, '\n', end - log);
	line->text = newline ? newline + 1 : log;
	line->length = end - line->text;
	return true;
}

static bool is_statistic(struct line line)
{
	static const char *const starts[] = { "processed ", "verification time", "stack depth",
					      "insns processed", "subprog " };

	HR_ARRAY_FOR_EACH(start, starts)
		if (hr_skip_prefix(line.text, *start))
			return true;
	return !line.length;
}

/* An instruction, a state or a source line, as against a complaint. */
static bool is_trace(struct line line)
{
	size_t digits = strspn(line.text, "0123456789");

	return (digits && line.text[digits] == ':') || line.text[0] == ';' ||
	       hr_skip_prefix(line.text, "from ") || hr_skip_prefix(line.text, "cur state") ||
	       hr_skip_prefix(line.text, "old state") || hr_skip_prefix(line.text, "func#");
}

bool hr_verifier_gave_reason(const char *log)
{
	for (struct line line = { strchr(log, '\0'), 0 }; step_back(log, &line);)
		if (!is_statistic(line))
			return !is_trace(line) || !isdigit((unsigned char)line.text[0]);
	return false;
}

static void add_reason(struct hr_buf *out, const char *log)
{
	struct line line = { strchr(log, '\0'), 0 }, reasons[REASON_LINES];
	size_t count = 0;

	while (count < REASON_LINES && step_back(log, &line) && !(count && is_trace(line)))
		if (!is_statistic(line) && !is_trace(line))
			reasons[count++] = line;
	while (count--) {
		hr_buf_add_str(out, "\n  ");
		hr_buf_add_printable(out, reasons[count].text, reasons[count].length);
	}
}

static struct line trim(struct line line)
{
	for (; line.length && isspace((unsigned char)line.text[0]); line.length--)
		line.text++;
	while (line.length && isspace((unsigned char)line.text[line.length - 1]))
		line.length--;
	return line;
}

/* Whether the log's "; TEXT" quotes this line. Since Linux 6.9 " @ FILE:NUMBER" follows. */
static bool quotes(struct line quote, const struct hr_bytecode_line *source)
{
	struct line text = trim((struct line){ source->text, strlen(source->text) });
	char place[300];
	size_t length = snprintf(place, sizeof(place), "@ %.255s:%u", basename(source->file),
				 source->number);

	if (quote.length >= length && !memcmp(quote.text + quote.length - length, place, length))
		return source->number;
	return text.length && quote.length == text.length &&
	       !memcmp(quote.text, text.text, text.length);
}

/* The last line quoted that has text, which the built-in headers' lines may lack. */
static const struct hr_bytecode_line *find_source(const struct hr_bytecode *bytecode,
						  const struct hr_bpf_function *program,
						  const char *log)
{
	const struct hr_bytecode_line *textless = NULL;

	for (struct line line = { strchr(log, '\0'), 0 }; step_back(log, &line);) {
		const struct hr_bytecode_line *found = NULL;

		if (line.text[0] != ';')
			continue;
		HR_VEC_FOR_EACH(source, &bytecode->lines)
			if ((!found ||
			     (source->function == program && found->function != program)) &&
			    quotes(trim((struct line){ line.text + 1, line.length - 1 }), source))
				found = source;
		if (found && found->text[0])
			return found;
		textless = textless ?: found;
	}
	return textless;
}

struct hr_error *hr_verifier_failure(const struct hr_object *object,
				     const struct hr_program *program, const char *log)
{
	const struct hr_bytecode_line *source =
		find_source(&object->bytecode, program->function, log);
	HR_AUTO_BUF struct hr_buf text = { 0 };
	HR_AUTO_BUF struct hr_buf reason = { 0 };

	hr_buf_add_str(&text, source ? source->file : object->script->path);
	if (source)
		hr_buf_printf(&text, ":%u", source->number);
	add_reason(&reason, log);
	hr_buf_printf(&text, ": the verifier rejected program '%s':%s", program->function->name,
		      hr_buf_str(&reason));
	if (source && source->text[0]) {
		struct line quote = trim((struct line){ source->text, strlen(source->text) });

		hr_buf_printf(&text, "\n%5u | ", source->number);
		hr_buf_add_printable(&text, quote.text, quote.length);
	}
	HR_ARRAY_FOR_EACH(hint, hints) {
		if (strstr(hr_buf_str(&reason), hint->symptom)) {
			hr_buf_printf(&text, "\n  hint: %s", hint->advice);
			break;
		}
	}
	if (!object->options.log || object->options.log->level < HR_DEBUG)
		hr_buf_add_str(&text, "\n  -v shows the verifier's whole log");
	return hr_error_code(EACCES, "%s", hr_buf_str(&text));
}

bool hr_verifier_statistics(const char *log, struct hr_program_statistics *statistics)
{
	bool found = false;

	statistics->stack_bytes = 0;
	for (struct line line = { strchr(log, '\0'), 0 }; step_back(log, &line);) {
		const char *steps = hr_skip_prefix(line.text, "processed ");
		const char *depth = hr_skip_prefix(line.text, "stack depth ");

		if (steps) {
			statistics->verifier_steps = strtoul(steps, NULL, 10);
			found = true;
		}
		/* Either "16+32+0", a number for each subprogram, or "max 48". */
		depth = depth ? hr_skip_prefix(depth, "max ") ?: depth : NULL;
		for (char *end; depth; depth = *end == '+' ? end + 1 : NULL)
			statistics->stack_bytes += strtoul(depth, &end, 10);
	}
	return found;
}
