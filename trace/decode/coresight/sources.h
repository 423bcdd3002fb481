/* The trace units of a CoreSight recording, from its AUXTRACE_INFO, and their OpenCSD decoders. */
#pragma once

#include <opencsd/c_api/opencsd_c_api.h>

#include "base/vec.h"

#define HR_ETM3_MAGIC 0x3030303030303030ull
#define HR_ETM4_MAGIC 0x4040404040404040ull
#define HR_ETE_MAGIC 0x5050505050505050ull

enum {
	HR_ETM_IDS = 128,
	HR_ETM_CONFIG_CONTEXT_ID = 1 << 6, /* these three are bits of TRCCONFIGR */
	HR_ETM_CONFIG_VMID = 1 << 7,
	HR_ETM_CONFIG_VMID_IS_PID = 1 << 15,
};

/* One CPU's ETMv4 or ETE. */
struct hr_etm_source {
	int32_t cpu;
	uint8_t id;	  /* what the formatter tags its bytes with; 0 while unknown */
	bool is_assigned; /* the kernel gave the id, not the header */
	bool is_ete;
	bool counts_system_time; /* its timestamps convert to the kernel's clock */
	uint32_t sink;		 /* ids are unique only within a sink; 0 if there is no telling */
	uint32_t configr, idr0, idr1, idr2, idr8, devarch;
};

struct hr_etm_sources {
	uint32_t version;
	uint32_t pmu_type;
	bool snapshot;
	HR_VEC(struct hr_etm_source) list; /* not empty */
};

HR_MUST_USE struct hr_error *hr_etm_sources_parse(const uint64_t *words, size_t count,
						  struct hr_etm_sources *sources);
/* Takes the value of an AUX_OUTPUT_HW_ID record, which from version 2 on gives the real id. */
void hr_etm_sources_assign(struct hr_etm_sources *sources, int32_t cpu, uint64_t hardware_id);

/* NULL if there is none. `cpu` is that of the ring that holds the id, or -1. */
const struct hr_etm_source *hr_etm_source_of_cpu(const struct hr_etm_sources *sources, int32_t cpu);
const struct hr_etm_source *hr_etm_source_of_id(const struct hr_etm_sources *sources, int32_t cpu,
						uint8_t id);

/* A tree for formatted trace or for one source's bytes. Unlike OpenCSD's own, these are locked. */
HR_MUST_USE struct hr_error *hr_etm_tree_create(bool formatted, dcd_tree_handle_t *tree);
void hr_etm_tree_destroy(const dcd_tree_handle_t *tree);
/* `kind` is an OCSD_CREATE_FLG. The error's code is EINVAL for registers that OpenCSD refuses. */
HR_MUST_USE struct hr_error *hr_etm_tree_add(dcd_tree_handle_t tree,
					     const struct hr_etm_source *source, int kind,
					     uint8_t *channel);
