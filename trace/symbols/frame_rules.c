#include "trace/symbols/frame_rules.h"

#include <dwarf.h>

#include "base/buf.h"

enum {
	GRANULE_BITS = 8, /* the rows of so many bytes of code are listed together */
	CODE_PER_RECENT = 512,
	LEAST_RECENT_BITS = 8,
	MOST_RECENT_BITS = 16,
};

/* How to get the frame's address, or one of the caller's registers. */
enum way {
	BY_EXPRESSION,
	FROM_REGISTER, /* `source` plus the offset */
	FROM_CFA,      /* plus the offset */
	SAVED_AT_CFA,  /* plus the offset */
};

struct recipe {
	uint8_t way, target, source;
	uint32_t count; /* of an expression's operations */
	int64_t offset; /* for an expression, that of its first operation from the rule */
};

/* Its bytes say all, so that the few different ones of a file can be shared. */
struct hr_frame_rule {
	size_t size;
	bool is_signal_frame;
	bool is_outermost;
	bool reads_registers; /* other than for the frame's address */
	uint8_t return_register;
	uint32_t count;
	struct recipe cfa, recipes[]; /* other registers stay as they are */
};

/* Offsets in the file that have the same rule, or none. */
struct row {
	uint64_t start, end;
	const struct hr_frame_rule *rule;
	struct row *next;
};

struct hr_frame_rules {
	Dwarf_CFI *eh_frame;
	struct hr_table rows; /* by granule, the first of a list */
	struct hr_table by_bytes;
	struct hr_arena arena;		/* of rows and rules */
	struct hr_buf rule, operations; /* in the making */
	int recent_bits;
	struct recent {
		uint64_t after; /* the offset plus one */
		const struct hr_frame_rule *rule;
	} recent[];
};

void hr_frame_rules_destroy(struct hr_frame_rules *rules)
{
	if (!rules)
		return;
	hr_arena_deinit(&rules->arena);
	hr_table_deinit(&rules->rows);
	hr_table_deinit(&rules->by_bytes);
	hr_buf_deinit(&rules->rule);
	hr_buf_deinit(&rules->operations);
	dwarf_cfi_end(rules->eh_frame);
	free(rules);
}

/* libdw spells every rule as an expression. This knows the forms that it gives the plain ones. */
static void learn_recipe(struct hr_frame_rules *rules, const Dwarf_Op *operations, size_t count,
			 bool is_cfa, struct recipe *recipe)
{
	bool is_value = count > 1 && operations[count - 1].atom == DW_OP_stack_value;
	size_t terms = count - is_value;

	if (is_cfa && count == 1 && operations->atom == DW_OP_bregx &&
	    operations->number < HR_FRAME_REGISTERS) {
		recipe->way = FROM_REGISTER;
		recipe->source = operations->number;
		recipe->offset = operations->number2;
	} else if (!is_cfa && operations->atom == DW_OP_call_frame_cfa &&
		   (terms == 1 || (terms == 2 && operations[1].atom == DW_OP_plus_uconst))) {
		recipe->way = is_value ? FROM_CFA : SAVED_AT_CFA;
		recipe->offset = terms == 2 ? operations[1].number : 0;
	} else {
		recipe->count = count;
		recipe->offset = rules->operations.size;
		for (size_t i = 0; i < count; i++) {
			Dwarf_Op operation;

			memset(&operation, 0, sizeof(operation));
			operation.atom = operations[i].atom;
			operation.number = operations[i].number;
			operation.number2 = operations[i].number2;
			hr_buf_add(&rules->operations, &operation, sizeof(operation));
		}
	}
}

/* Leaves the rule in `rules->rule`, which stays empty if the frame gives none. */
static struct hr_error *compile(struct hr_frame_rules *rules, Dwarf_Frame *frame,
				size_t register_count)
{
	size_t most = sizeof(struct hr_frame_rule) + register_count * sizeof(struct recipe), count;
	struct hr_frame_rule *rule =
		memset(HR_OR_NOMEM(hr_buf_reserve(&rules->rule, most)), 0, most);
	int return_register = dwarf_frame_info(frame, NULL, NULL, &rule->is_signal_frame);
	Dwarf_Op room[3], *operations;

	if (return_register < 0 || (size_t)return_register >= register_count ||
	    dwarf_frame_cfa(frame, &operations, &count))
		return NULL;
	rule->return_register = return_register;
	learn_recipe(rules, operations, count, true, &rule->cfa);
	for (size_t i = 0; i < register_count; i++) {
		struct recipe *recipe = &rule->recipes[rule->count];

		if (dwarf_frame_register(frame, i, room, &operations, &count))
			continue;
		if (!count) {
			/* Non-NULL says "undefined", which for the return address ends a stack. */
			rule->is_outermost |= i == rule->return_register && operations;
			continue;
		}
		recipe->target = i;
		learn_recipe(rules, operations, count, false, recipe);
		rule->reads_registers |= recipe->way == BY_EXPRESSION;
		rule->count++;
	}
	rules->rule.size = sizeof(*rule) + rule->count * sizeof(*rule->recipes);
	rule->size = rules->rule.size + rules->operations.size;
	hr_buf_add(&rules->rule, rules->operations.data, rules->operations.size);
	return hr_buf_check(&rules->operations) ?: hr_buf_check(&rules->rule);
}

static struct hr_error *share(struct hr_frame_rules *rules, const struct hr_frame_rule **rule)
{
	const struct hr_buf *made = &rules->rule;
	uint64_t key = hr_hash_bytes(made->data, made->size);

	for (; (*rule = hr_table_get(&rules->by_bytes, key)); key++)
		if ((*rule)->size == made->size && !memcmp(*rule, made->data, made->size))
			return NULL;

	void *copy = HR_OR_NOMEM(hr_arena_zeros(&rules->arena, made->size));

	*rule = memcpy(copy, made->data, made->size);
	return hr_table_put(&rules->by_bytes, key, copy);
}

/* Fills in the row that starts at `row->start`. After a restored state, libdw's own start is wrong.
 */
static struct hr_error *read_row(struct hr_machine *machine, struct hr_image *image,
				 size_t register_count, struct row *row)
{
	struct hr_frame_rules *rules = image->frame_rules;
	HR_AUTO_FREE Dwarf_Frame *frame = NULL;
	uint64_t address;
	Dwarf_Addr end;

	row->end = row->start + 1;
	if (!hr_elf_offset_to_address(image->elf, row->start, &address))
		return NULL;
	if (dwarf_cfi_addrframe(rules->eh_frame, address, &frame)) {
		/* Unlike .eh_frame, the debug information is shared with the thread that names. */
		HR_LOCK(machine);
		Dwarf *dwarf = hr_elf_dwarf(image->elf, machine->options.symfs);

		if (dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &frame))
			return NULL;
	}
	if (dwarf_frame_info(frame, NULL, &end, NULL) >= 0 && end > address)
		row->end = row->start + (end - address);
	rules->rule.size = rules->operations.size = 0;
	HR_TRY(compile(rules, frame, register_count));
	return rules->rule.size ? share(rules, &row->rule) : NULL;
}

static struct hr_error *add_row(struct hr_frame_rules *rules, struct row *first, struct row fresh)
{
	for (struct row *row = first; row; row = row->next) {
		if (row->end == fresh.end && row->rule == fresh.rule) {
			row->start = fresh.start;
			return NULL;
		}
	}

	struct row *row = HR_OR_NOMEM(hr_arena_zeros(&rules->arena, sizeof(*row)));

	*row = fresh;
	row->next = first;
	return hr_table_put(&rules->rows, fresh.start >> GRANULE_BITS, row);
}

static struct hr_error *find_rule(struct hr_machine *machine, struct hr_image *image,
				  uint64_t offset, size_t register_count,
				  const struct hr_frame_rule **rule)
{
	struct row *first = hr_table_get(&image->frame_rules->rows, offset >> GRANULE_BITS);
	struct row fresh = { .start = offset };

	for (const struct row *row = first; row; row = row->next) {
		if (offset - row->start < row->end - row->start) {
			*rule = row->rule;
			return NULL;
		}
	}
	HR_TRY(read_row(machine, image, register_count, &fresh));
	*rule = fresh.rule;
	return add_row(image->frame_rules, first, fresh);
}

static struct hr_error *create_rules(struct hr_machine *machine, const struct hr_elf *elf,
				     struct hr_frame_rules **rules)
{
	int bits = LEAST_RECENT_BITS;

	HR_LOCK(machine);
	while (bits < MOST_RECENT_BITS && (size_t)CODE_PER_RECENT << bits < elf->size)
		bits++;
	*rules = HR_OR_NOMEM(calloc(1, sizeof(**rules) + (sizeof(struct recent) << bits)));
	(*rules)->recent_bits = bits;
	(*rules)->eh_frame = dwarf_getcfi_elf(elf->handle);
	return NULL;
}

struct hr_error *hr_frame_rule_at(struct hr_machine *machine, struct hr_image *image,
				  uint64_t offset, size_t register_count,
				  const struct hr_frame_rule **rule)
{
	struct recent *recent;

	*rule = NULL;
	if (!image->frame_rules && hr_image_load(machine, image))
		HR_TRY(create_rules(machine, image->elf, &image->frame_rules));
	if (!image->frame_rules || !image->elf)
		return NULL;
	recent = &image->frame_rules->recent[offset * 0x9e3779b97f4a7c15ull >>
					     (64 - image->frame_rules->recent_bits)];
	if (recent->after != offset + 1) {
		HR_TRY(find_rule(machine, image, offset, register_count, rule));
		*recent = (struct recent){ offset + 1, *rule };
	}
	*rule = recent->rule;
	return NULL;
}

bool hr_frame_rule_is_for_signal(const struct hr_frame_rule *rule)
{
	return rule->is_signal_frame;
}

static const struct recipe *recipe_for(const struct hr_frame_rule *rule, size_t target)
{
	for (size_t i = 0; i < rule->count; i++) {
		if (rule->recipes[i].target == target)
			return &rule->recipes[i];
	}
	return NULL;
}

bool hr_frame_rule_is_for_leaf(const struct hr_frame_rule *rule)
{
	return !rule->is_outermost && !recipe_for(rule, rule->return_register);
}

void hr_frame_rule_anchor(const struct hr_frame_rule *rule, size_t fp,
			  struct hr_unwind_frame *frame)
{
	const struct recipe *saved = recipe_for(rule, fp);

	if (saved && saved->way == SAVED_AT_CFA && rule->cfa.way == FROM_REGISTER)
		frame->registers[rule->cfa.source] =
			frame->registers[fp] - saved->offset - rule->cfa.offset;
}

static inline bool follow(const struct hr_frame_rule *rule, const struct recipe *recipe,
			  const struct hr_unwind_frame *frame, uint64_t *value)
{
	switch (recipe->way) {
	case SAVED_AT_CFA:
		return hr_unwind_frame_read(frame, frame->cfa + recipe->offset, value);
	case FROM_CFA:
		*value = frame->cfa + recipe->offset;
		return true;
	case FROM_REGISTER:
		*value = frame->registers[recipe->source] + recipe->offset;
		return true;
	}

	const char *operations = (const char *)&rule->recipes[rule->count] + recipe->offset;

	return hr_dwarf_evaluate((const Dwarf_Op *)operations, recipe->count, frame,
				 recipe != &rule->cfa, value);
}

bool hr_frame_rule_step(const struct hr_frame_rule *rule, size_t sp, size_t pc,
			struct hr_unwind_frame *frame)
{
	const struct hr_unwind_frame *callee = frame;
	struct hr_unwind_frame copy;

	if (rule->is_outermost || !follow(rule, &rule->cfa, frame, &frame->cfa))
		return false;
	if (rule->reads_registers)
		callee = memcpy(&copy, frame, sizeof(copy));
	frame->registers[sp] = frame->cfa;
	for (const struct recipe *recipe = rule->recipes; recipe < rule->recipes + rule->count;
	     recipe++) {
		uint64_t value;

		/* In an epilogue, a register is saved below the copied stack and restored already.
		 */
		if (follow(rule, recipe, callee, &value))
			frame->registers[recipe->target] = value;
		else if (recipe->target == rule->return_register)
			return false;
	}
	frame->registers[pc] = frame->registers[rule->return_register];
	return true;
}
