#include "bpf/rewrite/turned_off.h"

/* It follows only what compilers make of `if (flag)`. All else may go either way. */
struct known {
	bool is_reached;
	uint16_t numbers, places; /* a bit for each register: a number, or an offset in .rodata */
	uint64_t values[16];
};

static void load(struct hr_cursor constants, const struct bpf_insn *insn,
		 const struct known *before, struct known *after)
{
	static const size_t sizes[] = {
		[BPF_W >> 3] = 4, [BPF_H >> 3] = 2, [BPF_B >> 3] = 1, [BPF_DW >> 3] = 8
	};

	if (BPF_MODE(insn->code) != BPF_MEM || !(before->places >> insn->src_reg & 1))
		return;
	hr_cursor_bytes(&constants, before->values[insn->src_reg] + insn->off);
	hr_cursor_read(&constants, &after->values[insn->dst_reg], sizes[BPF_SIZE(insn->code) >> 3]);
	after->numbers |= !constants.failed << insn->dst_reg;
}

static struct known step(const struct hr_bytecode *bytecode, struct hr_cursor constants,
			 const struct bpf_insn *insn, const struct hr_fixup *fixup,
			 const struct known *before)
{
	const int class = BPF_CLASS(insn->code);
	struct known after = *before;
	int32_t distance;

	if (hr_insn_jump(insn, &distance) ||
	    ((class == BPF_ST || class == BPF_STX) && BPF_MODE(insn->code) == BPF_MEM))
		return after;
	if (class != BPF_ALU && class != BPF_ALU64 && class != BPF_LDX && !hr_insn_is_wide(insn))
		return (struct known){ .is_reached = true };
	after.numbers &= ~(1 << insn->dst_reg);
	after.places &= ~(1 << insn->dst_reg);
	after.values[insn->dst_reg] = 0;
	if (class == BPF_LDX && !fixup->core)
		load(constants, insn, before, &after);
	if (hr_insn_is_wide(insn) && fixup->symbol &&
	    !strcmp(hr_bytecode_section_name(bytecode, fixup->symbol->st_shndx), ".rodata")) {
		after.places |= 1 << insn->dst_reg;
		after.values[insn->dst_reg] = fixup->symbol->st_value + insn->imm;
	}
	return after;
}

/* Whether a jump can go this way. */
static bool may_go(const struct bpf_insn *insn, const struct known *known, bool is_taken)
{
	uint64_t difference = known->values[insn->dst_reg] ^ (int64_t)insn->imm;
	int op = BPF_OP(insn->code);

	if (op == BPF_JA)
		return is_taken;
	if ((op != BPF_JEQ && op != BPF_JNE) || BPF_SRC(insn->code) != BPF_K ||
	    !(known->numbers >> insn->dst_reg & 1))
		return true;
	if (BPF_CLASS(insn->code) == BPF_JMP32)
		difference = (uint32_t)difference;
	return (!difference == (op == BPF_JEQ)) == is_taken;
}

/* Returns whether `into` changed. */
static bool merge(struct known *into, const struct known *from)
{
	const struct known before = *into;

	if (!into->is_reached)
		*into = *from;
	for (size_t i = 0; i < HR_ARRAY_SIZE(into->values); i++) {
		uint16_t lost = (into->values[i] != from->values[i]) << i;

		into->numbers &= from->numbers & ~lost;
		into->places &= from->places & ~lost;
	}
	return !before.is_reached || before.numbers != into->numbers ||
	       before.places != into->places;
}

/* One pass from top to bottom. Returns whether a jump has carried a change backward. */
static bool sweep(const struct hr_bytecode *bytecode, struct hr_cursor constants,
		  const struct hr_bpf_function *function, struct known *states)
{
	bool again = false;

	for (size_t i = 0; i < function->count; i++) {
		const struct bpf_insn *insn = &function->code->insns[function->first + i];
		size_t next = i + 1 + hr_insn_is_wide(insn);
		int32_t distance;
		bool jumps = hr_insn_jump(insn, &distance);

		if (!states[i].is_reached || hr_insn_is_exit(insn))
			continue;

		const struct known after =
			step(bytecode, constants, insn,
			     &function->code->fixups[function->first + i], &states[i]);

		if (jumps && next + distance < function->count && may_go(insn, &after, true))
			again |= merge(&states[next + distance], &after) && distance < 0;
		if (next < function->count && (!jumps || may_go(insn, &after, false)))
			merge(&states[next], &after);
	}
	return again;
}

struct hr_error *hr_list_used_maps(const struct hr_bytecode *bytecode,
				   const struct bpf_object *settled, hr_map_names *names)
{
	struct bpf_map *map = bpf_object__find_map_by_name(settled, ".rodata");
	size_t size = 0;
	const void *values = map ? bpf_map__initial_value(map, &size) : NULL;

	HR_VEC_FOR_EACH(function, &bytecode->functions) {
		HR_AUTO_FREE struct known *states =
			HR_OR_NOMEM(calloc(function->count, sizeof(*states)));

		states->is_reached = true;
		while (sweep(bytecode, hr_cursor_of(values, values ? size : 0), function, states))
			continue;
		for (size_t i = 0; i < function->count; i++) {
			const Elf64_Sym *symbol =
				function->code->fixups[function->first + i].symbol;

			if (symbol && (states[i].is_reached || bytecode->jump_slots.count))
				HR_VEC_PUSH(names, hr_bytecode_symbol_name(bytecode, symbol));
		}
	}
	return NULL;
}
