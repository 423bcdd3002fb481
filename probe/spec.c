#include "probe/spec.h"

#include <ctype.h>
#include <errno.h>

#include "base/text.h"
#include "probe/name.h"
#include "probe/probe.h"

#define BLANKS " \t"

enum {
	MAX_NAME = 63
}; /* the kernel's limit for an event or a group */

static const struct libbpf_kind {
	const char *prefix;
	enum hr_dialect dialect;
	bool is_user;
	bool is_return;
} libbpf_kinds[] = {
	{ "kprobe/", HR_DIALECT_LIBBPF, false, false },
	{ "kretprobe/", HR_DIALECT_LIBBPF, false, true },
	{ "uprobe/", HR_DIALECT_LIBBPF, true, false },
	{ "uprobe.s/", HR_DIALECT_LIBBPF, true, false },
	{ "uretprobe/", HR_DIALECT_LIBBPF, true, true },
	{ "uretprobe.s/", HR_DIALECT_LIBBPF, true, true },
	{ "uprobe.multi/", HR_DIALECT_LIBBPF, true, false },
	{ "uretprobe.multi/", HR_DIALECT_LIBBPF, true, true },
	{ "usdt/", HR_DIALECT_USDT, true, false },
	{ "usdt.s/", HR_DIALECT_USDT, true, false },
};

static const struct libbpf_kind *libbpf_kind_of(const char *text)
{
	HR_ARRAY_FOR_EACH(kind, libbpf_kinds) {
		if (hr_skip_prefix(text, kind->prefix))
			return kind;
	}
	return NULL;
}

size_t hr_identifier_length(const char *text)
{
	size_t length = 0;

	if (isdigit((unsigned char)*text))
		return 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

static bool is_hex(const char *text)
{
	return text[0] == '0' && (text[1] | 0x20) == 'x';
}

bool hr_take_number(const char **text, uint64_t *value)
{
	bool hex = is_hex(*text);
	const char *digits = *text + (hex ? 2 : 0);
	size_t length = strspn(digits, hex ? "0123456789abcdefABCDEF" : "0123456789");
	char *end;

	errno = 0;
	*value = strtoull(*text, &end, hex ? 16 : 10);
	*text = digits + length;
	return length && !errno && end == *text;
}

const char *hr_spec_keep(struct hr_spec *spec, const char *text, size_t size)
{
	char **slot = HR_VEC_ADD(&spec->strings);

	return slot ? *slot = strndup(text, size) : NULL;
}

void hr_spec_deinit(struct hr_spec *spec)
{
	HR_VEC_FOR_EACH(argument, &spec->arguments)
		HR_VEC_DEINIT(&argument->path);
	HR_VEC_FOR_EACH(string, &spec->strings)
		free(*string);
	HR_VEC_DEINIT(&spec->arguments);
	HR_VEC_DEINIT(&spec->strings);
}

static struct hr_error *parse_switch(const char *key, const char *value, bool *on)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	HR_ARRAY_FOR_EACH(word, words) {
		if (!strcasecmp(value, *word)) {
			*on = (word - words) % 2;
			return NULL;
		}
	}
	return hr_error_new("%s must be yes or no, not '%s'", key, value);
}

static struct hr_error *parse_key(struct hr_spec *spec, const char *text, size_t size)
{
	bool inlines = !spec->no_inlines;
	const struct {
		const char *name;
		const char **text;
		bool *on;
	} keys[] = {
		{ "exec", &spec->exec, NULL },
		{ "module", &spec->module, NULL },
		{ "inlines", NULL, &inlines },
		{ "force", NULL, &spec->force },
	};
	const char *equals = memchr(text, '=', size);

	if (!equals)
		return hr_error_new("'%.*s' before ';' is not KEY=VALUE", (int)size, text);

	const char *name = HR_OR_NOMEM(hr_spec_keep(spec, text, equals - text));
	const char *value = HR_OR_NOMEM(hr_spec_keep(spec, equals + 1, text + size - equals - 1));
	struct hr_nearest nearest = { .wanted = name };

	HR_ARRAY_FOR_EACH(key, keys) {
		hr_nearest_offer(&nearest, key->name);
		if (strcmp(key->name, name))
			continue;
		if (!*value)
			return hr_error_new("%s= needs a value", name);
		if (key->text)
			*key->text = value;
		else
			HR_TRY(parse_switch(name, value, key->on));
		spec->no_inlines = !inlines;
		return NULL;
	}
	return hr_error_suggest(
		hr_error_new("unknown key '%s' (there are exec, module, inlines and force)", name),
		&nearest);
}

static struct hr_error *keep_name(struct hr_spec *spec, const char *text, size_t size,
				  const char **name)
{
	*name = HR_OR_NOMEM(hr_spec_keep(spec, text, size));
	if (!size || hr_identifier_length(*name) != size || size > MAX_NAME)
		return hr_error_new("'%s' cannot name a probe; use a C identifier of at most %d "
				    "characters",
				    *name, MAX_NAME);
	return NULL;
}

static struct hr_error *parse_name(struct hr_spec *spec, const char *text, const char *end)
{
	const char *colon = memchr(text, ':', end - text);

	if (colon) {
		HR_TRY(keep_name(spec, text, colon - text, &spec->group));
		text = colon + 1;
	}
	return keep_name(spec, text, end - text, &spec->name);
}

static struct hr_error *parse_address(struct hr_spec *spec, const char *text)
{
	const char *rest = text;

	if (!hr_take_number(&rest, &spec->address))
		return hr_error_new("'%s' is not an address; write up to 16 hex digits after 0x",
				    text);
	spec->is_return |= !strcmp(rest, "%return");
	if (*rest && strcmp(rest, "%return"))
		return hr_error_new("only %%return may follow an address, not '%s'", rest);
	if (!spec->address)
		return hr_error_new("an absolute address must not be zero");
	return NULL;
}

/* Parses one of +OFFSET, :LINE and %return. */
static struct hr_error *parse_position(struct hr_spec *spec, const char **text)
{
	const char *start = (*text)++;
	uint64_t line;

	if (*start == '+')
		return hr_take_number(text, &spec->offset)
			       ? NULL
			       : hr_error_new("'%s' is not an offset in bytes", start);
	if (*start == ':') {
		if (!hr_take_number(text, &line) || line > INT32_MAX / 2)
			return hr_error_new("'%s' is not a line number",
					    *text == start + 1 ? *text : start + 1);
		spec->has_line = true;
		spec->line = line;
		return NULL;
	}
	*text = hr_skip_prefix(start, "%return");
	spec->is_return = true;
	return *text ? NULL : hr_error_new("unexpected '%s'; is %%return meant?", start);
}

/* A file's name may hold '+', as in c++/x.cc, so only a number after it makes an offset. */
static size_t file_length(const char *text)
{
	size_t length = 0;

	while (text[length] && !strchr(":%@", text[length]) &&
	       !(text[length] == '+' && isdigit((unsigned char)text[length + 1])))
		length++;
	return length;
}

/* Go's functions have their package's path in their names, as in net/http.Get. */
static bool is_path(const char *function)
{
	static const char *const endings[] = { ".c", ".h", ".cc", ".cpp", ".rs", ".go", ".so" };

	if (!function[hr_name_span(function, "/")])
		return false;
	HR_ARRAY_FOR_EACH(ending, endings) {
		if (!strcmp(strchrnul(strrchr(function, '/'), '.'), *ending))
			return true;
	}
	return strchr("./", *function) || libbpf_kind_of(function) ||
	       !strpbrk(strrchr(function, '/'), ".*");
}

/* perf needs the colons of a C++ name escaped, so its users write them that way. */
static const char *keep_unescaped(struct hr_spec *spec, const char *text, size_t size)
{
	char *copy = (char *)hr_spec_keep(spec, text, size);

	for (char *at; copy && (at = strstr(copy, "\\:\\:"));) {
		at[0] = ':';
		memmove(at + 2, at + 4, strlen(at + 4) + 1);
	}
	return copy;
}

/* perf's name for a USDT marker is [%]sdt_PROVIDER:NAME. */
static struct hr_error *parse_marker(struct hr_spec *spec, const char *point)
{
	const char *provider = hr_skip_prefix(point + (*point == '%'), "sdt_");
	size_t length = provider ? hr_identifier_length(provider) : 0;

	if (!length || provider[length] != ':' || !hr_identifier_length(provider + length + 1))
		return NULL;
	if (spec->name)
		return hr_error_new("a USDT marker keeps its own name");
	spec->dialect = HR_DIALECT_USDT;
	HR_TRY(keep_name(spec, provider, length, &spec->group));
	return keep_name(spec, provider + length + 1, strlen(provider + length + 1), &spec->name);
}

static struct hr_error *parse_point(struct hr_spec *spec, const char *text)
{
	size_t length = file_length(text);
	bool positioned = false;

	if (is_hex(text + (*text == '+')))
		return parse_address(spec, text + (*text == '+'));
	if (isdigit((unsigned char)text[*text == '+']) && !strpbrk(text, "./"))
		return hr_error_new("'%s' is no function; an address starts with 0x", text);
	if (text[length] == ':' && hr_name_span(text, ":") == length &&
	    strcspn(text, "./") < length && !strchr(text, '@'))
		spec->file = HR_OR_NOMEM(hr_spec_keep(spec, text, length));
	else if ((length = hr_name_span(text, "+:%@")))
		spec->function = HR_OR_NOMEM(hr_spec_keep(spec, text, length));

	for (text += length; *text;) {
		if (*text == '@' && !spec->file &&
		    (length = file_length(text + 1 + (text[1] == '@')))) {
			length += text[1] == '@';
			spec->file = HR_OR_NOMEM(hr_spec_keep(spec, text + 1, length));
			text += length + 1;
		} else if (!strchr("+:%", *text)) {
			return hr_error_new("unexpected '%s'", text);
		} else if (positioned) {
			return hr_error_new("give only one of +OFFSET, :LINE and %%return");
		} else {
			HR_TRY(parse_position(spec, &text));
			positioned = true;
		}
	}
	if (spec->function && is_path(spec->function))
		return hr_error_new("'%s' is a path, not a function; a program goes after -x or "
				    "exec=, and a source file needs :LINE",
				    spec->function);
	if (!spec->function && !(spec->file && spec->line))
		return hr_error_new("a probe needs a function, FILE:LINE or an address");
	return NULL;
}

static bool ends_with(const char *text, size_t length, const char *word)
{
	return length >= strlen(word) && hr_skip_prefix(text + length - strlen(word), word);
}

/* The demangler's own words, and a conversion's type, have blanks outside brackets. */
static bool ends_inside_name(const char *text, size_t length)
{
	static const char *const phrases[][2] = {
		{ "virtual", " thunk to " },	  { "covariant", " return thunk to " },
		{ "TLS", " init function for " }, { "TLS", " wrapper function for " },
		{ "transaction", " clone for " },
	};

	HR_ARRAY_FOR_EACH(phrase, phrases) {
		if (hr_skip_prefix(text + length, (*phrase)[1]) &&
		    ends_with(text, length, (*phrase)[0]))
			return true;
	}
	return hr_skip_prefix(text + length, " const::") ||
	       (text[length] == ' ' && ends_with(text, length, "::operator"));
}

/* Rust's names may hold a ';' too, as in <[u8; 4] as Debug>::fmt. */
static const char *key_end(const char *text)
{
	bool is_file = hr_skip_prefix(text, "exec=") || hr_skip_prefix(text, "module=");

	return strchr(text + (is_file ? 0 : hr_name_span(text, ";")), ';');
}

static struct hr_error *parse_perf(struct hr_spec *spec, const char *text)
{
	for (const char *end; text += strspn(text, BLANKS), (end = key_end(text)); text = end + 1)
		HR_TRY(parse_key(spec, text, end - text));
	if (spec->exec && spec->module)
		return hr_error_new("a probe is either in a file (exec=) or in a module, not both");

	size_t length = hr_name_span(text, BLANKS);

	if (ends_inside_name(text, length))
		length = strlen(text);

	const char *point = HR_OR_NOMEM(keep_unescaped(spec, text, length));
	const char *equals = point + hr_name_span(point, "=");

	if (*equals) {
		HR_TRY(parse_name(spec, point, equals));
		point = equals + 1;
		if (point[hr_name_span(point, "=")])
			return hr_error_new("a second '=' in '%s'; is a ';' missing?", point);
	}
	HR_TRY(parse_marker(spec, point));
	if (spec->dialect == HR_DIALECT_USDT)
		return text[length + strspn(text + length, BLANKS)]
			       ? hr_error_new("a USDT marker's arguments are read as arg0 and up, "
					      "or with BPF_USDT, in a "
					      "section usdt/FILE:PROVIDER:NAME")
			       : NULL;
	HR_TRY(parse_point(spec, point));
	for (text += length; text += strspn(text, BLANKS), *text; text += length) {
		length = strcspn(text, BLANKS);

		const char *argument = HR_OR_NOMEM(hr_spec_keep(spec, text, length));

		HR_TRY(hr_error_prefix(hr_spec_parse_argument(spec, argument), "argument '%s'",
				       argument));
	}
	return NULL;
}

/* The last ':' that is no part of a function's name. */
static const char *last_separator(const char *text)
{
	const char *found = strchr(text, ':');

	for (const char *at = found; at && *(at += hr_name_span(at, ":")); at++)
		found = at;
	return found && found[1] == ':' ? NULL : found;
}

static struct hr_error *parse_libbpf(struct hr_spec *spec, const struct libbpf_kind *kind,
				     const char *text)
{
	const char *colon = last_separator(text);

	spec->dialect = kind->dialect;
	spec->no_inlines = true;
	if (kind->dialect == HR_DIALECT_USDT) {
		const char *first = colon ? memrchr(text, ':', colon - text) : NULL;

		if (!first || first == text || first + 1 == colon || !colon[1])
			return hr_error_new("write usdt/FILE:PROVIDER:NAME");
		spec->exec = HR_OR_NOMEM(hr_spec_keep(spec, text, first - text));
		spec->group = HR_OR_NOMEM(hr_spec_keep(spec, first + 1, colon - first - 1));
		spec->name = HR_OR_NOMEM(hr_spec_keep(spec, colon + 1, strlen(colon + 1)));
		return NULL;
	}
	if (kind->is_user && (!colon || colon == text))
		return hr_error_new("write %sFILE:FUNCTION", kind->prefix);
	if (colon) {
		*(kind->is_user ? &spec->exec : &spec->module) =
			HR_OR_NOMEM(hr_spec_keep(spec, text, colon - text));
		text = colon + 1;
	}

	size_t length = hr_name_span(text, kind->is_user ? "%" BLANKS : "%@" BLANKS);

	if (text[length] && !ends_inside_name(text, length))
		return hr_error_new("%s takes a function or an address, and no more; perf's "
				    "form, NAME=FUNCTION ARGUMENT..., takes arguments",
				    kind->prefix);
	HR_TRY(parse_point(spec, text));
	if (kind->is_return && spec->offset)
		return hr_error_new("a return probe takes no offset");
	spec->is_return = kind->is_return;
	return NULL;
}

struct hr_error *hr_spec_parse(const char *text, struct hr_spec *spec)
{
	const struct libbpf_kind *kind = libbpf_kind_of(text);

	for (const char *c = text; *c; c++) {
		if (iscntrl((unsigned char)*c) && *c != '\t')
			return hr_error_new("a probe cannot hold control characters");
	}
	return kind ? parse_libbpf(spec, kind, text + strlen(kind->prefix))
		    : parse_perf(spec, text);
}

/* Whether `text` starts with NAME= or GROUP:NAME=. */
static bool is_named(const char *text)
{
	size_t length = hr_identifier_length(text);

	if (length && text[length] == ':')
		length += 1 + hr_identifier_length(text + length + 1);
	return length && text[length] == '=';
}

bool hr_probe_is_perf_section(const char *section)
{
	const char *last = strrchr(section, ';');

	if (libbpf_kind_of(section))
		return false;
	if (!last)
		return is_named(section);
	/* Keys may stand before a tracepoint too, but a file or a module means a probe. */
	return strchr(last, '=') || strstr(section, "exec=") || strstr(section, "module=");
}

bool hr_probe_is_section(const char *section)
{
	const struct libbpf_kind *kind = libbpf_kind_of(section);

	/* libbpf keeps the sections that name no target. */
	if (kind)
		return strchr(section, kind->is_user ? ':' : '/') && section[strlen(kind->prefix)];
	return hr_probe_is_perf_section(section);
}

bool hr_probe_is_event(const char *text)
{
	size_t length = strcspn(text, BLANKS "/");
	const char *colon = memchr(text, ':', length);

	if (libbpf_kind_of(text))
		return hr_probe_is_section(text) && !text[hr_name_span(text, "=")] &&
		       !hr_has_suffix(text, ".c") && !hr_has_suffix(text, ".o");
	if (!access(text, F_OK) ||
	    (is_named(text) && !strchr(text, ';') && hr_has_suffix(text, "/")))
		return false;
	return is_named(text) || is_hex(text + (*text == '+')) ||
	       memmem(text, length, "%return", strlen("%return")) ||
	       (colon && isdigit((unsigned char)colon[1]) && memchr(text, '.', colon - text));
}
