/* Intel PT packets, as Intel's manual lays them out. */
#pragma once

#include "base/buf.h"

enum hr_pt_type {
	HR_PT_END, /* no whole packet is left */
	HR_PT_BAD,
	HR_PT_PAD,
	HR_PT_TNT, /* `count` bits, the first one highest */
	HR_PT_TIP, /* this and the next three: `count` says how the address is compressed */
	HR_PT_TIP_PGE,
	HR_PT_TIP_PGD,
	HR_PT_FUP,
	HR_PT_TSC,
	HR_PT_TMA, /* `count` is the fast counter */
	HR_PT_MTC,
	HR_PT_CYC,
	HR_PT_CBR,
	HR_PT_PSB,
	HR_PT_PSBEND,
	HR_PT_MODE_EXEC,
	HR_PT_MODE_TSX,
	HR_PT_PIP, /* bit 0 marks a guest */
	HR_PT_VMCS,
	HR_PT_MNT,
	HR_PT_OVF,
	HR_PT_STOP,
	HR_PT_PTWRITE,
	HR_PT_EXSTOP,
	HR_PT_MWAIT,
	HR_PT_PWRE,
	HR_PT_PWRX,
	HR_PT_BBP,
	HR_PT_BIP,
	HR_PT_BEP,
	HR_PT_CFE,
	HR_PT_EVD,
};

enum {
	HR_PT_PSB_SIZE = 16,
	HR_PT_MODE_LONG = 1 << 0,
	HR_PT_MODE_32 = 1 << 1,
	HR_PT_MODE_INTERRUPTS = 1 << 2,
	HR_PT_TSX_INSIDE = 1 << 0,
	HR_PT_TSX_ABORT = 1 << 1,
};

struct hr_pt_packet {
	uint64_t payload;
	uint16_t count;
	uint8_t type;
	uint8_t size;
	bool with_fup; /* a FUP follows that only gives this packet's address */
};

/* Set `data` and `size`, and zero the rest. A copy reads ahead without moving the original. */
struct hr_pt_packets {
	const uint8_t *data;
	size_t size;
	size_t at;
	uint8_t item_size; /* of BIP packets; zero outside a block, where their code means TNT */
};

static inline struct hr_pt_packet hr_pt_short_tnt(unsigned int byte)
{
	unsigned int count = 30 - __builtin_clz(byte);

	return (struct hr_pt_packet){ byte >> 1 & ((1u << count) - 1), count, HR_PT_TNT, 1, false };
}

/* If a TIP comes next that changes only 16 or 32 bits of `*ip`, gives its size and changes them. */
static inline size_t hr_pt_near_tip(const uint8_t *bytes, size_t left, uint64_t *ip)
{
	uint32_t low;

	if (left <= sizeof(low) || (bytes[0] != 0x2d && bytes[0] != 0x4d))
		return 0;

	size_t size = bytes[0] >> 5 << 1;
	uint64_t mask = (1ull << size * 8) - 1;

	memcpy(&low, bytes + 1, sizeof(low));
	*ip = (*ip & ~mask) | (low & mask);
	return 1 + size;
}

/* Reads the next packet, PAD included. A bad one is one byte long. */
void hr_pt_read_any(struct hr_pt_packets *packets, struct hr_pt_packet *packet);

/* Reads the next packet but PAD. Most are short TNTs, which are not worth a call. */
static inline void hr_pt_read(struct hr_pt_packets *packets, struct hr_pt_packet *packet)
{
	while (packets->at < packets->size && !packets->data[packets->at])
		packets->at++;

	unsigned int byte = packets->at < packets->size ? packets->data[packets->at] : 1;

	if (byte & 1 || byte == 2 || packets->item_size) {
		hr_pt_read_any(packets, packet);
		return;
	}
	*packet = hr_pt_short_tnt(byte);
	packets->at++;
}

/* Whether it only tells of time or mode, and so may come between any two others. */
static inline bool hr_pt_is_status(const struct hr_pt_packet *packet)
{
	return (packet->type >= HR_PT_TSC && packet->type <= HR_PT_CBR) ||
	       packet->type == HR_PT_MODE_EXEC || packet->type == HR_PT_PIP ||
	       packet->type == HR_PT_VMCS || packet->type == HR_PT_MNT;
}

/* The offset of the first PSB at or after `from`; `size` if there is none. */
size_t hr_pt_find_psb(const uint8_t *data, size_t size, size_t from);

/* The address in a TIP or FUP whose `count` is not zero. */
uint64_t hr_pt_address(const struct hr_pt_packet *packet, uint64_t last_ip);
/* Whether that needs no earlier address. */
bool hr_pt_address_is_whole(const struct hr_pt_packet *packet);

/* Lists packets as `perf script -D` does. */
void hr_pt_dump(const uint8_t *data, size_t size, struct hr_buf *out);
