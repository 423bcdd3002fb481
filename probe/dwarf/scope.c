/* The variables at a point, and where DWARF says that they are. */
#include <errno.h>
#include <limits.h>

#include "base/cursor.h"
#include "probe/dwarf/debug.h"
#include "probe/registers.h"

enum {
	MOST_PATCH_BYTES = 12
};

uint64_t hr_dwarf_true_entry(const struct hr_binary *image, uint64_t described)
{
	const struct hr_function *symbol = hr_binary_function_at(image, described);

	return symbol && described - symbol->address <= MOST_PATCH_BYTES ? symbol->address
									 : described;
}

static uint64_t entry_of(const struct hr_scope *scope)
{
	Dwarf_Die function = scope->function;
	uint64_t entry;

	return hr_die_entry(&function, &entry) ? entry + scope->image->debug->slide : 0;
}

uint64_t hr_dwarf_pc(const struct hr_scope *scope)
{
	return (scope->at_entry ? entry_of(scope) : scope->address) - scope->image->debug->slide;
}

/* gcc gives each range of a list a pair of views. Without them, the cursor reads zeros. */
static struct hr_cursor views_of(Dwarf_Die *variable)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(variable->cu));
	Dwarf_Attribute attribute;
	Dwarf_Half version;
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (!dwarf_attr(variable, DW_AT_GNU_locviews, &attribute) ||
	    attribute.form != DW_FORM_sec_offset || elf_getshdrstrndx(elf, &names) ||
	    dwarf_cu_info(variable->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL))
		return (struct hr_cursor){ .failed = true };

	struct hr_cursor offset = hr_cursor_of(attribute.valp, sizeof(uint32_t));

	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		Elf_Data *data;

		if (!strcmp(name, version < 5 ? ".debug_loc" : ".debug_loclists") &&
		    (data = elf_getdata(section, NULL)) && data->d_buf) {
			struct hr_cursor views = hr_cursor_of(data->d_buf, data->d_size);

			hr_cursor_bytes(&views, hr_cursor_u32(&offset));
			return views;
		}
	}
	return (struct hr_cursor){ .failed = true };
}

/*
 * Several statements may share an address and a variable may change among them, so the range that
 * holds the point's view is better than one that only holds its address.
 */
static bool select_range(const struct hr_scope *scope, Dwarf_Attribute *attribute,
			 struct hr_cursor views, Dwarf_Op **ops, size_t *count)
{
	uint64_t pc = hr_dwarf_pc(scope);
	Dwarf_Addr base, start, end;
	Dwarf_Op *range_ops;
	size_t range_count;
	bool found = false;

	for (ptrdiff_t at = 0; (at = dwarf_getlocations(attribute, at, &base, &start, &end,
							&range_ops, &range_count)) > 0;) {
		uint64_t first_view = hr_cursor_leb128(&views, false);
		uint64_t end_view = hr_cursor_leb128(&views, false);
		bool exact = (start < pc || (start == pc && first_view <= scope->view)) &&
			     (pc < end || (pc == end && scope->view < end_view));

		if (!range_count ||
		    !(exact || (!found && start <= pc && (pc < end || pc == start))))
			continue;
		*ops = range_ops;
		*count = range_count;
		found = true;
		if (exact)
			break;
	}
	return found;
}

bool hr_dwarf_select(const struct hr_scope *scope, Dwarf_Attribute *attribute, Dwarf_Op **ops,
		     size_t *count)
{
	return select_range(scope, attribute, (struct hr_cursor){ .failed = true }, ops, count);
}

static size_t first_row_from(Dwarf_Lines *lines, size_t count, uint64_t wanted)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;
		Dwarf_Addr address = 0;

		dwarf_lineaddr(dwarf_onesrcline(lines, middle), &address);
		if (address < wanted)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* The line table marks the end of the prologue, or else starts a second row there. */
static uint64_t after_prologue(const struct hr_scope *scope)
{
	Dwarf_Die function = scope->function, unit;
	uint64_t entry, second = 0, slide = scope->image->debug->slide;
	Dwarf_Lines *lines;
	size_t count;

	if (!hr_die_entry(&function, &entry) || !dwarf_diecu(&function, &unit, NULL, NULL) ||
	    dwarf_getsrclines(&unit, &lines, &count))
		return scope->address;
	for (size_t i = first_row_from(lines, count, entry); i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(lines, i);
		bool is_marked = false;
		Dwarf_Addr address = 0;

		dwarf_lineaddr(row, &address);
		if (dwarf_haspc(&function, address) <= 0)
			break;
		if (!dwarf_lineprologueend(row, &is_marked) && is_marked)
			return address + slide;
		if (!second && address > entry)
			second = address;
	}
	return (second ?: entry) + slide;
}

/* Compilers bend the convention for other languages, and for functions that they have cloned. */
static bool follows_convention(const struct hr_scope *scope)
{
	static const int languages[] = { DW_LANG_C89,
					 DW_LANG_C,
					 DW_LANG_C99,
					 DW_LANG_C11,
					 DW_LANG_C_plus_plus,
					 DW_LANG_C_plus_plus_03,
					 DW_LANG_C_plus_plus_11,
					 DW_LANG_C_plus_plus_14,
					 0x2a /* C++17 */,
					 0x2b /* C++20 */,
					 0x2c /* C17 */ };
	const struct hr_function *symbol = hr_binary_function_at(scope->image, scope->address);
	Dwarf_Die function = scope->function, unit;

	if ((symbol && strchr(symbol->name, '.')) || !dwarf_diecu(&function, &unit, NULL, NULL) ||
	    hr_die_number(&function, DW_AT_calling_convention, DW_CC_normal) != DW_CC_normal)
		return false;
	HR_ARRAY_FOR_EACH(language, languages) {
		if (dwarf_srclang(&unit) == *language)
			return true;
	}
	return false;
}

/* Whether the expression is about registers that the prologue sets up. */
static bool needs_prologue(const Dwarf_Op *ops, size_t count)
{
	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		bool is_argument = false;

		for (size_t i = 0; i < hr_convention.argument_count; i++)
			is_argument |= op->atom == DW_OP_reg0 + hr_convention.arguments[i];
		if (!is_argument && op->atom >= DW_OP_reg0 && op->atom <= DW_OP_bregx)
			return true;
	}
	return false;
}

static struct hr_error *locate_constant(Dwarf_Die *variable, struct hr_location *location)
{
	Dwarf_Attribute attribute;
	Dwarf_Block block;
	Dwarf_Word value = 0;

	if (!dwarf_attr_integrate(variable, DW_AT_const_value, &attribute))
		return hr_error_code(ENODATA, "it is optimized out");
	if (!dwarf_formblock(&attribute, &block) && block.length <= sizeof(value))
		memcpy(&value, block.data, block.length);
	else if (dwarf_formudata(&attribute, &value))
		return hr_error_code(ENODATA, "it is optimized out");
	location->count = 1;
	hr_expression_push(&location->pieces[0].where, HR_FETCH_CONSTANT, (int64_t)value);
	return NULL;
}

static struct hr_error *locate(const struct hr_scope *scope, const struct hr_variable *variable,
			       struct hr_location *location)
{
	Dwarf_Die die = variable->die;
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	if (!dwarf_attr_integrate(&die, DW_AT_location, &attribute))
		return locate_constant(&die, location);

	bool is_single = !dwarf_getlocation(&attribute, &ops, &count);
	bool is_known = is_single ? count > 0
				  : select_range(scope, &attribute, views_of(&die), &ops, &count);

	/* One location for a whole function is true only after its prologue; a list may start late.
	 */
	if (is_single == is_known && scope->at_entry && variable->is_parameter &&
	    follows_convention(scope) && hr_convention_locate(scope, variable, false, location))
		return NULL;
	if (!is_known)
		return hr_error_code(ENODATA, "it is optimized out here");
	if (is_single && needs_prologue(ops, count) && scope->address < after_prologue(scope) &&
	    (scope->at_entry || scope->address >= entry_of(scope)))
		return hr_error_code(EAGAIN, "the function's prologue has not stored it yet; probe "
					     "the function by name, or one of its lines");

	HR_AUTO_ERROR struct hr_error *error =
		hr_dwarf_translate(scope, &attribute, ops, count, location);

	/* The optimizer may keep an integer in a vector register in one inlined copy alone. */
	if (error && error->code == ENXIO && hr_type_describe(variable->type).kind != HR_TYPE_FLOAT)
		return hr_error_code(ENODATA, "it is optimized out here");
	return HR_TAKE(error);
}

static bool has_static_place(Dwarf_Die *variable)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *ops;
	size_t count;

	return dwarf_attr_integrate(variable, DW_AT_location, &attribute) &&
	       !dwarf_getlocation(&attribute, &ops, &count) && count &&
	       (ops->atom == DW_OP_addr || ops->atom == DW_OP_addrx);
}

static bool is_go_result(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	bool is_set;

	return !dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute),
			       &is_set) &&
	       is_set;
}

static struct hr_variable variable_of(const struct hr_scope *scope, Dwarf_Die *die)
{
	return (struct hr_variable){
		.name = dwarf_diename(die) ?: "",
		.type = hr_die_type(scope->image->debug, die),
		.is_parameter = dwarf_tag(die) == DW_TAG_formal_parameter && !is_go_result(die),
		.is_global = has_static_place(die),
		.die = *die,
	};
}

static bool find_global(const struct hr_scope *scope, const char *name,
			struct hr_variable *variable)
{
	struct hr_debug *debug = scope->image->debug;
	Dwarf_Die function = scope->function, unit, found;

	if (!(dwarf_diecu(&function, &unit, NULL, NULL) &&
	      hr_debug_find_definition(debug, &unit, DW_TAG_variable, name, &found)) &&
	    !hr_debug_find_definition(debug, NULL, DW_TAG_variable, name, &found))
		return false;
	*variable = variable_of(scope, &found);
	variable->is_global = true;
	return true;
}

static bool is_variable(Dwarf_Die *die)
{
	int tag = dwarf_tag(die);

	return (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) &&
	       !dwarf_hasattr(die, DW_AT_declaration);
}

/* A copy of a function may reorder its variables and omit some, so its origin gives the list. */
static struct hr_error *add_variables(Dwarf_Die *block, struct hr_scope *scope)
{
	size_t first = scope->variables.count;
	Dwarf_Die origin;

	if (hr_die_follow(block, DW_AT_abstract_origin, &origin)) {
		HR_DIE_FOR_EACH_CHILD(child, &origin)
		{
			if (is_variable(&child))
				HR_VEC_PUSH(&scope->variables, variable_of(scope, &child));
		}
	}
	HR_DIE_FOR_EACH_CHILD(child, block)
	{
		size_t at = scope->variables.count;

		if (!is_variable(&child))
			continue;
		if (hr_die_follow(&child, DW_AT_abstract_origin, &origin)) {
			for (at = first; at < scope->variables.count &&
					 scope->variables.items[at].die.addr != origin.addr;
			     at++)
				;
		}
		if (at == scope->variables.count)
			HR_OR_NOMEM(HR_VEC_ADD(&scope->variables));
		scope->variables.items[at] = variable_of(scope, &child);
	}
	return NULL;
}

struct hr_error *hr_dwarf_scope(const struct hr_point *point, struct hr_scope *scope)
{
	static const struct hr_scope_ops ops = { locate, find_global, after_prologue };
	Dwarf_Die inner = point->scope;
	struct hr_debug *debug;
	struct hr_nest nest;

	HR_TRY(hr_debug_get(scope->image, &debug));
	if (!debug->dwarf)
		return NULL;
	if (inner.addr)
		hr_nest_around(debug, &inner, point->address - debug->slide, &nest);
	else
		hr_nest_at(debug, point->address - debug->slide, &nest);
	for (uint64_t at = point->address + 1;
	     !nest.count && hr_dwarf_true_entry(scope->image, at) == point->address; at++)
		hr_nest_at(debug, at - debug->slide, &nest);
	if (!nest.count || dwarf_tag(&nest.dies[0]) != DW_TAG_subprogram)
		return NULL;
	scope->ops = &ops;
	scope->function = nest.dies[0];
	scope->returned = hr_die_type(debug, &scope->function);
	scope->at_entry = !point->is_inlined &&
			  (entry_of(scope) == scope->address ||
			   hr_dwarf_true_entry(scope->image, entry_of(scope)) == scope->address);
	scope->view = point->scope.addr ? point->view : scope->at_entry ? 0 : UINT_MAX;
	if (scope->at_entry && !point->scope.addr)
		nest.count = 1;
	/* A bare address in inlined code sees the variables of the code around it too. */
	for (size_t i = nest.count; i--;) {
		HR_TRY(add_variables(&nest.dies[i], scope));
		if (point->scope.addr && hr_die_is_function(&nest.dies[i]))
			break;
	}
	HR_VEC_FOR_EACH(variable, &scope->variables) {
		if (!scope->returned.ops && is_go_result(&variable->die))
			scope->returned = variable->type;
	}
	return NULL;
}
