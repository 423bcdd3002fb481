/* Files that the build puts inside the program; cmake/Embed.cmake writes the tables. */
#pragma once

struct hr_embedded {
	const char *name;
	const char *start;
	const char *end; /* at a NUL that is not part of the file */
};

#define HR_EMBED(label, path)                                                                      \
	__asm__(".pushsection .rodata." #label ",\"a\"\n.balign 8\n" #label ": .incbin \"" path    \
		"\"\n" #label "_end: .byte 0\n.popsection");                                       \
	extern const char label[], label##_end[]
