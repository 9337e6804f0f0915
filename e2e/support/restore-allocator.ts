// vitest.config.ts tunes the allocator of the tests' worker, which has read this variable by now. The programs that
// the tests start must run as they do for a user, so they do not inherit it.
delete process.env.GLIBC_TUNABLES;
