#include "tests/support/etm_encoder.h"

enum {
	ERET = 0xd69f03e0,
	FRAME_SIZE = 16
};

static bool is_indirect(uint32_t instruction)
{
	return (instruction & 0xfe000000) == 0xd6000000;
}

static bool is_conditional(uint32_t instruction)
{
	return (instruction & 0xff000010) == 0x54000000 || (instruction & 0x7c000000) == 0x34000000;
}

bool a64_is_traced(uint32_t instruction)
{
	bool is_direct = (instruction & 0x7c000000) == 0x14000000;
	bool is_barrier = (instruction & 0xfffff0ff) == 0xd50330df;

	return is_direct || is_barrier || is_indirect(instruction) || is_conditional(instruction);
}

void etm_flush(struct etm_encoder *encoder)
{
	static const uint8_t headers[] = { [1] = 0xf6, [2] = 0xd8, [3] = 0xf8 };

	if (encoder->atom_count)
		hr_buf_add_char(&encoder->out, headers[encoder->atom_count] | encoder->atoms);
	encoder->atoms = encoder->atom_count = 0;
}

static void add_packet(struct etm_encoder *encoder, const char *bytes, size_t size)
{
	etm_flush(encoder);
	hr_buf_add(&encoder->out, bytes, size);
}

static void add_long_address(struct etm_encoder *encoder, char header, uint64_t address)
{
	uint64_t high = address >> 16;

	add_packet(encoder, (char[]){ header, address >> 2 & 0x7f, address >> 9 & 0x7f }, 3);
	hr_buf_add(&encoder->out, &high, 6);
	encoder->last_address = address;
}

static void add_address(struct etm_encoder *encoder, uint64_t address)
{
	if ((address ^ encoder->last_address) >> 17)
		add_long_address(encoder, '\x9d', address);
	else
		add_packet(encoder, (char[]){ '\x95', address >> 2 | 0x80, address >> 9 }, 3);
	encoder->last_address = address;
}

static void add_address_and_context(struct etm_encoder *encoder, uint64_t address)
{
	enum {
		AARCH64 = 0x10,
		NON_SECURE = 0x20,
		HAS_VMID = 0x40,
		HAS_CONTEXT_ID = 0x80
	};

	add_long_address(encoder, '\x85', address);
	hr_buf_add_char(&encoder->out, (address >> 63) | AARCH64 | NON_SECURE |
					       (encoder->tid_in_vmid ? HAS_VMID : HAS_CONTEXT_ID));
	hr_buf_add_u32(&encoder->out, encoder->tid);
}

void etm_trace_on(struct etm_encoder *encoder, uint64_t address)
{
	add_packet(encoder, "\x04", 1);
	add_address_and_context(encoder, address);
}

void etm_sync(struct etm_encoder *encoder, uint64_t address, bool starts)
{
	add_packet(encoder, "\0\0\0\0\0\0\0\0\0\0\0\x80", 12);
	add_packet(encoder, "\x01\x01\x00", 3);
	(starts ? etm_trace_on : add_address_and_context)(encoder, address);
}

void etm_instruction(struct etm_encoder *encoder, uint64_t address, uint32_t instruction,
		     uint64_t next)
{
	if (!a64_is_traced(instruction))
		return;
	encoder->atoms |= (!is_conditional(instruction) || next != address + 4)
			  << encoder->atom_count;
	if (++encoder->atom_count == 3)
		etm_flush(encoder);
	if (instruction == ERET) {
		if (!encoder->is_ete)
			add_packet(encoder, "\x07", 1);
		add_address_and_context(encoder, next);
	} else if (is_indirect(instruction)) {
		add_address(encoder, next);
	}
}

void etm_exception(struct etm_encoder *encoder, unsigned int number, uint64_t return_address,
		   uint64_t handler)
{
	add_packet(encoder, (char[]){ 0x06, number << 1 | 1 }, 2);
	add_address(encoder, return_address);
	if (handler)
		add_address_and_context(encoder, handler);
}

void etm_timestamp(struct etm_encoder *encoder, uint64_t ticks)
{
	add_packet(encoder, "\x02", 1);
	for (int i = 0; i < 8; i++, ticks >>= 7)
		hr_buf_add_char(&encoder->out, ticks | 0x80);
	hr_buf_add_char(&encoder->out, ticks);
}

void etm_overflow(struct etm_encoder *encoder)
{
	add_packet(encoder, "\x00\x05", 2);
}

struct tagged {
	uint8_t id, byte;
};

/* Takes what fits from `*next`. Past `end`, everything is padding, whose id is 0. */
static void add_frame(const struct tagged **next, const struct tagged *end, uint8_t *id,
		      struct hr_buf *out)
{
	uint8_t frame[FRAME_SIZE] = { 0 };

	for (size_t i = 0; i < FRAME_SIZE; i += 2) {
		struct tagged first = *next < end ? (*next)[0] : (struct tagged){ 0 };
		struct tagged second = end - *next > 1 ? (*next)[1] : (struct tagged){ 0 };
		bool is_last = i + 2 == FRAME_SIZE, flag = false;
		size_t taken = !is_last;

		if (first.id == *id && (is_last || second.id == *id)) {
			frame[i] = first.byte & ~1;
			flag = first.byte & 1;
			first = second;
			taken++;
		} else {
			/* A change that is due one byte later is announced now, and flagged. */
			flag = first.id == *id;
			*id = flag ? second.id : first.id;
			frame[i] = *id << 1 | 1;
		}
		if (!is_last)
			frame[i + 1] = first.byte;
		frame[FRAME_SIZE - 1] |= flag << i / 2;
		*next += HR_MIN(taken, (size_t)(end - *next));
	}
	hr_buf_add(out, frame, sizeof(frame));
}

void etm_format(const struct hr_buf *const *sources, const uint8_t *ids, size_t count,
		struct hr_buf *out)
{
	enum {
		TURN = 11
	};
	HR_AUTO_BUF struct hr_buf mixed = { 0 };
	uint8_t id = 0;

	for (size_t at = 0, before = 1; before != mixed.size; at += TURN) {
		before = mixed.size;
		for (size_t i = 0; i < count; i++)
			for (size_t j = at; j < at + TURN && j < sources[i]->size; j++)
				hr_buf_add(&mixed, &(struct tagged){ ids[i], sources[i]->data[j] },
					   2);
	}

	const struct tagged *next = (const void *)hr_buf_str(&mixed), *end = next + mixed.size / 2;

	while (next < end)
		add_frame(&next, end, &id, out);
}
