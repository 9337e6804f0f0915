import { createHash } from 'node:crypto';
import { chmod, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { collectNotices, NOTICES_FILE } from './notices.ts';
import { log, ROOT } from './run.ts';

const DIST = join(ROOT, 'dist');

async function hashSources(): Promise<string> {
  const hash = createHash('sha256');
  const files = [join(ROOT, 'package-lock.json'), join(ROOT, 'package.json')];
  for (const folder of ['electron', 'renderer', 'scripts']) {
    for (const entry of await readdir(join(ROOT, folder), { recursive: true, withFileTypes: true })) {
      if (entry.isFile()) files.push(join(entry.parentPath, entry.name));
    }
  }
  for (const file of files.sort()) hash.update(file).update(await readFile(file));
  return hash.digest('hex');
}

/**
 * V8 keeps a script's whole source in memory, at two bytes for every character if any of them needs two. So this drops
 * the white space, and escapes the characters that esbuild leaves in regular expressions and tagged templates. An
 * escape means the same there, unless the tag is `String.raw`. Names are kept, for the stack traces in the log.
 */
async function shrinkSource(path: string): Promise<void> {
  const { transform } = await import('esbuild');
  const { code: source } = await transform(await readFile(path), { minifyWhitespace: true, lineLimit: 200 });
  const raw = /String\.raw`[^`]*[\u0080-\uffff]/.exec(source);
  if (raw) throw new Error(`A raw template may hold only ASCII: ${raw[0]}`);
  const escaped = source.replace(/\\\\|\\?([\u0080-\uffff])/g, (match, character?: string) =>
    character ? `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}` : match,
  );
  await writeFile(path, escaped);
}

const FOR_NODE = {
  absWorkingDir: ROOT,
  outdir: DIST,
  bundle: true,
  platform: 'node',
  format: 'esm',
  // The CLI runs on the user's own Node.
  target: 'node20',
  // ssh2 works without its native add-ons, and they would need a compiler. The other two bring theirs ready-made.
  external: ['cpu-features', '*.node', '@napi-rs/keyring', 'koffi', './openpgp.js', './genai-prices.js'],
  alias: {
    openpgp: './openpgp.js',
    '@pydantic/genai-prices': './genai-prices.js',
    // Its default build is UMD, which loads its parts in a way that esbuild cannot follow.
    'jsonc-parser': 'jsonc-parser/lib/esm/main.js',
  },
  // Bundled CommonJS packages expect `require` and `__dirname` to exist.
  banner: {
    js: "import { createRequire as makeRequire } from 'node:module'; const require = makeRequire(import.meta.url), __dirname = import.meta.dirname;",
  },
  logLevel: 'warning',
  metafile: true,
} satisfies BuildOptions;

/** Bundles the engine, and returns its input files. */
async function bundleEngine(): Promise<string[]> {
  const { build } = await import('esbuild');
  const { metafile } = await build({
    ...FOR_NODE,
    entryPoints: { 'engine-code': 'electron/engine/server/main.ts' },
    // The file is one function, which launcher.ts compiles and calls. It loads every other file with `require`.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    define: { 'import.meta': 'importMeta' },
    banner: {
      js: "(function (require, importMeta) { 'use strict'; const module = {}, __dirname = importMeta.dirname;",
    },
    footer: { js: 'return module.exports; })' },
  });
  await shrinkSource(join(DIST, 'engine-code.js'));
  return Object.keys(metafile.inputs);
}

/** Bundles the CLI, the engine's launcher and its helper programs, and returns their input files. */
async function bundlePrograms(): Promise<string[]> {
  const { build } = await import('esbuild');
  const { metafile } = await build({
    ...FOR_NODE,
    entryPoints: {
      engine: 'electron/engine/server/launcher.ts',
      cli: 'electron/cli/main.ts',
      'setup-main': 'scripts/setup-main.ts',
      'backups-main': 'electron/engine/store/backups/backups-main.ts',
      'compare-main': 'electron/engine/folders/documents/compare-main.ts',
      'doctor-main': 'electron/engine/doctor/main.ts',
      'keychain-main': 'electron/engine/store/secrets/keychain-main.ts',
      'landlock-main': 'electron/engine/sandbox/qemu/confinement/landlock-main.ts',
      'read-ahead-main': 'electron/engine/folders/host/read-ahead-main.ts',
      'stopper-main': 'electron/engine/sandbox/container/stopper-main.ts',
      'shell-path-main': 'electron/engine/base/shell-path-main.ts',
      'mcp-serve': 'electron/cli/commands/mcp/serve.ts',
      // This library stays a file of its own. It is read only when needed, and its licence (LGPL) lets users replace it.
      openpgp: 'node_modules/openpgp/dist/node/openpgp.mjs',
      // The catalogue of prices is a megabyte of data, which the engine does not need in order to start.
      'genai-prices': 'node_modules/@pydantic/genai-prices/dist/index.js',
    },
  });
  await chmod(join(DIST, 'cli.js'), 0o755);
  return Object.keys(metafile.inputs);
}

/** Bundles the Electron shell and the renderer, and returns their input files. */
async function bundleApp(): Promise<string[]> {
  const [esbuild, vite] = await Promise.all([import('esbuild'), import('vite')]);
  const { metafile } = await esbuild.build({
    absWorkingDir: ROOT,
    entryPoints: { shell: 'electron/shell/main.ts', preload: 'electron/shell/preload.ts' },
    outdir: DIST,
    // A sandboxed preload must be one CommonJS file.
    outExtension: { '.js': '.cjs' },
    format: 'cjs',
    bundle: true,
    platform: 'node',
    target: 'node18',
    external: ['electron'],
    logLevel: 'warning',
    metafile: true,
  });
  const page = await vite.build({ configFile: join(ROOT, 'renderer/vite.config.ts'), logLevel: 'warn' });
  const chunks = [page].flat().flatMap((result) => ('output' in result ? result.output : []));
  return [...Object.keys(metafile.inputs), ...chunks.flatMap((chunk) => ('moduleIds' in chunk ? chunk.moduleIds : []))];
}

/** Builds everything into dist/, unless the source has not changed since the last build. */
export async function bundle(): Promise<void> {
  const stampFile = join(DIST, '.source-hash');
  const stamp = await hashSources();
  if ((await readFile(stampFile, 'utf8').catch(() => '')) === stamp) return;
  log('Building the app...');
  const inputs = [...(await bundleEngine()), ...(await bundlePrograms()), ...(await bundleApp())];
  await writeFile(join(DIST, NOTICES_FILE), await collectNotices(inputs));
  await writeFile(stampFile, stamp);
}
