/* Probes in programs and libraries. The kernel checks almost nothing there, so this file does. */
#include <dwarf.h>
#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "probe/flow.h"
#include "probe/inspect.h"
#include "probe/locate.h"
#include "probe/registers.h"
#include "probe/site.h"

static bool is_about_exceptions(const char *name)
{
	return hr_skip_prefix(name, "__cxa_throw") || hr_skip_prefix(name, "__gxx_personality") ||
	       hr_skip_prefix(name, "_ZSt") || hr_skip_prefix(name, "_Unwind_RaiseException");
}

static struct hr_error *add_symbol(void *context, const struct hr_elf_symbol *symbol)
{
	struct hr_binary *image = context;

	/* A local label without a type may stand in the middle of a function. */
	if (!symbol->executable || !*symbol->name || symbol->type == STT_OBJECT ||
	    (symbol->type == STT_NOTYPE &&
	     (symbol->binding == STB_LOCAL || symbol->address >= symbol->section_end)))
		return NULL;
	image->has_exceptions |= is_about_exceptions(symbol->name);
	return hr_binary_add_function(image, (struct hr_function){
						     .name = symbol->name,
						     .version = symbol->version,
						     .address = symbol->address,
						     .size = symbol->size,
						     .is_indirect = symbol->type == STT_GNU_IFUNC,
						     .is_old_version = symbol->is_old_version,
					     });
}

static struct hr_error *add_stub(void *context, const struct hr_elf_stub *stub)
{
	struct hr_binary *image = context;
	struct hr_function function = {
		.name = stub->name, .address = stub->address, .size = stub->size, .is_stub = true
	};

	for (size_t i = 0; !function.name && i < image->functions.count; i++) {
		if (image->functions.items[i].address == stub->resolver)
			function.name = image->functions.items[i].name;
	}
	if (!function.name)
		return NULL;

	HR_AUTO_FREE char *name =
		HR_OR_NOMEM(hr_format("%.*s@plt", (int)strcspn(function.name, "@"), function.name));

	function.name = name;
	return hr_binary_add_function(image, function);
}

static bool imports(const struct hr_elf *elf, bool (*matches)(const char *name, const char *wanted),
		    const char *wanted)
{
	GElf_Shdr header;
	Elf_Data *table = elf_getdata(hr_elf_section(elf, ".dynsym", &header), NULL);
	GElf_Sym symbol;

	for (int i = 1; table && gelf_getsym(table, i, &symbol); i++) {
		const char *name = elf_strptr(elf->handle, header.sh_link, symbol.st_name);

		if (symbol.st_shndx == SHN_UNDEF && name && matches(name, wanted))
			return true;
	}
	return false;
}

static bool is_equal(const char *name, const char *wanted)
{
	return !strcmp(name, wanted);
}

bool hr_user_image_imports(const struct hr_binary *image, const char *function)
{
	return imports(image->elf, is_equal, function);
}

static bool can_throw(const char *name, const char *cxx_prefix)
{
	return hr_skip_prefix(name, cxx_prefix) || is_about_exceptions(name);
}

/* Go 1.18 put the version's text in the section itself. Before, it pointed to a string. */
static bool go_uses_registers(const struct hr_elf *elf)
{
	enum {
		FLAGS_AT = 15,
		HAS_TEXT = 2
	};
	struct hr_cursor info = hr_elf_section_bytes(elf, ".go.buildinfo");

	hr_cursor_bytes(&info, FLAGS_AT);
	if (hr_cursor_u8(&info) & HAS_TEXT)
		return true;

	struct hr_cursor string = hr_user_bytes_at(elf, hr_cursor_u64(&info));
	struct hr_cursor text = hr_user_bytes_at(elf, hr_cursor_u64(&string));
	const char *version = hr_cursor_bytes(&text, strlen("go1.17"));

	return version && !memcmp(version, "go1.17", strlen("go1.17")) && elf->machine == EM_X86_64;
}

struct hr_error *hr_user_image_read(struct hr_binary *image)
{
	GElf_Shdr text;

	HR_TRY(hr_probe_locate(image->key, &image->elf, &image->fd));
	image->name = HR_OR_NOMEM(strdup(image->elf->path));
	if (hr_elf_section(image->elf, ".text", &text) && text.sh_type == SHT_NOBITS)
		return hr_error_new(
			"%s holds only debug info; probe the program that it belongs to",
			image->name);
	image->eh_frame = dwarf_getcfi_elf(image->elf->handle);
	image->is_go = hr_elf_is_go(image->elf);
	image->go_uses_registers = image->is_go && go_uses_registers(image->elf);
	image->has_exceptions = imports(image->elf, can_throw, "_Z");
	HR_TRY(hr_elf_for_each_name(image->elf, NULL, add_symbol, image));
	HR_TRY(hr_elf_for_each_stub(image->elf, add_stub, image));
	return hr_binary_sort_functions(image);
}

/* A Go function's name has its package before a dot. The C in a Go program has none. */
enum hr_calling hr_user_calling(const struct hr_binary *image, uint64_t address)
{
	const struct hr_function *function =
		image->is_go ? hr_binary_function_at(image, address) : NULL;

	if (!function || !strchr(function->name, '.') || strstr(function->name, ".constprop.") ||
	    strstr(function->name, ".isra."))
		return HR_CALLING_C;
	return image->go_uses_registers && !hr_has_suffix(function->name, ".abi0")
		       ? HR_CALLING_GO
		       : HR_CALLING_GO_STACK;
}

struct hr_cursor hr_user_bytes_at(const struct hr_elf *elf, uint64_t address)
{
	const struct hr_elf_segment *segment = hr_elf_segment_at_address(elf, address);
	uint64_t skipped = segment ? address - segment->address : 0;

	return segment ? hr_cursor_of(elf->image + segment->offset + skipped,
				      segment->file_size - skipped)
		       : (struct hr_cursor){ .failed = true };
}

/* The start of the section of code that holds an address; 0 if there is none. */
static uint64_t code_section_at(const struct hr_elf *elf, uint64_t address)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf->handle, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
		    address - header.sh_addr < header.sh_size)
			return header.sh_addr;
	}
	return 0;
}

/* Old linkers put headers and constants in the code's segment, so sections have the last word. */
static bool is_code(const struct hr_binary *image, uint64_t address)
{
	const struct hr_elf_segment *segment = hr_elf_segment_at_address(image->elf, address);

	return segment && segment->executable &&
	       (!elf_nextscn(image->elf->handle, NULL) || code_section_at(image->elf, address));
}

static struct hr_error *interpret(struct hr_binary *image, uint64_t number, uint64_t *address)
{
	const struct hr_elf *elf = image->elf;
	uint64_t offset = 0;
	bool is_address = is_code(image, number) && hr_elf_address_to_offset(elf, number, &offset);

	if (hr_elf_offset_to_address(elf, number, address) && is_code(image, *address)) {
		if (is_address && offset != number)
			hr_info(image->set->log,
				"taking 0x%" PRIx64 " as a file offset; if it is an address, "
				"as nm and objdump print them, give 0x%" PRIx64,
				number, offset);
		return NULL;
	}
	if (is_address) {
		hr_info(image->set->log,
			"0x%" PRIx64 " is no file offset of code in %s; taking it as an address, "
			"which is file offset 0x%" PRIx64,
			number, image->name, offset);
		*address = number;
		return NULL;
	}

	struct hr_error *error = hr_error_new(
		"0x%" PRIx64
		" is outside the executable code of %s, both as a file offset and as an address",
		number, image->name);
	GElf_Shdr text;

	if (!hr_elf_section(elf, ".text", &text))
		return error;
	return hr_error_append(error, "; its .text is at offsets 0x%" PRIx64 " to 0x%" PRIx64,
			       text.sh_offset, text.sh_offset + text.sh_size);
}

/* What the unwind tables, which even a stripped file keeps, say of an address. */
struct unwind_row {
	bool found;
	uint64_t start;	   /* an instruction at or before the address */
	bool has_no_frame; /* the stack is as the call left it */
};

static struct unwind_row find_unwind_row(const struct hr_binary *image, uint64_t address)
{
	struct unwind_row row = { 0 };
	Dwarf_Frame *frame = NULL;
	Dwarf_Addr start, end;
	Dwarf_Op *rule;
	size_t length;
	bool is_signal;

	/* A signal trampoline's entry starts one byte before its code. */
	if (!dwarf_cfi_addrframe(image->eh_frame, address, &frame) &&
	    dwarf_frame_info(frame, &start, &end, &is_signal) >= 0 && !is_signal &&
	    start <= address && is_code(image, start) && !dwarf_frame_cfa(frame, &rule, &length)) {
		row.found = true;
		row.start = start;
		row.has_no_frame = length == 1 && rule->atom == DW_OP_bregx &&
				   rule->number == (Dwarf_Word)hr_convention.stack_pointer &&
				   rule->number2 == hr_convention.return_address_size;
	}
	free(frame);
	return row;
}

bool hr_user_starts_function(const struct hr_binary *image, uint64_t address)
{
	const struct hr_function *function = hr_binary_function_at(image, address);

	if (function || !is_code(image, address))
		return function && function->address == address;

	struct unwind_row row = find_unwind_row(image, address);

	return row.found && row.start == address && row.has_no_frame;
}

/* Decodes from `start`, which is known to begin an instruction, up to the site. */
static struct hr_error *check_instruction(const struct hr_binary *image, uint64_t start,
					  const struct hr_site *site)
{
	struct hr_cursor code = hr_user_bytes_at(image->elf, start);

	if (!image->set->inspector || code.failed)
		return NULL;
	return image->set->inspector->check_instruction(image, code.at, hr_cursor_left(&code),
							site->address - start);
}

static struct hr_error *check_chosen(const struct hr_binary *image, const struct hr_spec *spec,
				     const struct hr_site *site)
{
	const struct hr_function *function = hr_binary_function_at(image, site->address);
	bool is_entry = function && function->address == site->address;
	struct unwind_row row = find_unwind_row(image, site->address);
	bool is_guess = !function && !row.found;
	/* With nothing nearer, decoding from the top is right unless data lies among the code. */
	uint64_t start = function      ? function->address
			 : row.found   ? row.start
			 : spec->force ? 0
				       : code_section_at(image->elf, site->address);

	if (site->address % hr_convention.instruction_alignment)
		return hr_error_new("it is in the middle of an instruction");
	HR_TRY(hr_error_append(
		check_instruction(image, start ?: site->address, site), "%s",
		is_guess && start
			? " (judged from the start of the section; force=yes or -f overrides)"
			: ""));
	if (spec->is_return && is_guess)
		hr_warn(image->set->log,
			"cannot check that a function starts at %s in %s; if none does, "
			"%%return will corrupt the stack",
			site->shown, image->name);
	/* The kernel replaces the word on top of the stack, taking it for the return address. */
	if (spec->is_return && (function ? !is_entry || !hr_function_is_callable(function)
					 : row.found && !row.has_no_frame))
		return hr_error_new("%%return needs the first instruction of a function; anywhere "
				    "else it would corrupt the stack");
	if (hr_convention.instruction_alignment == 1 &&
	    (!start || (start != site->address && !image->set->inspector)))
		hr_warn(image->set->log,
			"cannot check that an instruction starts at %s in %s; if none does, the "
			"probe will corrupt the process",
			site->shown, image->name);
	return NULL;
}

/* An optimized function that starts with a loop may have no instruction that runs once a call. */
static void warn_of_loop(const struct hr_binary *image, const struct hr_site *site)
{
	if (hr_flow_loops_to_start(image, site->address))
		hr_warn(image->set->log,
			"%s in %s jumps back to its first instruction, so its probe "
			"fires at each turn of that loop, not once a call",
			site->shown, image->name);
}

static struct hr_error *place(struct hr_binary *image, const struct hr_spec *spec,
			      const struct hr_point *point, struct hr_site *site)
{
	GElf_Ehdr header;
	struct hr_error *error;

	if (!is_code(image, site->address) ||
	    !hr_elf_address_to_offset(image->elf, site->address, &site->offset))
		error = hr_error_new("it is outside the executable code");
	else if (spec->is_return && gelf_getehdr(image->elf->handle, &header) &&
		 header.e_entry == site->address)
		error = hr_error_new("nothing calls a program's entry point, so %%return would "
				     "corrupt its stack");
	else if (spec->is_return && image->is_go)
		error = NULL; /* a ret instruction, which was found by decoding */
	else if (spec->address || spec->offset || (spec->is_return && strstr(site->shown, ".cold")))
		error = check_chosen(image, spec, site);
	else
		error = check_instruction(image, site->address, site);
	if (!error && spec->function && !spec->has_line && !point->is_inlined)
		warn_of_loop(image, site);
	return hr_error_prefix(error, "cannot probe %s in %s", site->shown, image->name);
}

const struct hr_binary_ops hr_user_ops = {
	.events_file = "uprobe_events",
	.pmu = "uprobe",
	.interpret = interpret,
	.is_code = is_code,
	.place = place,
};
