/* Instructions that a sample does not carry, read from the program: -F insn and -F brstackinsn. */
#include <elf.h>
#include <inttypes.h>

#include "trace/decode/x86.h"
#include "trace/output/printer_state.h"

enum {
	STRETCH_LIMIT = 16384 - HR_INSN_MAX, /* between two branches; more means a stale entry */
	LOOK_AHEAD = 128,		     /* when the sample lies before the last target */
	JUMP_COLUMN = 30,
};

bool hr_fetch_insn(struct hr_printer *printer, struct hr_sample *sample)
{
	uint16_t arch = hr_machine_arch(printer->machine), starts[HR_BLOCK_MAX + 1];
	struct hr_code code;
	size_t size = hr_machine_read_code(printer->machine, hr_sample_space(sample),
					   hr_sample_moment(sample), sample->ip, sample->insn,
					   sizeof(sample->insn), &code);
	struct hr_block block = { .isa = code.is_32_bit ? HR_ISA_X86_32 : HR_ISA_X86_64 };

	sample->insn_size = 0;
	if (arch == EM_AARCH64 && size >= 4 && !code.is_32_bit) {
		sample->isa = HR_ISA_A64;
		sample->insn_size = 4;
	} else if (size && (arch == EM_X86_64 || arch == EM_386)) {
		hr_x86_scan(sample->insn, size, &block, starts);
		sample->isa = block.isa;
		sample->insn_size = block.count > 1 ? starts[1] : block.size;
	}
	return block.count == 1 && block.exit != HR_EXIT_NONE;
}

/* A walk over the code between a sample's last branches. */
struct walk {
	struct hr_printer *printer;
	uint64_t fields;
	struct hr_buf *out;
	struct hr_sample at; /* the sample, moved to the current instruction */
	bool at_branch;
	const struct hr_symbol *symbol;
	unsigned int cycles;
};

static bool move_to(struct walk *walk, uint64_t address)
{
	walk->at.ip = address;
	walk->at.cpumode = hr_machine_is_kernel(walk->printer->machine, address)
				   ? PERF_RECORD_MISC_KERNEL
				   : PERF_RECORD_MISC_USER;
	walk->at_branch = hr_fetch_insn(walk->printer, &walk->at);
	return walk->at.insn_size;
}

static void add_label(struct walk *walk)
{
	struct hr_place place;

	hr_find_ip(walk->printer, &walk->at, &place);
	if (!place.symbol || place.symbol == walk->symbol)
		return;
	walk->symbol = place.symbol;
	hr_buf_printf(walk->out, "\t%s", place.symbol->name);
	if (place.symbol_offset)
		hr_buf_printf(walk->out, "+%" PRIu64, place.symbol_offset);
	hr_buf_add_char(walk->out, ':');
	if (HAS(walk->fields, SRCLINE))
		hr_print_srcline(walk->printer, &walk->at, "\t", walk->out);
	hr_buf_add_char(walk->out, '\n');
}

static void add_outcome(struct walk *walk, uint64_t flags, unsigned int instructions)
{
	uint16_t cycles = flags >> HR_BRANCH_CYCLES_SHIFT;

	hr_buf_printf(walk->out, "\t#%s%s%s%s", flags & HR_BRANCH_PREDICTED ? " PRED" : "",
		      flags & HR_BRANCH_MISPREDICTED ? " MISPRED" : "",
		      flags & HR_BRANCH_IN_TX ? " INTX" : "",
		      flags & HR_BRANCH_ABORT ? " ABORT" : "");
	if (cycles)
		hr_buf_printf(walk->out, " %u cycles [%u]", cycles, walk->cycles += cycles);
	if (cycles && instructions)
		hr_buf_printf(walk->out, " %.2f IPC", (float)instructions / (float)cycles);
}

/* `taken` is the instruction's entry, if it is the branch that ends `instructions` in a row. */
static void add_line(struct walk *walk, const struct hr_branch *taken, unsigned int instructions)
{
	struct hr_buf *out = walk->out;
	size_t start;

	hr_buf_printf(out, "\t%016" PRIx64 "\t", walk->at.ip);
	start = out->size;
	hr_buf_add_str(out, "insn: ");
	for (unsigned int i = 0; i < walk->at.insn_size; i++)
		hr_buf_printf(out, "%02x ", walk->at.insn[i]);
	if (taken)
		hr_buf_pad_from(out, start, JUMP_COLUMN);
	if (HAS(walk->fields, BRSTACKINSNLEN))
		hr_buf_printf(out, "\tilen: %u", walk->at.insn_size);
	if (taken)
		add_outcome(walk, taken->flags, instructions);
	hr_buf_add_char(out, '\n');
	if (HAS(walk->fields, SRCCODE))
		hr_print_srccode(walk->printer, &walk->at, out);
}

static void walk_to_branch(struct walk *walk, uint64_t start, const struct hr_branch *branch)
{
	if (branch->from - start > STRETCH_LIMIT || !move_to(walk, start))
		return;
	for (unsigned int count = 1; walk->at.ip <= branch->from; count++) {
		bool arrived = walk->at.ip == branch->from;

		add_label(walk);
		add_line(walk, arrived ? branch : NULL, count);
		if (arrived)
			return;
		if (!move_to(walk, walk->at.ip + walk->at.insn_size))
			break;
	}
	hr_buf_add_str(walk->out, "\tmismatch of LBR data and executable\n");
}

/* The hardware may have missed the last branches, so this stops at any that it meets. */
static void walk_to_sample(struct walk *walk, uint64_t start, uint64_t ip)
{
	uint64_t length = ip < start ? LOOK_AHEAD : ip - start;
	bool found = move_to(walk, start);

	add_label(walk);
	if (!found || length > STRETCH_LIMIT) {
		if (move_to(walk, ip))
			add_line(walk, NULL, 0);
		return;
	}
	do {
		add_line(walk, NULL, 0);
		if (walk->at_branch && walk->at.ip != ip) {
			hr_buf_add_str(walk->out, "\t... not reaching sample ...\n");
			return;
		}
	} while (move_to(walk, walk->at.ip + walk->at.insn_size) && walk->at.ip - start <= length);
}

void hr_print_branch_code(struct hr_printer *printer, uint64_t fields,
			  const struct hr_sample *sample, struct hr_buf *out)
{
	struct walk walk = { .printer = printer, .fields = fields, .out = out, .at = *sample };
	const struct hr_branch *branches = sample->branches;
	size_t oldest = sample->branch_count - 1;

	hr_buf_add_char(out, '\n');
	if (move_to(&walk, branches[oldest].from)) {
		add_label(&walk);
		add_line(&walk, &branches[oldest], 0);
	}
	for (size_t i = oldest; i--;) {
		uint64_t start = branches[i + 1].to;

		/* When only user branches are kept, the return from the kernel still is. */
		if (i && hr_machine_is_kernel(printer->machine, start) !=
				 hr_machine_is_kernel(printer->machine, branches[i].from))
			i--;
		walk_to_branch(&walk, start, &branches[i]);
	}
	if (branches[0].from != sample->ip && !(branches[0].flags & HR_BRANCH_ABORT))
		walk_to_sample(&walk, branches[0].to, sample->ip);
}
