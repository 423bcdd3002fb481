/* Unwinds a copied user stack. */
#include "base/text.h"
#include "trace/symbols/unwind_arm64.h"

/* Registers by their DWARF numbers. */
struct architecture {
	uint16_t machine;
	uint8_t word_size;
	uint8_t count;
	uint8_t pc, sp, fp;
	uint8_t perf_number[HR_FRAME_REGISTERS];
};

static const struct architecture architectures[] = {
	{ EM_X86_64,
	  8,
	  17,
	  16,
	  7,
	  6,
	  { 0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8 } },
	{ EM_386, 4, 9, 8, 4, 5, { 0, 2, 3, 1, 7, 6, 4, 5, 8 } },
	{ EM_AARCH64, 8, 33, 32, 31, 29, { 0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10,
					   11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					   22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32 } },
	{ EM_ARM, 4, 16, 15, 13, 11, { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 } },
};

/* For code that has no rules, as a JIT's. */
static bool step_by_frame_pointer(const struct architecture *arch, struct hr_unwind_frame *frame)
{
	uint64_t *registers = frame->registers, base = registers[arch->fp];

	if (base < registers[arch->sp])
		return false;
	registers[arch->sp] = base + 2 * arch->word_size;
	return hr_unwind_frame_read(frame, base, &registers[arch->fp]) &&
	       hr_unwind_frame_read(frame, base + arch->word_size, &registers[arch->pc]);
}

/* Before 3.14, the stub that shows a Python function in the stack only aligns it and calls on. */
static bool step_over_python_stub(struct hr_machine *machine, int32_t pid, uint64_t time,
				  struct hr_unwind_frame *frame, const struct architecture *arch)
{
	uint64_t *registers = frame->registers, sp = registers[arch->sp];
	struct hr_place place;

	if (arch->machine != EM_X86_64 || registers[arch->fp] == sp)
		return false;
	hr_machine_find(machine, pid, time, registers[arch->pc], &place);
	if (!place.symbol || !hr_skip_prefix(place.symbol->name, "py::") ||
	    !hr_unwind_frame_read(frame, sp + 8, &registers[arch->pc]))
		return false;
	registers[arch->sp] = sp + 16;
	return true;
}

static const struct architecture *architecture_of(uint16_t machine, uint64_t abi)
{
	if (abi == PERF_SAMPLE_REGS_ABI_32)
		machine = machine == EM_X86_64 ? EM_386 : machine == EM_AARCH64 ? EM_ARM : machine;
	HR_ARRAY_FOR_EACH(arch, architectures)
		if (arch->machine == machine)
			return arch;
	return NULL;
}

static bool first_frame(const struct architecture *arch, const struct hr_sample *sample,
			struct hr_unwind_frame *frame)
{
	const struct hr_regs *saved = &sample->user_regs;

	*frame = (struct hr_unwind_frame){ .word_size = arch->word_size,
					   .stack = sample->user_stack,
					   .stack_size = sample->user_stack_size };
	for (size_t i = 0; i < arch->count; i++) {
		uint64_t bit = 1ull << arch->perf_number[i];

		if (saved->mask & bit)
			frame->registers[i] =
				saved->values[__builtin_popcountll(saved->mask & (bit - 1))];
		else if (i == arch->pc || i == arch->sp)
			return false;
	}
	frame->stack_address = frame->registers[arch->sp];
	return true;
}

struct hr_error *hr_machine_note_return(struct hr_machine *machine, const struct hr_sample *sample)
{
	const struct architecture *arch = architecture_of(machine->arch, sample->user_regs.abi);
	uint64_t address = hr_return_address_of(sample);
	struct hr_unwind_frame frame;

	if (!address || !arch || !sample->user_regs.abi || !first_frame(arch, sample, &frame))
		return NULL;
	/* With some left out, the next return may be that of another call. */
	if (sample->event->attr.freq || sample->event->attr.sample_period > 1)
		return NULL;
	return hr_returns_add(&machine->returns, sample->tid, frame.registers[arch->sp],
			      sample->time, address);
}

static bool is_in_probe_page(struct hr_machine *machine, int32_t pid, uint64_t time, uint64_t pc)
{
	struct hr_validity unused = HR_ALWAYS_VALID;
	uint64_t offset;
	const struct hr_image *image = hr_machine_locate(machine, pid, time, pc, &offset, &unused);

	return image && !strcmp(image->dso.name, "[uprobes]");
}

/* The trampoline starts the kernel's page of probes, so no other return address need be looked up.
 */
static uint64_t true_return_address(struct hr_machine *machine, const struct hr_sample *sample,
				    uint64_t time, uint64_t pc, uint64_t sp)
{
	if (pc % 4096 || !is_in_probe_page(machine, sample->pid, time, pc))
		return pc;
	pc = hr_returns_find(&machine->returns, sample->tid, sp, time);
	if (!pc)
		HR_ONCE(machine, machine->told_of_cut_stack,
			hr_warn(machine->options.log, "some stacks end at a function with a return "
						      "probe, which hides its "
						      "caller; nearly all stacks of cpu-clock pass "
						      "it, when root records them"));
	return pc;
}

uint64_t hr_machine_leaf_caller(struct hr_machine *machine, const struct hr_sample *sample,
				uint64_t time, uint64_t pc)
{
	const struct hr_regs *saved = &sample->user_regs;
	const uint64_t link = 1ull << HR_ARM64_LINK;
	const struct hr_frame_rule *rule = NULL;

	if (machine->arch != EM_AARCH64 || saved->abi != PERF_SAMPLE_REGS_ABI_64 ||
	    !(saved->mask & link))
		return 0;

	struct hr_spot spot = hr_locate(&machine->unwinding, sample->pid, time, pc);
	struct hr_image *image = hr_image_of(spot.dso);

	if (!image || image->generated ||
	    hr_machine_warn(machine, hr_frame_rule_at(machine, image, spot.offset,
						      HR_FRAME_REGISTERS, &rule)))
		return 0;
	if (rule ? !hr_frame_rule_is_for_leaf(rule)
		 : hr_arm64_bare_at(machine, sample->pid, time, pc, false) != HR_ARM64_STUB)
		return 0;
	return hr_arm64_strip(machine, sample->pid, time,
			      saved->values[__builtin_popcountll(saved->mask & (link - 1))]);
}

size_t hr_machine_unwind(struct hr_machine *machine, const struct hr_sample *sample, uint64_t time,
			 uint64_t *addresses, size_t limit)
{
	const struct architecture *arch = architecture_of(machine->arch, sample->user_regs.abi);
	struct hr_unwind_frame frame;
	size_t count = 0;

	if (!arch || !sample->user_regs.abi || !first_frame(arch, sample, &frame))
		return 0;

	const bool is_arm64 = arch->machine == EM_AARCH64;

	for (bool is_return = false, is_chained = false; count < limit;) {
		uint64_t pc = frame.registers[arch->pc], sp = frame.registers[arch->sp];
		const struct hr_frame_rule *rule = NULL;

		if (is_arm64 && is_return)
			pc = hr_arm64_strip(machine, sample->pid, time, pc);
		if (is_return)
			pc = true_return_address(machine, sample, time, pc, sp);

		struct hr_spot spot =
			hr_locate(&machine->unwinding, sample->pid, time, pc - is_return);
		struct hr_image *image = hr_image_of(spot.dso);
		struct hr_error *error =
			image ? hr_frame_rule_at(machine, image, spot.offset, arch->count, &rule)
			      : NULL;

		if ((!image && count) || (error && hr_machine_warn(machine, error)))
			break;

		enum hr_arm64_bare bare =
			is_arm64 && !rule && image && !image->generated
				? hr_arm64_bare_at(machine, sample->pid, time, pc, is_return)
				: HR_ARM64_NOT_BARE;
		bool is_signal_frame =
			rule ? hr_frame_rule_is_for_signal(rule) : bare == HR_ARM64_SIGNAL_RETURN;

		/* While the kernel serves a probe, the pc may be ahead of the stack pointer. */
		if (!rule && is_return && !strcmp(image->dso.name, "[stack]"))
			break;
		/* Nothing called the code that returns from a signal handler. */
		addresses[count++] = pc - (is_return && !is_signal_frame);
		/* In the page of probes, the frame pointer would skip a caller. */
		if (!rule && image && !strcmp(image->dso.name, "[uprobes]"))
			break;
		/* arm64's frame pointer may lie anywhere in a frame, so `sp` is a guess. */
		if (is_arm64 && is_chained && rule)
			hr_frame_rule_anchor(rule, arch->fp, &frame);
		if (!(rule   ? hr_frame_rule_step(rule, arch->sp, arch->pc, &frame)
		      : bare ? hr_arm64_step(bare, &frame)
			     : (is_return && image->generated &&
				step_over_python_stub(machine, sample->pid, time, &frame, arch)) ||
				       step_by_frame_pointer(arch, &frame)) ||
		    (frame.registers[arch->sp] == sp && frame.registers[arch->pc] == pc))
			break;
		is_return = !is_signal_frame;
		is_chained = !rule && !bare;
	}
	return count;
}
