import { join } from 'node:path';
import { cacheFolder } from '../electron/client/places.ts';
import { main, ROOT, run } from './steps/run.ts';

// A cache of its own, since a clean-up takes any image but the host's for an old one.
const env = { ...process.env, GUESTHOUSE_GUEST_ARCH: 'arm64', GUESTHOUSE_CACHE: join(cacheFolder(), 'arm64') };
const files = process.argv.length > 2 ? process.argv.slice(2) : ['arm64'];

await main(() => run(process.execPath, [join(ROOT, 'scripts', 'slow.ts'), ...files], { env }));
