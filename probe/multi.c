#include "probe/multi.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/syscall.h>

#include "base/proc.h"
#include "probe/events.h"

/* From Linux 6.6's bpf.h, since older headers lack some of it. */
enum {
	KPROBE_MULTI = 42,
	UPROBE_MULTI = 48
};

struct link_request {
	uint32_t program, target, type, flags;
	union {
		struct {
			uint32_t is_return, count;
			uint64_t symbols, addresses, cookies;
		} kernel;
		struct {
			uint64_t path, offsets, semaphores, cookies;
			uint32_t count, is_return, pid, padding;
		} user;
	};
};

struct attempt {
	const struct hr_sites *sites;
	int program;
	uint64_t *places, *semaphores, *cookies;
	struct hr_links *links;
	struct hr_error *refusal;
	size_t refused;
};

static int create_link(int program, const char *path, bool is_return, const uint64_t *places,
		       const uint64_t *semaphores, const uint64_t *cookies, size_t count)
{
	struct link_request request = { .program = program, .user = { 0 } };

	if (path) {
		request.type = UPROBE_MULTI;
		request.user.path = (uintptr_t)path;
		request.user.offsets = (uintptr_t)places;
		request.user.semaphores = (uintptr_t)semaphores;
		request.user.cookies = (uintptr_t)cookies;
		request.user.count = count;
		request.user.is_return = is_return;
	} else {
		request.type = KPROBE_MULTI;
		request.kernel.addresses = (uintptr_t)places;
		request.kernel.cookies = (uintptr_t)cookies;
		request.kernel.count = count;
		request.kernel.is_return = is_return;
	}
	return syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

/* A kernel that has these links gets as far as finding fault with the file, or with the address. */
static bool try_link(bool is_user)
{
	static const struct bpf_insn return_zero[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
						       { .code = BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type =
			    (enum bpf_attach_type)(is_user ? UPROBE_MULTI : KPROBE_MULTI));
	HR_AUTO_CLOSE int program =
		bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "Dual MIT/GPL", return_zero,
			      HR_ARRAY_SIZE(return_zero), &options);
	HR_AUTO_CLOSE int link = create_link(program, is_user ? "/" : NULL, false,
					     (const uint64_t *)sizeof(uint64_t), NULL, NULL, 1);

	return program >= 0 && link < 0 && errno == (is_user ? EBADF : EFAULT);
}

static bool is_supported(bool is_user)
{
	static signed char answers[2];

	if (!answers[is_user])
		answers[is_user] = try_link(is_user) ? 1 : -1;
	return answers[is_user] > 0;
}

/* In the kernel these links reach only the entries of functions, and not all registers. */
static bool suits(const struct hr_sites *sites)
{
	HR_VEC_FOR_EACH(site, &sites->list) {
		if (!sites->path && (site->is_unchecked || !site->address))
			return false;
	}
	return sites->path || (sites->is_wildcard && sites->list.count > 1);
}

void hr_multi_adopt(const struct hr_sites *sites, struct bpf_program *program)
{
	if (suits(sites) && is_supported(sites->path))
		bpf_program__set_expected_attach_type(
			program, (enum bpf_attach_type)(sites->path ? UPROBE_MULTI : KPROBE_MULTI));
}

bool hr_multi_is_expected(const struct bpf_program *program)
{
	int type = bpf_program__expected_attach_type(program);

	return type == UPROBE_MULTI || type == KPROBE_MULTI;
}

/* One bad site fails a whole link, so a range that fails is halved. */
static struct hr_error *attach_range(struct attempt *attempt, size_t first, size_t count)
{
	const struct hr_sites *sites = attempt->sites;
	struct hr_proc_path file = hr_fd_path(sites->fd);
	HR_AUTO_CLOSE int link =
		create_link(attempt->program, sites->path ? file.text : NULL, sites->is_return,
			    attempt->places + first, attempt->semaphores + first,
			    attempt->cookies + first, count);
	int code = errno;

	if (link >= 0) {
		HR_VEC_PUSH(&attempt->links->descriptors, link);
		link = -1;
		return NULL;
	}
	if (count > 1 && code != EMFILE) {
		HR_TRY(attach_range(attempt, first, count / 2));
		return attach_range(attempt, first + count / 2, count - count / 2);
	}

	struct hr_error *error = hr_site_refused(sites, &sites->list.items[first], code);

	if (code == EMFILE)
		return error;
	attempt->refusal = hr_error_first(attempt->refusal, error);
	attempt->refused++;
	return NULL;
}

struct hr_error *hr_multi_attach(const struct hr_sites *sites, struct bpf_program *program,
				 const struct hr_log *log, struct hr_links *links)
{
	size_t count = sites->list.count;
	HR_AUTO_FREE uint64_t *words = HR_OR_NOMEM(calloc(3 * count, sizeof(*words)));
	struct attempt attempt = { sites,	  bpf_program__fd(program), words,
				   words + count, words + 2 * count,	    .links = links };

	for (size_t i = 0; i < count; i++) {
		const struct hr_site *site = &sites->list.items[i];

		attempt.places[i] = sites->path ? site->offset : site->address;
		attempt.semaphores[i] = site->semaphore;
		attempt.cookies[i] = site->cookie;
	}

	struct hr_error *error = attach_range(&attempt, 0, count);

	return hr_error_first(error, hr_sites_settle(sites, attempt.refused, attempt.refusal, log));
}
