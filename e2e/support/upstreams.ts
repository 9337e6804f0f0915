import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { git, writeFiles } from './world.ts';

export const SECRET = 'planted-route-secret-9d41';
const BASIC = `Basic ${btoa(`me:${SECRET}`)}`;

function createCommittedRepository(path, files) {
  writeFiles(path, files);
  for (const command of ['init -q -b main', 'add .', 'commit -q -m Start']) git(path, ...command.split(' '));
  return path;
}

const createArchive = (path, files, format) =>
  execFileSync('git', ['archive', `--format=${format}`, 'HEAD'], { cwd: createCommittedRepository(path, files) });

/**
 * Creates private git, package and API servers that require SECRET, as sites for the company's proxy. `seen` records
 * each request and whether it had the secret.
 */
export function createPrivateSites(base) {
  const seen = [];
  const root = join(base, 'remotes');
  const remote = createCommittedRepository(join(root, 'team', 'app'), { 'README.md': 'Private.\n' });
  createCommittedRepository(join(root, 'team', 'app-docs'), { 'README.md': 'Public.\n' });

  async function serveGit(request, response) {
    const { pathname, search } = new URL(request.url, 'https://git.test');
    const env = {
      ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'me' },
      ...{ PATH_INFO: pathname, QUERY_STRING: search.slice(1), REQUEST_METHOD: request.method },
      CONTENT_TYPE: request.headers['content-type'],
    };
    const output = execFileSync('git', ['http-backend'], {
      env,
      input: Buffer.concat(await request.toArray()),
      maxBuffer: 1e8,
    });
    const end = output.indexOf('\r\n\r\n');
    response.setHeader('content-type', /Content-Type: (.*)/.exec(output.subarray(0, end))?.[1] ?? 'text/plain');
    response.end(output.subarray(end + 4));
  }

  const packed = new Map();
  function serveNpm({ url }, response) {
    const [name, file] = decodeURIComponent(url).replace('/npm/', '').split('/-/');
    const manifest = { name, version: '1.0.0' };
    const files = {
      'package/package.json': JSON.stringify(manifest),
      'package/index.js': `console.log('${name} runs')`,
    };
    if (!packed.has(name)) packed.set(name, createArchive(join(base, 'packages', name), files, 'tgz'));
    if (file) return response.end(packed.get(name));
    const integrity = `sha512-${createHash('sha512').update(packed.get(name)).digest('base64')}`;
    const dist = { tarball: `https://packages.test/npm/${name}/-/file.tgz`, integrity };
    response.setHeader('content-type', 'application/json');
    response.end(
      JSON.stringify({ name, 'dist-tags': { latest: '1.0.0' }, versions: { '1.0.0': { ...manifest, dist } } }),
    );
  }

  function servePip({ url }, response) {
    const files = {
      'inhouse.py': "print('inhouse runs')",
      'inhouse-1.0.dist-info/METADATA': 'Metadata-Version: 2.1\nName: inhouse\nVersion: 1.0\n',
      'inhouse-1.0.dist-info/WHEEL': 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n',
      'inhouse-1.0.dist-info/RECORD': '',
    };
    if (url.endsWith('.whl')) return response.end(createArchive(join(base, 'wheel'), files, 'zip'));
    response.writeHead(url === '/python/simple/inhouse/' ? 200 : 404, { 'content-type': 'text/html' });
    response.end('<!doctype html><a href="https://packages.test/python/files/inhouse-1.0-py3-none-any.whl">1.0</a>');
  }

  const guarded = (serve) => (request, response) => {
    const { host, authorization } = request.headers;
    const known = [BASIC, `Bearer ${SECRET}`].includes(authorization);
    seen.push(`${request.method} ${host}${request.url} ${known ? 'with' : 'without'} the secret`);
    return known || request.url.startsWith('/team/app-docs') ? serve(request, response) : response.writeHead(401).end();
  };
  const sites = {
    'git.test': guarded(serveGit),
    'packages.test': guarded((request, response) =>
      (request.url.startsWith('/npm/') ? serveNpm : servePip)(request, response),
    ),
    'api.test': guarded(({ url, headers }, response) => {
      if (url.endsWith('/endless')) response.write('flowing\n');
      else response.setHeader('content-encoding', 'gzip').end(gzipSync(`You sent ${headers.authorization}\n`));
    }),
  };
  return { seen, remote, sites };
}

/** Runs `guesthouse routes add` with SECRET on standard input. */
export async function addRoute(world, ...args) {
  const { status, stdout, stderr } = await world.start(['--json', 'routes', 'add', ...args], { input: `${SECRET}\n` })
    .done;
  if (status !== 0) throw new Error(stdout);
  return { ...JSON.parse(stdout), said: stderr };
}
