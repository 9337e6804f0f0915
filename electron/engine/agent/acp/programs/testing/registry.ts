import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { onTestFinished } from 'vitest';
import { NEVER_ABORTED } from '../../../../base/abort.ts';
import { listenOnLoopback } from '../../../../base/listen.ts';
import { AgentPrograms } from '../programs.ts';

/** `files` maps a path in the package to its text, or to a tar header. */
export async function makePackage(name, files, folder = name) {
  const archive = pack();
  for (const [path, file] of Object.entries(files)) {
    const { text = '', ...header } = typeof file === 'string' ? { text: file } : file;
    archive.entry({ name: `package/${path}`, ...header }, text);
  }
  archive.finalize();
  const tarball = gzipSync(await buffer(archive));
  const integrity = `sha512-${createHash('sha512').update(tarball).digest('base64')}`;
  return { tarball, pin: { folder, name, version: '1.0.0', bytes: tarball.length, integrity } };
}

export async function serve(listener) {
  const server = createServer(listener);
  onTestFinished(() => void server.close().closeAllConnections());
  return `127.0.0.1:${await listenOnLoopback(server)}`;
}

/**
 * Serves packages from a registry on loopback, and makes an `AgentPrograms` in which every agent consists of them.
 * Replace `answer` to make the registry misbehave.
 */
export async function openRegistry(packages, links = {}) {
  const home = mkdtempSync(join(tmpdir(), 'guesthouse-programs-'));
  onTestFinished(() => rmSync(home, { recursive: true, force: true }));
  const host = await serve((request, response) => {
    world.requests.push({ url: request.url, authorization: request.headers.authorization });
    const found = packages.find(({ pin }) => request.url.endsWith(`/${pin.name}/-/${basename(pin.name)}-1.0.0.tgz`));
    world.answer(response, found.tarball);
  });
  const pins = { packages: packages.map(({ pin }) => pin), links };
  const account = { home, env: { PATH: '' }, platform: process.platform };
  const db = { emit: ({ type }) => world.events.push(type) };
  const openPrograms = (dataFolder) =>
    new AgentPrograms(db, { home: dataFolder, cache: home }, { getPins: () => pins, account });
  const world = {
    ...{ host, home, pins, account, directory: join(home, 'agents') },
    ...{ requests: [], events: [], notices: [], steps: [] },
    answer: (response, tarball) => response.end(tarball),
    writeNpmrc: (text) => writeFileSync(join(home, '.npmrc'), text),
    openPrograms,
    programs: openPrograms(home),
    listeners: {
      signal: NEVER_ABORTED,
      onProgress: (step) => world.steps.push(step),
      onNotice: (text) => world.notices.push(text),
    },
  };
  world.writeNpmrc(`registry=http://${host}/mirror/\n`);
  return world;
}

/** `run` provides the agent to a started sandbox, and resolves to what it prints and the device that it is mounted from. */
export async function openTinyAgent() {
  const agent = await makePackage('agent', { 'bin/run': '#!/bin/sh\necho hello' });
  const world = await openRegistry([agent], { '.bin/agent': 'agent/bin/run' });
  async function run({ sandbox, sh }, name = 'codex') {
    const folder = await world.programs.provide(name, sandbox, world.listeners);
    return sh(`${folder}/node_modules/.bin/agent; findmnt -no SOURCE ${folder}`);
  }
  return { ...world, run };
}
