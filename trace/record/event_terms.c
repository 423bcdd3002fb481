/* What stands between an event's slashes, and after its colon. */
#include <errno.h>

#include "base/text.h"
#include "trace/record/event_names.h"
#include "trace/record/pmu.h"

enum {
	MAX_STACK_BYTES = UINT16_MAX & ~7,
	DEFAULT_STACK_BYTES = 8192
};

static struct hr_error *set_stack_bytes(struct hr_call_graph *graph, uint64_t bytes)
{
	if (!bytes || bytes > MAX_STACK_BYTES)
		return hr_error_new("the stack's size must be from 1 to %d bytes", MAX_STACK_BYTES);
	graph->stack_bytes = HR_ALIGN_UP(bytes, 8);
	return NULL;
}

static struct hr_error *set_max_depth(struct hr_call_graph *graph, uint64_t depth)
{
	if (depth > UINT16_MAX)
		return hr_error_new("the stack's depth must be at most %d", UINT16_MAX);
	graph->max_depth = depth;
	return NULL;
}

struct hr_error *hr_call_graph_parse(const char *text, struct hr_call_graph *graph)
{
	static const char *const modes[] = { [HR_CALL_GRAPH_NONE] = "no",
					     [HR_CALL_GRAPH_FP] = "fp",
					     [HR_CALL_GRAPH_DWARF] = "dwarf",
					     [HR_CALL_GRAPH_LBR] = "lbr" };

	for (int mode = HR_CALL_GRAPH_NONE; mode <= HR_CALL_GRAPH_LBR; mode++) {
		const char *rest = hr_skip_prefix(text, modes[mode]);
		uint64_t number;

		if (!rest)
			continue;
		graph->mode = mode;
		if (!graph->stack_bytes)
			graph->stack_bytes = DEFAULT_STACK_BYTES;
		if (!*rest)
			return NULL;
		if (*rest != ',' || !hr_parse_u64(rest + 1, &number))
			break;
		if (mode == HR_CALL_GRAPH_DWARF)
			return set_stack_bytes(graph, number);
		if (mode == HR_CALL_GRAPH_FP)
			return set_max_depth(graph, number);
	}
	return hr_error_new("'%s' is no kind of call graph; use fp[,DEPTH], dwarf[,BYTES] or lbr",
			    text);
}

/* The terms that every event has. */
enum term {
	TERM_CONFIG,
	TERM_CONFIG1,
	TERM_CONFIG2,
	TERM_PERIOD,
	TERM_FREQ,
	TERM_TIME,
	TERM_STACK_SIZE,
	TERM_MAX_STACK,
	TERM_INHERIT,
	TERM_NO_INHERIT,
	TERM_NAME,
	TERM_CALL_GRAPH,
	TERM_COUNT,
};

static const char *const term_names[TERM_COUNT] = {
	"config",     "config1",   "config2", "period",	    "freq", "time",
	"stack-size", "max-stack", "inherit", "no-inherit", "name", "call-graph",
};

static struct hr_error *number_of(const char *term, const char *value, uint64_t *number)
{
	*number = 1;
	if (value && !hr_parse_u64(value, number))
		return hr_error_new("term '%s' needs a number, not '%s'", term, value);
	return NULL;
}

static struct hr_error *apply_text_term(struct hr_event *event, enum term term, const char *value)
{
	if (!value || !*value)
		return hr_error_new("term '%s' needs a value", term_names[term]);
	return term == TERM_NAME ? hr_event_rename(event, value)
				 : hr_call_graph_parse(value, &event->call_graph);
}

static struct hr_error *apply_common_term(struct hr_event *event, enum term term, const char *value)
{
	uint64_t number;

	if (term == TERM_NAME || term == TERM_CALL_GRAPH)
		return apply_text_term(event, term, value);
	HR_TRY(number_of(term_names[term], value, &number));
	switch (term) {
	case TERM_PERIOD:
	case TERM_FREQ:
		if (!number || number > INT64_MAX)
			return hr_error_new("term '%s' is out of range", term_names[term]);
		event->attr.freq = term == TERM_FREQ;
		event->attr.sample_period = number;
		event->chose_rate = true;
		return NULL;
	case TERM_TIME:
		event->time = number ? HR_YES : HR_NO;
		return NULL;
	case TERM_INHERIT:
	case TERM_NO_INHERIT:
		event->inherit = !!number == (term == TERM_INHERIT) ? HR_YES : HR_NO;
		return NULL;
	case TERM_STACK_SIZE:
		return set_stack_bytes(&event->call_graph, number);
	case TERM_MAX_STACK:
		return set_max_depth(&event->call_graph, number);
	default:
		hr_pmu_set((struct hr_pmu_format){ term - TERM_CONFIG, UINT64_MAX }, &event->attr,
			   number);
		return NULL;
	}
}

static struct hr_error *apply_format(struct hr_event *event, struct hr_pmu_format format,
				     const char *term, const char *value)
{
	uint64_t number;

	HR_TRY(number_of(term, value, &number));
	if (hr_pmu_set(format, &event->attr, number))
		return NULL;
	return hr_error_new("%s is too large for term '%s', whose most is %llu", value, term,
			    ~0ull >> (64 - __builtin_popcountll(format.mask)));
}

static struct hr_error *unknown_term(const struct hr_event *event, const char *term)
{
	HR_AUTO_NAMES struct hr_names formats = { 0 };
	HR_AUTO_NAMES struct hr_names aliases = { 0 };
	struct hr_error *error = hr_error_new("unknown term '%s'", term);
	struct hr_nearest nearest = { .wanted = term };

	if (event->pmu) {
		formats = hr_names_in(event->pmu, "format");
		aliases = hr_names_in(event->pmu, "events");
	}
	HR_ARRAY_FOR_EACH(name, term_names)
		hr_nearest_offer(&nearest, *name);
	for (int i = 0; i < formats.count; i++)
		hr_nearest_offer(&nearest, formats.entries[i]->d_name);
	for (int i = 0; i < aliases.count; i++)
		hr_nearest_offer(&nearest, aliases.entries[i]->d_name);
	return hr_error_suggest(hr_error_list_names(error, "this PMU's own are", &formats),
				&nearest);
}

static struct hr_error *apply_terms(struct hr_event *event, const char *terms, const char *typed);

/* What a PMU's named event stands for. The generic names count, as in cpu/cycles/. */
static bool read_alias(const char *pmu, const char *name, struct hr_buf *terms)
{
	HR_AUTO_FREE char *file =
		hr_format("events/%s", !strcmp(name, "cycles")	   ? "cpu-cycles"
				       : !strcmp(name, "branches") ? "branch-instructions"
								   : name);

	return file && !strchr(name, '.') && hr_pmu_read(pmu, file, terms);
}

static struct hr_error *apply_term(struct hr_event *event, const char *term, const char *value,
				   const char *aliases_for)
{
	HR_AUTO_BUF struct hr_buf alias = { 0 };
	struct hr_pmu_format format;

	for (int i = 0; i < TERM_COUNT; i++) {
		if (!strcmp(term, term_names[i]))
			return apply_common_term(event, i, value);
	}
	if (!event->pmu || strchr(term, '/'))
		return unknown_term(event, term);
	if (*term == '@' && term[1] && !value) {
		free(event->sink);
		event->sink = strdup(term + 1);
		return event->sink ? NULL : hr_error_nomem();
	}
	format = hr_pmu_format(event->pmu, term);
	if (format.mask)
		return apply_format(event, format, term, value);
	if (aliases_for && !value && read_alias(event->pmu, term, &alias))
		return apply_terms(event, hr_buf_str(&alias), aliases_for);
	return unknown_term(event, term);
}

/* Cuts the first term off `*rest`, and drops the quotes within which a value may hold commas. */
static char *take_term(char **rest)
{
	char *term = *rest, *in = term, *out = term;
	bool quoted = false;

	for (; *in && (quoted || *in != ','); in++) {
		if (*in == '\'')
			quoted = !quoted;
		else if (quoted || *in != ' ')
			*out++ = *in;
	}
	*rest = *in ? in + 1 : NULL;
	*out = '\0';
	return term;
}

/* Within an alias, `typed` is the user's own terms, which must supply each "term=?". */
static struct hr_error *apply_terms(struct hr_event *event, const char *terms, const char *typed)
{
	HR_AUTO_FREE char *copy = HR_OR_NOMEM(strdup(terms));

	for (char *rest = *copy ? copy : NULL; rest;) {
		char *value = take_term(&rest), *term = strsep(&value, "=");

		if (!*term)
			return hr_error_new("a term has no name");
		if (!typed || !value || strcmp(value, "?"))
			HR_TRY(apply_term(event, term, value, typed ? NULL : terms));
		else if (!strstr(typed, term))
			return hr_error_new("it needs a value for term '%s'", term);
	}
	return NULL;
}

struct hr_error *hr_event_apply_terms(struct hr_event *event, const char *terms)
{
	return apply_terms(event, terms, NULL);
}

static void choose_level(struct hr_event *event, char level)
{
	struct perf_event_attr *attr = &event->attr;

	if (!event->chose_levels)
		attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = 1;
	event->chose_levels = true;
	attr->exclude_user &= level != 'u';
	attr->exclude_kernel &= level != 'k';
	attr->exclude_hv &= level != 'h';
}

static struct hr_error *apply_modifier(struct hr_event *event, char modifier)
{
	struct perf_event_attr *attr = &event->attr;

	switch (modifier) {
	case 'u':
	case 'k':
	case 'h':
		choose_level(event, modifier);
		break;
	case 'G':
	case 'H':
		if (!event->chose_guest)
			attr->exclude_guest = attr->exclude_host = 1;
		event->chose_guest = true;
		attr->exclude_guest &= modifier != 'G';
		attr->exclude_host &= modifier != 'H';
		break;
	case 'p':
		if (attr->precise_ip == 3)
			return hr_error_new("'ppp' is the most precise");
		attr->precise_ip++;
		break;
	case 'P':
		event->most_precise = true;
		break;
	case 'I':
		attr->exclude_idle = 1;
		break;
	case 'S':
		event->leader_reads = true;
		break;
	case 'D':
		attr->pinned = !event->leader || event->leader == event;
		break;
	case 'e':
		attr->exclusive = !event->leader || event->leader == event;
		break;
	case 'W':
		event->weak_group = true;
		break;
	default:
		return hr_error_new("unknown modifier '%c'; the known ones are " HR_EVENT_MODIFIERS,
				    modifier);
	}
	return NULL;
}

struct hr_error *hr_event_apply_modifiers(struct hr_event *event, const char *modifiers)
{
	for (const char *at = modifiers; *at; at++)
		HR_TRY(apply_modifier(event, *at));
	/* As in perf: guests are left out by default, but of the modifiers only by u and p. */
	if (event->chose_guest || !*modifiers)
		return NULL;
	if (strpbrk(modifiers, "up"))
		event->attr.exclude_guest = 1;
	else if (!event->leader)
		event->attr.exclude_guest = 0;
	return NULL;
}
