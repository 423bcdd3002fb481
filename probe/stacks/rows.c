/*
 * libdw answers for one address at a time, and runs a function's instructions anew for each. A
 * table needs every row, so libdw only splits the entries, and this file runs each once.
 */
#include "probe/stacks/rows.h"

#include <dwarf.h>
#include <limits.h>

#include "probe/registers.h"
#include "probe/stacks/entries.h"

enum {
	MAX_REMEMBERED = 16,
	CFA_TOGGLE_SIGNED = DW_CFA_GNU_window_save, /* on arm64 */
	CFA_TOGGLE_SIGNED_WITH_PC = 0x2c,
	PLT_ENTRY_SIZE = 16,
};

enum saving {
	NOT_SAVED,
	AT_OFFSET, /* from the caller's stack pointer */
	AT_FP,
	IN_REGISTER,
	UNDEFINED,
	ELSEWHERE
};

struct saved {
	enum saving how;
	int64_t number;
};

struct state {
	enum hookrec_rule_kind kind; /* OFFSET, SAVED or UNKNOWN */
	uint64_t base, addend;
	int64_t offset;
	uint64_t plt_push; /* in a PLT, how far into each entry the stack has a word more */
	struct saved kept, fp, ip;
};

/* Gives -1 for a register that the unwinder cannot know. */
static int register_index(uint64_t dwarf)
{
	const struct hr_register *found = hr_register_of_dwarf(dwarf);

	return found && found->offset / 8 < 32 /* a rule has 5 bits for it */ ? (int)found->offset /
											8
									      : -1;
}

/* The reverse of hookrec_slot(). */
static signed char slot_of(const struct state *state, struct saved saved)
{
	uint64_t from_base = (uint64_t)state->offset + saved.number;

	if (saved.how != AT_OFFSET || saved.number >= 0)
		return 0;
	if (saved.number > HOOKREC_SAVED_AT_FP * 8)
		return (signed char)(saved.number / 8);
	return !HOOKREC_PUSHED && from_base / 8 < SCHAR_MAX ? (signed char)(from_base / 8 + 1) : 0;
}

/* The register that holds the return address; -1 if it is on the stack. */
static int link_of(const struct state *state, const struct hr_cfi_common *common)
{
	if (state->ip.how == NOT_SAVED && !HOOKREC_PUSHED)
		return register_index(common->entry.return_address_register);
	return state->ip.how == IN_REGISTER ? register_index(state->ip.number) : -1;
}

static struct hookrec_rule rule_of(const struct state *state, const struct hr_cfi_common *common)
{
	int base = register_index(state->base), link = link_of(state, common);
	signed char ip = slot_of(state, state->ip);
	struct hookrec_rule rule = {
		.offset = (int)state->offset,
		.kind = link < 0 ? state->kind : HOOKREC_RULE_LINK,
		.base = base,
		.fp = state->fp.how == AT_FP ? HOOKREC_SAVED_AT_FP : slot_of(state, state->fp),
		.kept = HOOKREC_PUSHED ? slot_of(state, state->kept) : ip,
		.extra = link < 0 ? state->addend / 8 : (uint64_t)link,
	};

	if (common->is_signal)
		return (struct hookrec_rule){ .kind = HOOKREC_RULE_SIGNAL };
	if (state->ip.how == UNDEFINED)
		return (struct hookrec_rule){ .kind = HOOKREC_RULE_OUTERMOST };
	if (state->kind == HOOKREC_RULE_UNKNOWN || base < 0 || rule.offset != state->offset ||
	    (link < 0 ? (HOOKREC_PUSHED ? ip != -1 : !ip) || rule.extra * 8ull != state->addend
		      : state->kind != HOOKREC_RULE_OFFSET))
		return (struct hookrec_rule){ .kind = HOOKREC_RULE_UNKNOWN };
	return rule;
}

static struct hr_error *add_row(hr_unwind_rows *rows, uint64_t start, struct hookrec_rule rule)
{
	if (rows->count && rows->items[rows->count - 1].start == start)
		rows->count--;
	if (!rows->count || memcmp(&rows->items[rows->count - 1].rule, &rule, sizeof(rule)))
		HR_VEC_PUSH(rows, (struct hr_unwind_row){ start, rule });
	return NULL;
}

struct machine {
	const struct hr_cfi_entries *entries;
	hr_unwind_rows *rows;
	const struct hr_cfi_function *function;
	uint64_t at;
	struct state state, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

/* The state holds up to `distance` further on. */
static struct hr_error *advance(struct machine *machine, uint64_t distance)
{
	hr_unwind_rows *rows = machine->rows;
	const struct state *state = &machine->state;
	struct hookrec_rule rule = rule_of(state, machine->function->common);
	uint64_t start = machine->at;

	machine->at += HR_MIN(distance, machine->function->end - start);
	if (start == machine->at)
		return NULL;
	/* Go's tables do not follow it from one stack to another, and its frame pointers do. */
	if (machine->entries->is_go && !*machine->function->common->entry.augmentation &&
	    rule.kind == HOOKREC_RULE_OFFSET) {
		rule.extra = 1;
		if (rule.offset > HOOKREC_PUSHED)
			rule = (struct hookrec_rule){ 0 };
	}
	if (!state->plt_push)
		return add_row(rows, start, rule);
	for (uint64_t at = start; at < machine->at && at < machine->entries->elf->size; at++) {
		struct hookrec_rule here = rule;

		here.offset += at % PLT_ENTRY_SIZE >= state->plt_push ? 8 : 0;
		HR_TRY(add_row(rows, at, here));
	}
	return NULL;
}

/* Compilers write three kinds: for a PLT, for a realigned stack, and for a switched one. */
static void define_by_expression(struct state *state, struct hr_cursor code)
{
	static const uint8_t plt_start[] = { DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	uint8_t first = hr_cursor_u8(&code);

	state->kind = HOOKREC_RULE_UNKNOWN;
	state->base = first - DW_OP_breg0;
	state->offset = (int64_t)hr_cursor_leb128(&code, true);
	state->addend = state->plt_push = 0;
	if (first < DW_OP_breg0 || first > DW_OP_breg31)
		return;
	if (hr_cursor_left(&code) > sizeof(plt_start) &&
	    !memcmp(code.at, plt_start, sizeof(plt_start))) {
		state->kind = HOOKREC_RULE_OFFSET;
		state->plt_push = (uint8_t)(code.at[sizeof(plt_start)] - DW_OP_lit0);
		return;
	}

	bool is_saved = hr_cursor_left(&code) && hr_cursor_u8(&code) == DW_OP_deref;
	bool is_plain = !is_saved && !hr_cursor_left(&code) && code.at[-1] < 0x80 &&
			hr_cursor_offset(&code) == 2;

	if (is_saved && hr_cursor_left(&code) && hr_cursor_u8(&code) == DW_OP_plus_uconst)
		state->addend = hr_cursor_leb128(&code, false);
	else if (is_saved && code.at[-1] != DW_OP_deref)
		return;
	if (!hr_cursor_left(&code) && !code.failed && (is_saved || is_plain))
		state->kind = is_saved ? HOOKREC_RULE_SAVED : HOOKREC_RULE_OFFSET;
}

static struct saved *saved_in(const struct machine *machine, struct state *state, uint64_t number)
{
	if (number == machine->function->common->entry.return_address_register)
		return &state->ip;
	return number == machine->entries->fp	  ? &state->fp
	       : number == machine->entries->kept ? &state->kept
						  : NULL;
}

static void save(struct machine *machine, uint64_t number, enum saving how, uint64_t where)
{
	struct saved *saved = saved_in(machine, &machine->state, number);

	if (saved)
		*saved = (struct saved){ how, (int64_t)where };
}

static void restore(struct machine *machine, uint64_t number)
{
	struct saved *initial = saved_in(machine, &machine->initial, number);

	if (initial)
		save(machine, number, initial->how, initial->number);
}

static void define(struct state *state, uint64_t base, uint64_t offset)
{
	state->kind = HOOKREC_RULE_OFFSET;
	state->base = base;
	state->offset = (int64_t)offset;
	state->addend = state->plt_push = 0;
}

static struct hr_cursor read_block(struct hr_cursor *code)
{
	return hr_cursor_sub(code, hr_cursor_leb128(code, false));
}

/* Those that name a register and say what becomes of it. False for any other. */
static bool run_register_instruction(struct machine *machine, uint8_t opcode,
				     struct hr_cursor *code)
{
	uint64_t factor = machine->function->common->entry.data_alignment_factor;
	uint64_t number = hr_cursor_leb128(code, false);
	struct hr_cursor block;

	switch (opcode) {
	case DW_CFA_offset_extended:
	case DW_CFA_offset_extended_sf:
		save(machine, number, AT_OFFSET,
		     hr_cursor_leb128(code, opcode == DW_CFA_offset_extended_sf) * factor);
		return true;
	case DW_CFA_restore_extended:
		restore(machine, number);
		return true;
	case DW_CFA_undefined:
	case DW_CFA_same_value:
		save(machine, number, opcode == DW_CFA_undefined ? UNDEFINED : NOT_SAVED, 0);
		return true;
	case DW_CFA_register:
		save(machine, number, IN_REGISTER, hr_cursor_leb128(code, false));
		return true;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		save(machine, number, ELSEWHERE, hr_cursor_leb128(code, false));
		return true;
	case DW_CFA_expression:
	case DW_CFA_val_expression:
		block = read_block(code);
		save(machine, number,
		     opcode == DW_CFA_expression &&
				     hr_cursor_u16(&block) == DW_OP_breg0 + machine->entries->fp &&
				     !hr_cursor_left(&block)
			     ? AT_FP
			     : ELSEWHERE,
		     0);
		return true;
	case DW_CFA_def_cfa:
		define(&machine->state, number, hr_cursor_leb128(code, false));
		return true;
	case DW_CFA_def_cfa_sf:
		define(&machine->state, number, hr_cursor_leb128(code, true) * factor);
		return true;
	case DW_CFA_def_cfa_register:
		define(&machine->state, number, machine->state.offset);
		return true;
	default:
		return opcode == DW_CFA_GNU_args_size;
	}
}

/* Gives how far the instruction moves on. One that is not understood fails the cursor. */
static uint64_t run_instruction(struct machine *machine, struct hr_cursor *code)
{
	uint64_t factor = machine->function->common->entry.data_alignment_factor;
	struct state *state = &machine->state;
	uint8_t opcode = hr_cursor_u8(code), low = opcode & 0x3f;

	switch (opcode & 0xc0 ?: opcode) {
	case DW_CFA_advance_loc:
		return low;
	case DW_CFA_advance_loc1:
		return hr_cursor_u8(code);
	case DW_CFA_advance_loc2:
		return hr_cursor_u16(code);
	case DW_CFA_advance_loc4:
		return hr_cursor_u32(code);
	case DW_CFA_offset:
		save(machine, low, AT_OFFSET, hr_cursor_leb128(code, false) * factor);
		break;
	case DW_CFA_restore:
		restore(machine, low);
		break;
	case DW_CFA_def_cfa_offset:
		state->offset = (int64_t)hr_cursor_leb128(code, false);
		break;
	case DW_CFA_def_cfa_offset_sf:
		state->offset = (int64_t)(hr_cursor_leb128(code, true) * factor);
		break;
	case DW_CFA_def_cfa_expression:
		define_by_expression(state, read_block(code));
		break;
	case DW_CFA_remember_state:
		if (!(code->failed |= machine->depth == MAX_REMEMBERED))
			machine->remembered[machine->depth++] = *state;
		break;
	case DW_CFA_restore_state:
		if (!(code->failed |= !machine->depth))
			*state = machine->remembered[--machine->depth];
		break;
	case CFA_TOGGLE_SIGNED: /* every return address is stripped */
	case CFA_TOGGLE_SIGNED_WITH_PC:
	case DW_CFA_nop:
		break;
	default:
		code->failed |= !run_register_instruction(machine, opcode, code);
	}
	return 0;
}

static struct hr_error *run(struct machine *machine, struct hr_cursor code)
{
	while (hr_cursor_left(&code) && !code.failed) {
		uint64_t distance = run_instruction(machine, &code);

		if (distance)
			HR_TRY(advance(
				machine,
				distance * machine->function->common->entry.code_alignment_factor));
	}
	if (code.failed)
		machine->state = (struct state){ .kind = HOOKREC_RULE_UNKNOWN };
	return NULL;
}

static struct hr_error *add_rows(const struct hr_cfi_entries *entries,
				 const struct hr_cfi_function *function, hr_unwind_rows *rows)
{
	const Dwarf_CIE *common = &function->common->entry;
	struct machine machine;

	machine.entries = entries;
	machine.rows = rows;
	machine.function = function;
	machine.at = function->start;
	machine.depth = 0;
	machine.state = machine.initial = (struct state){ .kind = HOOKREC_RULE_UNKNOWN };
	HR_TRY(run(&machine,
		   hr_cursor_of(common->initial_instructions,
				common->initial_instructions_end - common->initial_instructions)));
	machine.initial = machine.state;
	HR_TRY(run(&machine, function->instructions));
	return advance(&machine, UINT64_MAX);
}

struct hr_error *hr_unwind_rows_read(const struct hr_elf *elf, hr_unwind_rows *rows)
{
	HR_CLEANUP(hr_cfi_entries_deinit) struct hr_cfi_entries entries = { 0 };
	uint64_t end = 0;

	HR_TRY(hr_cfi_entries_read(&entries, elf));
	HR_VEC_FOR_EACH(function, &entries.functions) {
		if (function->start < end)
			continue;
		/* A few bytes before a function are padding, or nops of its own that tables omit.
		 */
		if (!end || function->start - end >= 16)
			HR_TRY(add_row(rows, end, (struct hookrec_rule){ 0 }));
		else if (!HOOKREC_PUSHED)
			HR_TRY(add_row(rows, end, hr_rule_on_entry(0)));
		HR_TRY(function->common ? add_rows(&entries, function, rows)
					: add_row(rows, function->start, function->assumed));
		end = function->end;
	}
	return add_row(rows, end, (struct hookrec_rule){ 0 });
}
