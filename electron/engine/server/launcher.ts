// This is dist/engine.js. It runs main.ts, which is bundled as the one function of dist/engine-code.js, with the code that
// an earlier engine has compiled.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { loadScript } from '../base/code-cache.ts';
import type * as main from './main.ts';

const { dirname } = import.meta;
const filename = join(dirname, 'engine-code.js');
const { script, save } = loadScript(filename, join(process.env.GUESTHOUSE_CACHE || dirname, 'compiled-engine'));
const { runEngine }: typeof main = script.runInThisContext()(createRequire(filename), { dirname, filename });
runEngine(save);
