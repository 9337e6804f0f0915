import { symlinkSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startCompanyProxy } from './support/company-proxy.ts';
import { imageFenceVariables } from './support/image-fence.ts';
import { bash, call } from './support/model.ts';
import { FENCE, openSuite } from './support/suite.ts';
import { until } from './support/world.ts';

const suite = openSuite(await imageFenceVariables());
const cli = (...args) => suite.world.cli(...args);
const browser = (action, args = {}) => call('browser', { action, ...args });
const refOf = (page, name) => new RegExp(`"${name}"[^\\n]*?\\[ref=(\\w+)\\]`).exec(page)[1];
const nextCard = (task, kind = 'network') => until(async () => (await suite.cards(task, kind))[0]);
const html = (body) => (_request, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(body);

const SIDE_HOSTS = Array.from({ length: 30 }, (_, index) => `side${index}.test`);
const SITES = {
  'news.test': html(`<script src="http://cdn.test/app.js"></script><h1>News</h1>
    ${SIDE_HOSTS.map((host) => `<img src="http://${host}/a.png">`).join('')}<img src="http://denied.test/a.png">
    <a href="https://secure.test/next">Onward</a>`),
  'cdn.test': (_request, response) => response.end('document.write("<p>From the script</p>")'),
  'shop.test': html('<h1>Paid</h1><img src="http://a.test/"><img src="http://b.test/"><img src="http://c.test/">'),
  'short.test': (_request, response) => response.writeHead(302, { location: 'http://app.test/' }).end(),
  'app.test': html('<div id=root></div><script>root.innerHTML = "<h1>Caf\\u00e9 " + 6 * 7 + "</h1>"</script>'),
};
const FORM = `<!doctype html><title>Order</title><link rel=stylesheet href=missing.css>
  <form onsubmit="result.textContent = who.value + ' wants ' + size.value; return false">
    <label>Name <input id=who></label><label>Size <select id=size><option>Small<option>Large</select></label>
  </form>
  <button onclick="result.textContent = confirm('Sure?') ? 'Deleted' : 'Kept'; console.log('asked'); nothing()">Delete</button>
  <label>Photo <input type=file onchange="this.files[0].text().then((text) => result.textContent = text)"></label>
  <a download=orders.csv href="data:text/csv,a;b">Export</a><a target=_blank href="help page.html">Help</a>
  <p id=result></p><div style="height: 5000px"></div>`;

let company: Awaited<ReturnType<typeof startCompanyProxy>>;
let task: string;

beforeAll(async () => {
  company = await startCompanyProxy(suite.world.base, suite.model.url, SITES);
  Object.assign(suite.world.env, company.env, { NODE_EXTRA_CA_CERTS: company.cert });
});
afterAll(() => company.stop());

beforeEach(async () => {
  company.seen.length = 0;
  const folder = suite.folder('site', {
    'index.html': FORM,
    'help page.html': '<h1>Ask at the desk</h1>',
    'note.txt': 'A short note',
    'buy.html': `<form method=post action="http://shop.test/order"><button>Buy</button></form><script src=app.js></script>`,
    'app.js': 'document.write("Old price")',
    'private/keys.txt': 'the hidden key',
    'frames.html':
      '<iframe src=note.txt></iframe><iframe src=private/keys.txt></iframe><a href=shortcut/keys.txt>Keys</a>',
  });
  // A browser keeps an old file in its cache for longer.
  utimesSync(join(folder, 'app.js'), 1e9, 1e9);
  symlinkSync('private', join(folder, 'shortcut'));
  task = await suite.newTask('--folder', folder, ...FENCE);
});

test('a file of the copy is read, filled in, clicked and photographed, and what it downloads stays in the sandbox', async () => {
  const [unopened, page, ...rest] = await suite.turn(
    task,
    'Try the form',
    browser('read'),
    browser('open', { url: 'index.html' }),
    (results) => {
      const ref = (name) => refOf(results.at(-1), name);
      return [
        browser('select', { ref: ref('Size'), text: 'Large' }),
        browser('type', { ref: ref('Name'), text: 'Zoë', submit: true }),
        browser('click', { ref: ref('Delete') }),
        browser('click', { ref: ref('Delete'), dialog: '' }),
        browser('console'),
        browser('upload', { ref: ref('Photo'), path: 'note.txt' }),
        browser('click', { ref: ref('Export') }),
        browser('click', { ref: ref('Export') }),
        browser('click', { ref: ref('Help') }),
        browser('back'),
        browser('resize', { width: 400, height: 600 }),
        browser('scroll'),
        browser('screenshot', { tall: true }),
        browser('evaluate', { text: '[innerWidth, scrollY].join()' }),
        browser('click', { ref: 'e999' }),
        browser('click'),
        browser('open', { url: 'javascript:alert(1)' }),
        browser('open', { url: 'nowhere.html' }),
      ];
    },
  );
  expect(unopened).toContain('No page is open');
  expect(page).toMatch(/^file:\/\/\/work\/site\/index.html\nTitle: Order\n.*New errors on the page: 1\./s);
  const expected = [
    /option "Large" \[selected\]/,
    /Zoë wants Large/,
    /Kept.*which was declined.*Sure\?/s,
    /Deleted/,
    /missing\.css.*log: asked\nerror: Uncaught ReferenceError: nothing is not defined/s,
    /A short note/,
    /Downloaded to \/home\/agent\/Downloads\/orders\.csv/,
    /Downloads\/orders \(2\)\.csv/,
    /Ask at the desk.*A new window opened/s,
    /Title: Order/,
    /Title: Order/,
    /Title: Order/,
    /400 pixels wide, from 600 to 2600 of 5\d\d\d pixels/,
    /^400,600$/,
    /no element e999/,
    /ref: is needed for "click"/,
    /neither an http, https or file address/,
    /\/work\/site\/nowhere\.html does not exist/,
  ];
  expect(rest).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  const actions = await suite.actions(task);
  expect(actions.at(-1).state).toBe('failed');
  const [source] = await suite.world.call('picture/list', {
    owner: actions.find(({ arguments: args }) => args.tall).id,
  });
  const picture = Buffer.from(source.split(',')[1], 'base64');
  expect([picture.readUInt32BE(16), picture.readUInt32BE(20)]).toEqual([400, 2000]);
  expect(await suite.world.sh(task, 'cat ~/Downloads/orders.csv')).toBe('a;b');
  expect(await suite.changes(task)).toEqual([]);
  expect(company.seen).toEqual([]);
});

test('a path rule holds for every way to a file, and a mode that asks before commands asks before a page runs', async () => {
  await cli('mode', task, 'edits');
  await cli('rules', 'add', 'deny', 'path', 'private', '--task', task);
  await cli('rules', 'add', 'allow', 'path', 'frames.html', '--task', task);
  await suite.begin(task, 'Look', browser('open', { url: 'file:///work/site/frames.html#top' }), ([page]) => [
    browser('click', { ref: refOf(page, 'Keys') }),
    browser('open', { url: 'shortcut/keys.txt' }),
    browser('upload', { ref: 'e1', path: 'private/keys.txt' }),
  ]);
  const [card] = await suite.world.call('approval/list', { task });
  expect([card.verdict.reason, card.offers]).toMatchObject([
    expect.stringContaining('using the browser counts as one'),
    [{ kind: 'tool', pattern: 'browser' }],
  ]);
  await suite.world.call('approval/decide', {
    id: card.id,
    fingerprint: card.fingerprint,
    decision: 'approve',
    always: 'task',
  });
  expect(await suite.settled(task)).toBe('idle');
  const results = suite.model.resultsAfter('Look');
  expect(results).toEqual(
    ['A short note', 'ERR_ACCESS_DENIED', 'A rule denies the path', 'A rule denies the path'].map((text) =>
      expect.stringContaining(text),
    ),
  );
  expect(results.join()).not.toContain('hidden key');
});

test("a site gets a card, its 31 side hosts share another, and nothing is reached before its card's approval", async () => {
  await cli('rules', 'add', 'deny', 'host', 'denied.test', '--task', task);
  await suite.begin(task, 'Read the news', browser('open', { url: 'http://news.test' }), ([page]) =>
    browser('click', { ref: refOf(page, 'Onward') }),
  );
  const site = await nextCard(task);
  expect([site.arguments, company.seen]).toEqual([
    { host: 'news.test', port: 80, command: '(the browser) http://news.test/' },
    [],
  ]);
  await cli('approve', site.id);
  const side = await nextCard(task);
  expect(side.arguments.hosts).toEqual(['cdn.test', ...SIDE_HOSTS].map((host) => `${host}:80`).sort());
  expect(company.seen).toEqual(['GET http://news.test/']);
  await cli('approve', side.id);
  const link = await nextCard(task);
  expect(link.arguments).toMatchObject({ host: 'secure.test', port: 443 });
  await cli('approve', link.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Read the news')).toEqual([
    expect.stringMatching(/From the script.*denied\.test:80 was blocked\. A rule denies/s),
    // This also shows that the browser trusts the company's certificate authority.
    expect.stringContaining('secure.test got 0 bytes'),
  ]);
  expect(company.seen).toEqual(expect.arrayContaining(SIDE_HOSTS.map((host) => `GET http://${host}/a.png`)));
  expect(company.seen.join()).not.toContain('denied.test');
  expect((await suite.actions(task)).filter(({ kind, state }) => kind === 'network' && state === 'done')).toHaveLength(
    3,
  );
});

test('a page is read without the side hosts that the user rejects, and a stop ends the browser', async () => {
  await cli('rules', 'add', 'allow', 'host', 'news.test', '--task', task);
  await suite.begin(
    task,
    'Read it plain',
    browser('open', { url: 'http://news.test' }),
    browser('wait', { seconds: 120 }),
  );
  await cli('reject', (await nextCard(task)).id, '--reason', 'Trackers');
  await until(() => suite.model.resultsAfter('Read it plain')?.length);
  expect(suite.model.resultsAfter('Read it plain')[0]).toMatch(
    /heading "News".*and 24 more were blocked\. The user said no\. Their reason: Trackers/s,
  );
  expect(company.seen).toEqual(['GET http://news.test/']);
  await until(async () => (await suite.actions(task)).at(-1).state === 'running');
  await cli('stop', task);
  await suite.settled(task);
  expect((await suite.actions(task)).at(-1).state).toBe('stopped');
  expect(await suite.world.sh(task, 'grep -l "^chromium" /proc/*/comm || true')).toBe('');
});

test("the agent's own server needs no card, and fetch_page runs scripts on request, beside the open page", async () => {
  for (const host of ['short.test', 'app.test']) await cli('rules', 'add', 'allow', 'host', host, '--task', task);
  const [, own, plain, scripted, still, closed] = await suite.turn(
    task,
    'Fetch',
    bash('python3 -m http.server 8123 >/dev/null 2>&1 & until curl -so /dev/null localhost:8123; do sleep 0.1; done'),
    browser('open', { url: 'localhost:8123' }),
    call('fetch_page', { url: 'http://short.test' }),
    call('fetch_page', { url: 'http://short.test', scripts: true }),
    browser('read'),
    browser('open', { url: 'http://localhost:8124' }),
  );
  for (const page of [own, still]) expect(page).toContain('http://localhost:8123/\nTitle: Order');
  expect(plain).toContain('Fetch it with "scripts"');
  expect(scripted).toBe('[200 from http://app.test/]\n# Café 42');
  expect(closed).toContain('did not load: net::ERR_CONNECTION_REFUSED');
  expect(await suite.world.call('preview/list', { task })).toEqual([{ port: 8123, url: null, isListening: true }]);
});

test('a rule against the browser also holds for fetch_page, and full access has no browser', async () => {
  await cli('rules', 'add', 'deny', 'tool', 'browser', '--task', task);
  await cli('rules', 'add', 'allow', 'tool', 'fetch_page', '--task', task);
  const fetch = call('fetch_page', { url: 'http://app.test', scripts: true });
  expect(await suite.turn(task, 'Run it', fetch)).toEqual([expect.stringContaining('A rule denies')]);
  const unfenced = await suite.newTask('--isolation', 'none');
  await cli('rules', 'add', 'allow', 'tool', 'browser', '--task', unfenced);
  expect(await suite.turn(unfenced, 'Run it here', fetch)).toEqual([expect.stringContaining('has no browser')]);
  expect(company.seen).toEqual([]);
});

test("a form is sent once, and a rule or a later decision on one of a card's hosts leaves the others as they were", async () => {
  const permitted = async () => (await suite.world.call('permission/list', { task })).map(({ target }) => target);
  await suite.begin(task, 'Buy', browser('open', { url: 'buy.html' }), ([page]) =>
    browser('click', { ref: refOf(page, 'Buy') }),
  );
  await cli('approve', (await nextCard(task)).id);
  const side = await nextCard(task);
  await cli('rules', 'add', 'deny', 'host', 'a.test', '--task', task);
  await cli('approve', side.id);
  expect(await suite.settled(task)).toBe('idle');
  expect(suite.model.resultsAfter('Buy')[1]).toMatch(
    /Paid.*a\.test:80 was blocked\. A rule denies.*b\.test:80, c\.test:80 were blocked, and now allowed.*would send it again/s,
  );
  expect(company.seen).toEqual(['POST http://shop.test/order']);

  await cli('rules', 'add', 'ask', 'host', 'b.test', '--task', task);
  await suite.begin(task, 'Go on', browser('open', { url: 'http://b.test' }));
  await cli('approve', (await nextCard(task)).id);
  expect(await suite.settled(task)).toBe('idle');
  expect(await permitted()).toEqual(expect.arrayContaining(['a.test:80, c.test:80', 'b.test:80']));
});

test("an edit shows when a page is opened again, and fetches beside it get neither its hosts nor each other's pages", async () => {
  for (const host of ['app.test', 'other.test']) await cli('rules', 'add', 'allow', 'host', host, '--task', task);
  const open = browser('open', { url: 'localhost:8123/buy.html#cart' });
  const [, before, , after] = await suite.turn(
    task,
    'Edit',
    bash('python3 -m http.server 8123 >/dev/null 2>&1 & until curl -so /dev/null localhost:8123; do sleep 0.1; done'),
    open,
    bash('sed -i s/Old/New/ app.js'),
    open,
    // The open page wants a host once the file "go" exists, which is after this turn.
    browser('evaluate', {
      text: 'void setInterval(async () => (await fetch("go")).ok && fetch("http://poll.test"), 1000)',
    }),
  );
  expect([before, after]).toEqual([expect.stringContaining('Old price'), expect.stringContaining('New price')]);

  await suite.world.sh(task, 'touch go');
  await until(async () => (await cli('network', task)).some(({ host }) => host === 'poll.test'));
  const fetch = (host) =>
    suite.world.call('outside/call', {
      task,
      client: 'test',
      call: host,
      tool: 'fetch_page',
      arguments: { url: `http://${host}`, scripts: true },
    });
  expect(await Promise.all(['app.test', 'other.test'].map(fetch))).toMatchObject([
    { output: '[200 from http://app.test/]\n# Café 42' },
    { output: expect.stringContaining('other.test got 0 bytes') },
  ]);
  expect(await suite.cards(task, 'network')).toEqual([]);
});
