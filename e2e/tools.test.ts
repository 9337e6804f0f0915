import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test } from 'vitest';
import { imageFenceVariables } from './support/image-fence.ts';
import { bash, call } from './support/model.ts';
import { png } from './support/pictures.ts';
import { FENCE, MODEL, openSuite } from './support/suite.ts';

const suite = openSuite(await imageFenceVariables());
const cli = (...args) => suite.world.cli(...args);
let task: string;
let folder: string;

async function picturesOf(owner) {
  const { peer, close } = await suite.world.connect();
  const sources = await peer.call('picture/list', { owner }).finally(close);
  return sources.map((source) => Buffer.from(source.split(',')[1], 'base64'));
}

beforeEach(async () => {
  folder = suite.folder('shop', {
    'AGENTS.md': 'Prices are in cents.\n',
    'src/cart.js': 'one\r\nconst needle = 1;\r\nthree\r\n',
    'src/deep/er/-a\nb.ts': 'NEEDLE\n',
    'src/private/keys.js': 'needle in private\n',
    'many.txt': 'hay\n'.repeat(50_000),
    'legacy.txt': Buffer.from('\ufeffPrix : 5 €\r\n', 'utf16le'),
    'wide.png': png(3136, 200),
  });
  symlinkSync('src/private', join(folder, 'shortcut'));
  ({ task } = await cli('new', '--folder', folder, '--mode', 'ask', ...FENCE, ...MODEL));
  await cli('rules', 'add', 'deny', 'path', 'src/private', '--task', task);
});

test('searching and listing need no approval, and show nothing that a rule denies', async () => {
  const results = await suite.turn(task, 'Look around', [
    call('search', { pattern: 'needle', ignore_case: true }),
    call('search', { pattern: 'needle =', path: 'src/cart.js', literal: true, context: 1 }),
    call('search', { pattern: '--pre=sh' }),
    call('list_files', { path: 'src' }),
    call('list_files', { glob: 'src/**/*.{js,ts}' }),
    call('search', { pattern: 'hay' }),
    call('search', { pattern: '(' }),
    call('search', { pattern: 'needle', path: 'shortcut' }),
    call('list_files', { path: 'nowhere' }),
  ]);
  const lines = results.map((result) => result.split('\n').slice(0, -1));
  expect(lines.slice(0, 5)).toEqual([
    ['src/cart.js:2:const needle = 1;', 'src/deep/er/-a⟨U+000A⟩b.ts:1:NEEDLE'],
    ['src/cart.js-1-one', 'src/cart.js:2:const needle = 1;', 'src/cart.js-3-three'],
    ['No line of a text file matches.'],
    ['src/cart.js  (31 bytes)', 'src/deep/', 'src/deep/er/'],
    ['src/cart.js', 'src/deep/er/-a⟨U+000A⟩b.ts'],
  ]);
  expect([results[5].length < 30_000, lines[5].at(-1)]).toEqual([true, expect.stringContaining('There is more')]);
  expect(results.slice(6)).toEqual([
    expect.stringContaining('unclosed group'),
    expect.stringContaining('A rule denies the path'),
    expect.stringContaining('does not exist'),
  ]);
});

test('a UTF-16 file is read, previewed and edited as text, and stays UTF-16', async () => {
  const edit = call('edit_file', { path: 'legacy.txt', old_text: '5 €', new_text: '6 €\nNet' });
  await suite.begin(task, 'Raise the price', call('read_file', { path: 'legacy.txt' }), edit);
  const [card] = await suite.cards(task);
  expect(card.preview).toContain('-Prix : 5 €\r\n+Prix : 6 €\r\n+Net');
  await cli('approve', card.id);
  await suite.settled(task);
  await cli('apply', task);
  expect(suite.model.resultsAfter('Raise the price')[0]).toBe('1│Prix : 5 €\r\n');
  expect(readFileSync(join(folder, 'legacy.txt'), 'utf16le')).toBe('\ufeffPrix : 6 €\r\nNet\r\n');
});

test('a picture is shown to the model at a size that it takes, and anything else is refused with a reason', async () => {
  const views = ['wide.png', 'many.txt'].map((path) => call('view_image', { path }));
  const results = await suite.turn(task, 'Look', views);
  expect(results).toEqual([expect.stringContaining('PNG, 3136 by 200'), expect.stringContaining('neither a picture')]);
  const [picture] = await picturesOf((await suite.actions(task)).find(({ tool }) => tool === 'view_image').id);
  expect([picture.readUInt32BE(16), picture.readUInt32BE(20)]).toEqual([1568, 100]);
});

test('a page is fetched from the sandbox, so its host passes the gate, and a long one is kept whole', async () => {
  const server = createServer((request, response) => {
    if (request.url === '/away') return void response.writeHead(302, { location: 'file:///work/shop/AGENTS.md' }).end();
    response.writeHead(200, { 'content-type': 'text/html; charset=iso-8859-1' });
    const body = `<script>hidden()</script><h1>Caf\xe9</h1><a href="/next">More</a>${'<p>filler</p>'.repeat(4000)}The end`;
    response.end(Buffer.from(body, 'latin1'));
  }).listen(0, '127.0.0.2');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const host = `127.0.0.2:${server.address().port}`;
  const fetch = (path) => call('fetch_page', { url: `http://${host}${path}` });
  await cli('rules', 'add', 'allow', 'host', host);
  const state = await suite.begin(task, 'Read the page', fetch(`/a?b='$(id)'`), ([page]) => [
    call('read_file', { path: /is in (\S+)\./.exec(page)[1], offset: 8000 }),
    fetch('/away'),
    call('fetch_page', { url: 'file:///work/shop/AGENTS.md' }),
    call('fetch_page', { url: 'https://unasked.test/x' }),
  ]);
  const [card] = await suite.cards(task, 'network');
  expect([state, card.arguments.command]).toEqual(['waiting', '(fetching a page) https://unasked.test/x']);
  await cli('reject', card.id);
  expect(await suite.settled(task)).toBe('idle');
  const [page, rest, redirected, local, blocked] = suite.model.resultsAfter('Read the page');
  expect(blocked).toContain('unasked.test:443 was blocked');
  expect(page).toMatch(`[200 from http://${host}/a?b='$(id)']\n# Café\n\n[More](http://${host}/next)\n\nfiller`);
  expect([rest, redirected, local]).toEqual([
    expect.stringMatching(/The end$/),
    expect.stringContaining('could not be fetched'),
    expect.stringContaining('not an http or https address'),
  ]);
});

test('a question waits through a crash, in any mode and whatever a rule allows, and its answer is the result', async () => {
  const { task } = await cli('new', '--mode', 'auto', ...FENCE, ...MODEL);
  await cli('rules', 'add', 'allow', 'tool', 'ask_user');
  const steps = [{ text: 'Ask', status: 'active' }];
  const ask = call('ask_user', { question: 'Which year?', options: ['2025', '2026'] });
  expect(await suite.begin(task, 'Sum it up', call('plan', { steps }), ask)).toBe('waiting');
  await suite.world.crash();
  await cli('answer', (await suite.cards(task))[0].id, 'Both, please');
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Sum it up')[1]).toBe('The user answered: Both, please');
  expect((await suite.world.start(['show', task]).done).stdout).toContain('plan\n  [>] Ask');
});

test("send shows a command's output, its exit status and a failed edit, and keeps them off standard output", async () => {
  const edit = call('edit_file', { path: 'AGENTS.md', old_text: 'two', new_text: '2' });
  await cli('mode', task, 'sandbox');
  suite.model.script('Show me', [bash('echo fine'), bash('echo broken; exit 3'), edit], 'It went badly.');
  const { stdout, stderr } = await suite.world.start(['send', task, 'Show me']).done;
  expect(stdout).toBe('It went badly.\n');
  expect(stderr).toContain('> bash echo fine\n    | fine\n    | [Exit status 0]\n');
  expect(stderr).toContain('x Failed: bash echo broken; exit 3\n    | broken\n    | [Exit status 3]\n');
  expect(stderr).toMatch(/^x (Failed: )?edit_file AGENTS\.md/m);
});
