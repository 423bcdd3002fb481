/* Which fields `hookrec script` prints for each event: the defaults, and what -F makes of them. */
#pragma once

#include "trace/perfdata/header.h"

enum hr_field {
	HR_FIELD_COMM,
	HR_FIELD_TID,
	HR_FIELD_PID,
	HR_FIELD_TIME,
	HR_FIELD_CPU,
	HR_FIELD_EVENT,
	HR_FIELD_TRACE,
	HR_FIELD_IP,
	HR_FIELD_SYM,
	HR_FIELD_DSO,
	HR_FIELD_ADDR,
	HR_FIELD_SYMOFF,
	HR_FIELD_SRCLINE,
	HR_FIELD_PERIOD,
	HR_FIELD_IREGS,
	HR_FIELD_UREGS,
	HR_FIELD_BRSTACK,
	HR_FIELD_BRSTACKSYM,
	HR_FIELD_BRSTACKOFF,
	HR_FIELD_BRSTACKINSN,
	HR_FIELD_BRSTACKINSNLEN,
	HR_FIELD_DATA_SRC,
	HR_FIELD_WEIGHT,
	HR_FIELD_BPF_OUTPUT,
	HR_FIELD_CALLINDENT,
	HR_FIELD_FLAGS,
	HR_FIELD_INSN,
	HR_FIELD_INSNLEN,
	HR_FIELD_SYNTH,
	HR_FIELD_PHYS_ADDR,
	HR_FIELD_MISC,
	HR_FIELD_SRCCODE,
	HR_FIELD_IPC,
	HR_FIELD_TOD,
	HR_FIELD_DATA_PAGE_SIZE,
	HR_FIELD_CODE_PAGE_SIZE,
	HR_FIELD_INS_LAT,
	HR_FIELD_COUNT,
};

/* A field's bit in a mask, as in `fields & HR_FIELD(IP)`. */
#define HR_FIELD(name) (1ull << HR_FIELD_##name)

/* attr.type of decoded events that are neither instructions nor branches, such as ptwrite. */
#define HR_TYPE_SYNTH 0x80000000u

/* Events are classed by attr.type; the first classes are the kernel's fixed types. */
enum {
	HR_CLASS_SYNTH = PERF_TYPE_MAX,
	HR_CLASS_OTHER,
	HR_CLASS_COUNT
};

/* Zeroed, it gives the defaults. */
struct hr_field_choice {
	struct hr_class_choice {
		bool chosen;   /* some -F has touched this class */
		bool named;    /* by its name, so the recording must have such an event */
		bool replaced; /* the defaults are gone */
		uint64_t added;
		uint64_t removed;
	} classes[HR_CLASS_COUNT];
};

/* Applies one -F argument: "comm,ip", "+srcline,-period" or "trace:time,trace". */
HR_MUST_USE struct hr_error *hr_fields_parse(struct hr_field_choice *choice, const char *text);

/* Fails if a field was asked for that the recording does not hold. */
HR_MUST_USE struct hr_error *hr_fields_check(const struct hr_field_choice *choice,
					     const struct hr_header *header);

uint64_t hr_fields_of(const struct hr_field_choice *choice, const struct hr_header *header,
		      const struct hr_event_info *event, bool callchains);

/* Whether the event's samples are single branches, which print as "from => to". */
bool hr_event_is_branches(const struct hr_event_info *event);
