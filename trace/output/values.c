#include "trace/output/values.h"

#include <elf.h>
#include <inttypes.h>
#include <time.h>

#include "base/digits.h"

#define NS_PER_SECOND 1000000000u
#define NAME_AT(names, at) ((at) < HR_ARRAY_SIZE(names) ? (names)[at] : NULL)

const char *hr_register_name(uint16_t arch, unsigned int number, char room[16])
{
	static const char *const x86[] = { "AX", "BX",	  "CX", "DX", "SI", "DI", "BP", "SP",
					   "IP", "FLAGS", "CS", "SS", "DS", "ES", "FS", "GS" };
	static const char *const arm64[] = { [30] = "lr", "sp", "pc", [46] = "vg" };
	static const char *const arm[] = { [11] = "fp", "ip", "sp", "lr", "pc" };
	const char *name = NULL, *prefix = "r";

	if (arch == EM_X86_64 || arch == EM_386) {
		name = NAME_AT(x86, number);
		prefix = number < 32 ? "R" : "XMM";
		number = number < 32 ? number - 8 : (number - 32) / 2;
	} else if (arch == EM_AARCH64) {
		name = NAME_AT(arm64, number);
		prefix = "x";
	} else if (arch == EM_ARM) {
		name = NAME_AT(arm, number);
	}
	if (name)
		return name;
	snprintf(room, 16, "%s%u", prefix, number);
	return room;
}

void hr_add_registers(struct hr_buf *out, uint16_t arch, const struct hr_regs *regs)
{
	const uint64_t *value = regs->values;
	char room[16];

	if (!value)
		return;
	hr_buf_printf(out, " ABI:%" PRIu64 " ", regs->abi);
	for (uint64_t left = regs->mask; left; left &= left - 1) {
		const char *name = hr_register_name(arch, __builtin_ctzll(left), room);

		hr_buf_add_aligned(out, name, strlen(name), 5, ' ');
		hr_buf_add_str(out, ":0x");
		hr_buf_add_hex(out, *value++, 0, ' ');
		hr_buf_add_char(out, ' ');
	}
}

const char *hr_branch_type_name(uint64_t branch_flags)
{
	static const char *const types[] = { "",	 "COND", "UNCOND",  "IND",    "CALL",
					     "IND_CALL", "RET",	 "SYSCALL", "SYSRET", "COND_CALL",
					     "COND_RET", "ERET", "IRQ",	    "SERROR", "NO_TX" };
	static const char *const extended[] = {
		"FAULT_ALGN", "FAULT_DATA", "FAULT_INST", "ARCH_1",
		"ARCH_2",     "ARCH_3",	    "ARCH_4",	  "ARCH_5"
	};

	return NAME_AT(types, branch_flags >> HR_BRANCH_TYPE_SHIFT & 15) ?:
		       NAME_AT(extended, branch_flags >> (HR_BRANCH_TYPE_SHIFT + 6) & 15) ?: "";
}

void hr_add_branch_flags(struct hr_buf *out, uint64_t branch_flags)
{
	char letters[] = "/-/-/-/";

	if (branch_flags & (HR_BRANCH_PREDICTED | HR_BRANCH_MISPREDICTED))
		letters[1] = branch_flags & HR_BRANCH_PREDICTED ? 'P' : 'M';
	if (branch_flags & HR_BRANCH_IN_TX)
		letters[3] = 'X';
	if (branch_flags & HR_BRANCH_ABORT)
		letters[5] = 'A';
	hr_buf_add_str(out, letters);
	hr_buf_add_decimal(out, (uint16_t)(branch_flags >> HR_BRANCH_CYCLES_SHIFT), 0, ' ');
	hr_buf_add_char(out, '/');
	hr_buf_add_str(out, hr_branch_type_name(branch_flags));
	hr_buf_add_char(out, ' ');
}

static const char *branch_kind(uint32_t flags)
{
	static const struct {
		uint32_t flags; /* beside HR_SAMPLE_BRANCH */
		const char *name;
	} kinds[] = {
		{ 0, "jmp" },
		{ HR_SAMPLE_CONDITIONAL, "jcc" },
		{ HR_SAMPLE_CALL, "call" },
		{ HR_SAMPLE_RETURN, "return" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_SYSCALL, "syscall" },
		{ HR_SAMPLE_RETURN | HR_SAMPLE_SYSCALL, "sysret" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_INTERRUPT, "int" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_INTERRUPT | HR_SAMPLE_ASYNC, "hw int" },
		{ HR_SAMPLE_RETURN | HR_SAMPLE_INTERRUPT, "iret" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_VM_ENTRY, "vmentry" },
		{ HR_SAMPLE_CALL | HR_SAMPLE_VM_EXIT, "vmexit" },
		{ HR_SAMPLE_ASYNC, "async" },
		{ HR_SAMPLE_TX_ABORT, "tx abrt" },
		{ HR_SAMPLE_TRACE_BEGIN, "tr strt" },
		{ HR_SAMPLE_TRACE_END, "tr end" },
	};

	HR_ARRAY_FOR_EACH(kind, kinds) {
		if ((kind->flags | HR_SAMPLE_BRANCH) == flags)
			return kind->name;
	}
	return NULL;
}

static void add_letters(struct hr_buf *out, uint32_t bits, const char *letters)
{
	for (; *letters; letters++, bits >>= 1) {
		if (bits & 1)
			hr_buf_add_char(out, *letters);
	}
}

void hr_add_sample_flags(struct hr_buf *out, uint32_t flags)
{
	uint32_t state =
		flags & (HR_SAMPLE_IN_TX | HR_SAMPLE_INTR_DISABLED | HR_SAMPLE_INTR_TOGGLE);
	const char *edge = "", *name = branch_kind(flags ^ state);
	size_t start = out->size;

	if (!name && (name = branch_kind(flags & ~state & ~HR_SAMPLE_TRACE_BEGIN)))
		edge = "tr strt ";
	if (!name && (name = branch_kind(flags & ~state & ~HR_SAMPLE_TRACE_END)))
		edge = "tr end  ";
	if (name) {
		hr_buf_add_str(out, edge);
		hr_buf_add_str(out, name);
	}
	if (name && state) {
		hr_buf_pad_from(out, start, 19 - __builtin_popcount(state));
		hr_buf_add_char(out, '(');
	}
	add_letters(out, name ? state : flags, "bcrosyiABExghDt");
	if (name && state)
		hr_buf_add_char(out, ')');
	hr_buf_pad_from(out, start, 21);
}

void hr_add_misc(struct hr_buf *out, uint32_t record_type, uint16_t misc)
{
	/* perf tests the modes as if they were bits, so some show as several letters. */
	static const char *const modes[] = { "", "K", "U", "KUH", "G", "KGg", "UG", "KUHGg" };
	size_t start = out->size;

	hr_buf_add_str(out, modes[misc & PERF_RECORD_MISC_CPUMODE_MASK]);
	if (record_type == PERF_RECORD_MMAP || record_type == PERF_RECORD_MMAP2)
		add_letters(out, misc / PERF_RECORD_MISC_MMAP_DATA, "M");
	else if (record_type == PERF_RECORD_COMM)
		add_letters(out, misc / PERF_RECORD_MISC_COMM_EXEC, "E");
	else if (record_type == PERF_RECORD_SWITCH || record_type == PERF_RECORD_SWITCH_CPU_WIDE)
		add_letters(out, misc / PERF_RECORD_MISC_SWITCH_OUT, "Sp");
	hr_buf_add_char(out, ' ');
	hr_buf_pad_from(out, start, 6);
}

/* Joins with " or " the names, separated by '|', whose bits are set. Returns how many there now
 * are. */
static int add_alternatives(struct hr_buf *out, int count, uint64_t bits, const char *names)
{
	for (; *names; bits >>= 1) {
		size_t length = strcspn(names, "|");

		if ((bits & 1) && length) {
			hr_buf_add_str(out, count++ ? " or " : "");
			hr_buf_add(out, names, length);
		}
		names += length + (names[length] != '\0');
	}
	return count;
}

/* Levels and TLBs keep "hit" and "miss" in the same two bits. */
static void add_outcome(struct hr_buf *out, size_t start, uint64_t bits)
{
	hr_buf_printf(out, "%s%s%s", out->size == start ? "N/A" : "",
		      bits & PERF_MEM_LVL_HIT ? " hit" : "",
		      bits & PERF_MEM_LVL_MISS ? " miss" : "");
}

static void add_memory_level(struct hr_buf *out, union perf_mem_data_src source)
{
	static const char *const hops[] = { NULL, "core, same node", "node, same socket",
					    "socket, same board", "board" };
	static const char *const numbered[] = { [9] = "CXL", "I/O",  "Any cache", "LFB/MAB",
						"RAM",	     "PMEM", "N/A" };
	size_t start = out->size;
	int count = 0;

	hr_buf_add_str(out, source.mem_remote ? "Remote " : "");
	if (source.mem_hops)
		hr_buf_printf(out, "%s ", NAME_AT(hops, (size_t)source.mem_hops) ?: "N/A");
	else
		count = add_alternatives(
			out, 0, source.mem_lvl,
			"N/A|||L1|LFB/MAB|L2|L3|Local RAM|Remote RAM (1 hop)|Remote RAM (2 hops)|"
			"Remote Cache (1 hop)|Remote Cache (2 hops)|I/O|Uncached");
	if (source.mem_lvl_num && count)
		hr_buf_add_str(out, " or ");
	if (numbered[source.mem_lvl_num])
		hr_buf_add_str(out, numbered[source.mem_lvl_num]);
	else if (source.mem_lvl_num)
		hr_buf_printf(out, "L%u", (unsigned int)source.mem_lvl_num);
	add_outcome(out, start, source.mem_lvl);
}

void hr_add_data_source(struct hr_buf *out, uint64_t source)
{
	static const char *const operations[] = { "No", "N/A", "LOAD", "STORE", "PFETCH", "EXEC" };
	static const char *const locks[] = { "No", "N/A", "Yes", "N/A" };
	static const char *const blocks[] = { "N/A", "Data", "Addr", "Data Addr" };
	union perf_mem_data_src bits = { .val = source };
	size_t start;

	hr_buf_printf(out, "%16" PRIx64 " |OP %s|LVL ", source,
		      operations[__builtin_ffs(bits.mem_op)]);
	add_memory_level(out, bits);
	hr_buf_add_str(out, "|SNP ");
	if (!add_alternatives(out, 0, bits.mem_snoop | bits.mem_snoopx << 5,
			      "N/A|None|Hit|Miss|HitM|Fwd|Peer"))
		hr_buf_add_str(out, "N/A");
	hr_buf_add_str(out, "|TLB ");
	start = out->size;
	add_alternatives(out, 0, bits.mem_dtlb, "N/A|||L1|L2|Walker|Fault");
	add_outcome(out, start, bits.mem_dtlb);
	hr_buf_printf(out, "|LCK %s|BLK  %s", locks[bits.mem_lock],
		      blocks[bits.mem_blk & PERF_MEM_BLK_NA ? 0 : bits.mem_blk >> 1]);
}

void hr_add_size(struct hr_buf *out, uint64_t bytes)
{
	const char *unit = "BKMG";

	if (!bytes) {
		hr_buf_add_str(out, "N/A");
		return;
	}
	for (; bytes >= 2048 && unit[1]; unit++)
		bytes /= 1024;
	hr_buf_add_decimal(out, bytes, 0, ' ');
	hr_buf_add_char(out, *unit);
}

static bool is_visible(uint8_t c)
{
	return c >= ' ' && c <= '~';
}

void hr_add_hex_row(struct hr_buf *out, const uint8_t *data, size_t size, size_t width)
{
	size_t start = out->size;

	size = HR_MIN(size, width);
	for (size_t i = 0; i < size; i++) {
		hr_buf_add_char(out, ' ');
		hr_buf_add_hex(out, data[i], 2, '0');
	}
	hr_buf_pad_from(out, start, 3 * width + 2);
	for (size_t i = 0; i < size; i++)
		hr_buf_add_char(out, is_visible(data[i]) ? (char)data[i] : '.');
	hr_buf_pad_from(out, start, 4 * width + 2);
	hr_buf_add_char(out, '\n');
}

void hr_add_bpf_output(struct hr_buf *out, const uint8_t *data, size_t size)
{
	size_t text = 0, zeros = 0;

	hr_buf_add_char(out, '\n');
	for (size_t at = 0; at < size; at += 8) {
		hr_buf_printf(out, "%17s %04zx:", at ? "" : "BPF output:", at);
		hr_add_hex_row(out, data + at, size - at, 8);
	}
	while (text < size && is_visible(data[text]))
		text++;
	while (text + zeros < size && !data[text + zeros])
		zeros++;
	if (zeros && text + zeros == size)
		hr_buf_printf(out, "%17s \"%s\"\n", "BPF string:", (const char *)data);
}

static inline void add_fraction(struct hr_buf *out, uint64_t time, bool nanoseconds)
{
	uint32_t fraction = time % NS_PER_SECOND;
	uint64_t digits = hr_eight_digits(fraction / 10);
	char *at = hr_buf_reserve(out, sizeof(".123456789"));

	if (!at)
		return;
	out->size += nanoseconds ? strlen(".123456789") : strlen(".123456");
	*at = '.';
	*hr_put_digits(at + 1, digits, 8) = (char)('0' + fraction % 10);
}

void hr_add_time(struct hr_buf *out, uint64_t time, bool nanoseconds, bool padded)
{
	hr_buf_add_decimal(out, time / NS_PER_SECOND, padded ? 5 : 0, ' ');
	add_fraction(out, time, nanoseconds);
}

void hr_add_date(struct hr_buf *out, uint64_t time, bool nanoseconds)
{
	time_t seconds = (time_t)(time / NS_PER_SECOND);
	struct tm parts;
	char text[64];

	if (localtime_r(&seconds, &parts))
		hr_buf_add(out, text, strftime(text, sizeof(text), "%F %T", &parts));
	add_fraction(out, time, nanoseconds);
}
