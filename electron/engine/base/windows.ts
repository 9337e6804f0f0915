/**
 * Whether to avoid what Windows lacks: sockets that only their owner can reach, socket pairs, rsync, and renaming an
 * open file. The environment variable switches the fallbacks on for other systems, so that they can be tested there.
 */
export const USE_WINDOWS_FALLBACKS = process.platform === 'win32' || process.env.GUESTHOUSE_WINDOWS_WAYS === '1';
