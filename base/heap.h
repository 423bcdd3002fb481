/* How this process's heap grows. */
#pragma once

/*
 * For a command that fills tens of megabytes and then ends. Faulting them in page by page takes a
 * quarter of a brief run, so this asks for huge pages. Call it before any thread starts.
 */
void hr_heap_use_huge_pages(void);
