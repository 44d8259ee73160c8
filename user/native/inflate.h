/*
 * Unpacks the DWARF of a debug file ahead of libdw, which would unpack sections that a report never
 * reads, and at a third of the speed. For libc's, that was most of the time that a report took.
 */
#pragma once

/*
 * Takes over `fd`. Returns a file in memory with the same symbols, lines and unwind rules; or `fd`
 * itself if it has no section that zlib packed.
 */
int debug_file_inflate(int fd);
