/* Extra rewrites of a script's IR, which a caller of the compiler can ask for. */
#pragma once

#include "base/error.h"

struct LLVMOpaqueModule;

enum hr_stage {
	HR_STAGE_WHOLE,	   /* straight from the front end: unoptimized, with debug info */
	HR_STAGE_BPF,	   /* the BPF half, before optimization */
	HR_STAGE_BPF_LATE, /* optimized: helpers are calls of inttoptr constants by now */
	HR_STAGE_NATIVE,   /* the native half, before helpers are bound and before optimization */
};

struct hr_pass {
	enum hr_stage stage;
	struct hr_error *(*run)(struct LLVMOpaqueModule *module, void *context);
	void *context;
};
