#include "probe/name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>

#include "base/elf.h"
#include "base/text.h"
#include "probe/spec.h"

/* Thunks and guards (_ZT, _ZG) bear the name of a function without being it. */
static bool is_thunk(const char *symbol)
{
	return hr_skip_prefix(symbol, "_ZT") || hr_skip_prefix(symbol, "_ZG");
}

static char *demangle(const char *symbol, bool with_parameters)
{
	if (is_thunk(symbol))
		return NULL;
	if (!with_parameters)
		return hr_demangle(symbol);

	/* A clone's suffix is no part of the name. */
	HR_AUTO_FREE char *bare = strndup(symbol, strcspn(symbol, "."));

	return bare ? cplus_demangle_v3(bare, DMGL_PARAMS | DMGL_RET_DROP) : NULL;
}

/* Rust's <Type>::f and <Type as Trait>::f become Type::f. */
static void unwrap_type(char *name)
{
	char *end = name + 1, *cast = NULL;

	for (unsigned int depth = 1; *end && (depth += (*end == '<') - (*end == '>')); end++) {
		if (depth == 1 && !cast && hr_skip_prefix(end, " as "))
			cast = end;
	}
	if (!*end)
		return;

	size_t length = (cast ?: end) - name - 1;

	memmove(name, name + 1, length);
	memmove(name + length, end + 1, strlen(end + 1) + 1);
	if (*name == '<') /* a type that is defined inside a method */
		unwrap_type(name);
}

/* Drops what nobody types: ABI tags, unnamed namespaces, and template arguments if asked. */
static void simplify(char *name, bool keep_templates, bool keep_blanks)
{
	unsigned int depth = 0;
	char *to = name;

	if (*name == '<' && !keep_templates)
		unwrap_type(name);
	for (const char *at = name, *rest; *at;) {
		if ((rest = hr_skip_prefix(at, "(anonymous namespace)::"))) {
			at = rest;
			continue;
		}
		if (hr_skip_prefix(at, "[abi:") && (rest = strchr(at, ']'))) {
			at = rest + 1;
			continue;
		}
		if (!keep_templates && hr_skip_prefix(at, "::<"))
			at += strlen("::");
		/* What follows may be <, << or ->. */
		if (!depth && (rest = hr_skip_prefix(at, "operator")) && ispunct((uint8_t)*rest))
			keep_templates = true;
		depth += !keep_templates && *at == '<';
		if (!depth && (keep_blanks || *at != ' '))
			*to++ = *at;
		depth -= depth && *at == '>';
		at++;
	}
	*to = '\0';
}

bool hr_cxx_name_matches(const char *given, const char *name)
{
	HR_AUTO_FREE char *simple = strdup(name);
	HR_AUTO_FREE char *wanted = strdup(given);
	bool is_glob = hr_is_glob(given);

	if (!simple || !wanted)
		return false;
	simplify(wanted, true, false);
	simplify(simple, strchr(wanted, '<'), false);
	for (const char *tail = simple;; tail += strlen("::")) {
		const char *rest = hr_skip_prefix(tail, wanted);

		if ((rest && (!*rest || (hr_has_suffix(wanted, ")") && !strcmp(rest, "const")))) ||
		    (is_glob && !fnmatch(wanted, tail, 0)))
			return true;
		tail = strstr(tail, "::");
		if (!tail)
			return false;
	}
}

bool hr_cxx_symbol_matches(const char *wanted, const char *symbol)
{
	if (*symbol != '_' || !symbol[1] || !strchr("ZRDG", symbol[1]))
		return false;

	const char *last = hr_cxx_last_name(wanted);
	size_t length = hr_identifier_length(last);

	/* A thunk is found only by its whole name, as in "non-virtual thunk to A::f()". */
	if (is_thunk(symbol) && strchr(wanted, ' ')) {
		HR_AUTO_FREE char *thunk = hr_demangle(symbol);

		return thunk && !strcmp(thunk, wanted);
	}
	/* A mangled name spells its identifiers out, so most need no demangling. */
	if (!strstr(wanted, "operator") && !hr_skip_prefix(wanted, "std::") &&
	    !memmem(symbol, strlen(symbol), last, length))
		return false;

	HR_AUTO_FREE char *name = demangle(symbol, false);
	HR_AUTO_FREE char *whole = name && strchr(wanted, '(') ? demangle(symbol, true) : NULL;

	return (name && hr_cxx_name_matches(wanted, name)) ||
	       (whole && hr_cxx_name_matches(wanted, whole));
}

char *hr_cxx_plain_name(const char *symbol)
{
	HR_AUTO_FREE char *name = demangle(symbol, false);

	if (!name)
		return NULL;
	simplify(name, false, true);
	for (const char *c = name; *c; c++) {
		if (!isalnum((uint8_t)*c) && !strchr("_:~", *c))
			return NULL;
	}
	return HR_TAKE(name);
}

const char *hr_cxx_last_name(const char *name)
{
	unsigned int depth = 0;

	for (const char *at = name; *at; at++) {
		if (*at == '<' || *at == '(')
			depth++;
		else if (depth && (*at == '>' || *at == ')'))
			depth--;
		else if (!depth && hr_skip_prefix(at, "::"))
			name = ++at + 1;
	}
	return name;
}

bool hr_go_instance_matches(const char *wanted, const char *symbol)
{
	while (*symbol) {
		if (hr_skip_prefix(symbol, "[go.shape.") || hr_skip_prefix(symbol, "[...]")) {
			symbol += 1 + hr_name_span(symbol + 1, "]");
			symbol += *symbol == ']';
			wanted = hr_skip_prefix(wanted, "[...]") ?: wanted;
		} else if (*symbol++ != *wanted++) {
			return false;
		}
	}
	return !*wanted;
}

bool hr_filter_matches(const char *filter, bool (*matches)(const char *glob, const void *subject),
		       const void *subject)
{
	HR_AUTO_FREE char *copy = strdup(filter);

	for (char *choices = copy, *terms; (terms = strsep(&choices, "|"));) {
		bool all = true;

		for (char *glob; all && (glob = strsep(&terms, "&"));) {
			glob += strspn(glob, " ");

			bool is_negated = *glob == '!';

			glob += strspn(glob, "! ");
			glob[strcspn(glob, " ")] = '\0';
			all = matches(glob, subject) != is_negated;
		}
		if (all)
			return true;
	}
	return false;
}

/* How much of `text` is an operator's name, whose signs mean nothing else; 0 for other text. */
static size_t operator_length(const char *start, const char *text)
{
	static const char *const signs[] = {
		" new[]", " delete[]", " new []", " delete []", " new", " delete", "()",
		"[]",	  "<=>",       "<<=",	  ">>=",	"->*",	"<<",	   ">>",
		"->",	  "++",	       "--",	  "&&",		"||",
	};
	const char *rest = hr_skip_prefix(text, "operator");

	if (!rest || (text > start && hr_identifier_length(text - 1) && text[-1] != ' '))
		return 0;
	HR_ARRAY_FOR_EACH(sign, signs) {
		if (hr_skip_prefix(rest, *sign))
			return rest - text + strlen(*sign);
	}
	if (*rest == ' ' && text > start && text[-1] == ':' && !strchr(rest, '('))
		return strcspn(text, "+%@"); /* a conversion, whose type may be anything */
	if (*rest && strchr("+-*/%^&|~!=<>,", *rest) && !hr_skip_prefix(rest, "%return"))
		return rest - text + 1 + (rest[1] == '=');
	return 0;
}

size_t hr_name_span(const char *text, const char *stops)
{
	unsigned int depth = 0;
	const char *at = text;

	while (*at) {
		size_t length = operator_length(text, at);

		/* The blank keeps operator< <T> apart from operator<<. */
		if (length)
			length += hr_skip_prefix(at + length, " <") != NULL;
		else if (hr_skip_prefix(at, "::") || (depth && hr_skip_prefix(at, "->")))
			length = 2;
		else if (hr_skip_prefix(at, "[abi:") || hr_skip_prefix(at, "[...") ||
			 (hr_skip_prefix(at, ".[") && at[2 + strspn(at + 2, "0123456789")] == ']'))
			length = strcspn(at, "]") + (strchr(at, ']') != NULL);
		else if (hr_skip_prefix(at, " {")) /* as in Go's struct { io.Reader }.Read */
			length = 1;
		else if (hr_skip_prefix(at, "%2e")) /* Go's dot, as in gopkg.in/yaml%2ev2 */
			length = 3;
		else if (!depth && strchr(stops, *at))
			break;
		else if (strchr("<({[", *at))
			depth++;
		else if (depth && strchr(">)}]", *at))
			depth--;
		at += length ?: 1;
	}
	return at - text;
}

/* Inside brackets, '*' is a pointer unless it stands for a whole template argument. */
bool hr_is_glob(const char *text)
{
	return text && (text[hr_name_span(text, "*?[")] || strstr(text, "<*>") ||
			strstr(text, "<*,") || strstr(text, ",*>"));
}
