/* Decides how many programs a section with a wildcard needs. */
#include <ctype.h>
#include <fnmatch.h>

#include "base/text.h"
#include "base/tracefs.h"
#include "clangwrap/short/catalog.h"
#include "clangwrap/short/kinds.h"

struct spread {
	struct hr_short_catalog *catalog;
	const char *const *used;
	struct hr_buf sections; /* each ends with a NUL */
	struct hr_buf first_layout;
	bool is_optional, differs;
};

static void spread_deinit(struct spread *spread)
{
	hr_buf_deinit(&spread->sections);
	hr_buf_deinit(&spread->first_layout);
}

static bool is_used(const char *const *used, const char *name, size_t position)
{
	for (; *used; used++)
		if (!strcmp(*used, name) || **used == '*' || (!**used && !strcmp(name, "ret")) ||
		    (isdigit(**used) && position <= HR_SHORT_POSITIONS))
			return true;
	return false;
}

static struct hr_error *note_tracepoint(void *context, const char *system, const char *name)
{
	HR_AUTO_FORMAT struct hr_tracefs_format format = { 0 };
	HR_AUTO_BUF struct hr_buf layout = { 0 };
	struct spread *spread = context;

	if (*spread->used || spread->is_optional)
		HR_TRY(hr_short_read_format(spread->catalog, system, name, &format));
	HR_VEC_FOR_EACH(field, &format.fields)
		if (is_used(spread->used, field->name, field - format.fields.items))
			hr_buf_printf(&layout, "%s %s %u %u;", field->type, field->name,
				      field->offset, field->size);
	if (!spread->sections.size)
		hr_buf_add_str(&spread->first_layout, hr_buf_str(&layout));
	/* A scheduler's event is the target's by either task, and each names them its own way. */
	spread->differs |= !strcmp(system, "sched") ||
			   strcmp(hr_buf_str(&layout), hr_buf_str(&spread->first_layout));
	hr_buf_printf(&spread->sections, "%s:%s%c", system, name, '\0');
	return NULL;
}

/* These kinds attach by BTF, and so to one place each. */
static void note_kernel_names(struct spread *spread, const char *section,
			      const struct hr_short_place *place)
{
	struct hr_kernel_types *types = spread->catalog->kernel;
	bool is_raw = place->kind->source == HR_SHORT_RAW;
	const struct btf_type *type;

	if (hr_kernel_types_load(types))
		return;
	for (uint32_t id = 1; (type = hr_kernel_type(types, id)); id++) {
		const char *name = hr_skip_prefix(hr_kernel_string(types, type->name_off),
						  place->kind->btf_prefix);

		if (name &&
		    BTF_INFO_KIND(type->info) == (is_raw ? BTF_KIND_TYPEDEF : BTF_KIND_FUNC) &&
		    !fnmatch(place->name, name, FNM_EXTMATCH))
			hr_buf_printf(&spread->sections, "%.*s/%s%c", (int)strcspn(section, "/"),
				      section, name, '\0');
	}
	spread->differs = true;
}

struct hr_error *hr_short_spread(struct hr_short_catalog *catalog, const char *section,
				 const char *const *used, hr_short_section_visitor *visit,
				 void *context)
{
	HR_CLEANUP(spread_deinit) struct spread spread = { .catalog = catalog, .used = used };
	bool is_optional = *section == '?';
	struct hr_short_place place;

	section += spread.is_optional = is_optional;
	if (hr_short_place_parse(section, &place) &&
	    (is_optional || hr_short_has_wildcard(section))) {
		enum hr_short_source source = place.kind->source;
		HR_AUTO_ERROR struct hr_error *error = NULL;

		/* What cannot be looked up here is left for loading to explain. */
		if (source == HR_SHORT_FORMAT && !(error = hr_short_open_tracefs(catalog)))
			error = hr_tracefs_for_each_match(catalog->tracefs, place.system,
							  place.name, note_tracepoint, &spread);
		else if (source == HR_SHORT_RAW || source == HR_SHORT_TRAMPOLINE)
			note_kernel_names(&spread, section, &place);
		HR_TRY(hr_buf_check(&spread.sections));
		if (source == HR_SHORT_FORMAT && is_optional && catalog->has_tracefs &&
		    !spread.sections.size)
			return NULL;
		if (spread.differs && !spread.sections.size && !is_optional)
			return hr_error_new("nothing in this kernel matches '%s'", section);
	}
	if (!spread.differs)
		visit(context, section);
	for (size_t at = 0; spread.differs && at < spread.sections.size;
	     at += strlen(spread.sections.data + at) + 1)
		visit(context, spread.sections.data + at);
	return NULL;
}
