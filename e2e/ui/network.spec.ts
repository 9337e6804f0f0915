import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createListener } from 'node:net';
import { join } from 'node:path';
import { chromium, expect } from '@playwright/test';
import { listenOnLoopback } from '../support/http.ts';
import { bash } from '../support/model.ts';
import { ROOT } from '../support/world.ts';
import { ELECTRON, launchApp, NO_ELECTRON } from './electron.ts';
import { test as base } from './fixtures.ts';
import { button, captureScreenshots, card, dialog, region, sendChatMessage } from './screen.ts';

const WAYS = ['beacon', 'fetch', 'frame', 'image', 'quic', 'redirect', 'socket', 'stun', 'turn', 'worker'];

const test = base.extend({
  /** This fixture runs a server on port 5173 of the guest, and its API on port 3000. */
  site: async ({ scenario: { world, task } }, use) => {
    const source = readFileSync(join(ROOT, 'e2e/support/site.py'), 'utf8');
    const { child, done } = world.start(['exec', task, '--', 'python3', '-c', source]);
    await use(child);
    child.kill();
    await done;
  },

  /** This fixture listens on the host's loopback, and records how each listener was reached. */
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  bait: async ({}, use) => {
    const reached = new Set();
    const web = createServer(({ url }, response) => response.end(void reached.add(url.slice(1))));
    web.on('connection', () => reached.add('connection'));
    web.on('upgrade', (_request, socket) => socket.destroy(void reached.add('socket')));
    const turn = createListener((socket) => socket.destroy(void reached.add('turn')));
    const [stun, quic] = ['stun', 'quic'].map((way) =>
      createSocket('udp4', () => reached.add(way)).bind(0, '127.0.0.1'),
    );
    await Promise.all([once(stun, 'listening'), once(quic, 'listening')]);
    await use({
      reached,
      ports: {
        web: await listenOnLoopback(web),
        turn: await listenOnLoopback(turn),
        stun: stun.address().port,
        quic: quic.address().port,
      },
    });
    web.close().closeAllConnections();
    turn.close();
    stun.close();
    quic.close();
  },
});

/**
 * Runs in a page, and tries each of WAYS. Returns once all have ended but the two slow ones, whose end `window.gaveUp`
 * reports.
 */
async function tryEveryWay({ web, turn, stun, quic }) {
  const at = (way) => `http://127.0.0.1:${web}/${way}`;
  const ended = (target, ...events) =>
    new Promise((resolve) => events.map((event) => target.addEventListener(event, resolve)));
  const add = (tag, properties) => document.body.appendChild(Object.assign(document.createElement(tag), properties));

  const peer = new RTCPeerConnection({
    iceServers: [
      { urls: `stun:127.0.0.1:${stun}` },
      { urls: `turn:127.0.0.1:${turn}?transport=tcp`, username: 'a', credential: 'b' },
    ],
  });
  peer.createDataChannel('out');
  await peer.setLocalDescription();
  const transport = new WebTransport(`https://127.0.0.1:${quic}/`);
  let isOver = false;
  Promise.allSettled([transport.ready, transport.closed]).then(() => {
    isOver = true;
  });
  window.gaveUp = () => isOver && peer.iceGatheringState === 'complete';
  add('link', { rel: 'preconnect', href: at('') });
  navigator.sendBeacon(at('beacon'));
  await navigator.serviceWorker.register('/worker.js');
  const { port1, port2 } = new MessageChannel();
  (await navigator.serviceWorker.ready).active.postMessage(at('worker'), [port2]);
  port1.start();
  await Promise.allSettled([
    ended(port1, 'message'),
    fetch(at('fetch'), { mode: 'no-cors' }),
    fetch(`/redirect?${at('redirect')}`, { mode: 'no-cors' }),
    ended(add('img', { src: at('image') }), 'load', 'error'),
    ended(add('iframe', { src: at('frame') }), 'load', 'error'),
    ended(new WebSocket(at('socket').replace('http', 'ws')), 'close'),
  ]);
}

/** Uses the site's API from its page in the ways that apps do, and ends on the page again. */
async function expectApiWorks(page) {
  const answers = await page.evaluate(async () => {
    const event = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve));
    const read = async (...request) => (await fetch(...request)).text();
    const signedIn = await read('http://localhost:3000/session', {
      method: 'PUT',
      body: 'ada',
      credentials: 'include',
    });
    const request = Object.assign(new XMLHttpRequest(), { withCredentials: true });
    request.open('GET', `http://${location.hostname}:3000/user`);
    request.send();
    await event(request, 'loadend');
    const script = Object.assign(document.createElement('script'), { type: 'module' });
    script.src = 'http://localhost:3000/module.js';
    await event(document.body.appendChild(script), 'load');
    return [
      signedIn,
      request.responseText,
      document.cookie,
      (await read(new Request('http://127.0.0.1:3000/user'))).slice(0, 3),
      (await event(new WebSocket('ws://localhost:3000/live'), 'message')).data,
      window.imported,
      // These are the sandbox's proxy, and a port on which nothing listens.
      ...(await Promise.all([3128, 3001].map((port) => read(`http://localhost:${port}/`).catch(() => 'Guesthouse: ')))),
    ];
  });
  expect(answers).toEqual([
    ...['API for user=ada', 'API for user=ada', 'user=ada', 'API', 'Live', 'Imported'],
    expect.stringMatching(/^Guesthouse: (Port 3128|$)/),
    expect.stringMatching(/^Guesthouse: (Nothing listens|$)/),
  ]);
  const { origin } = new URL(page.url());
  await page.evaluate(() => location.assign('http://localhost:3000/sign-in'));
  await page.getByRole('link', { name: 'Back' }).click();
  await expect(page.locator('#live')).toHaveText('Live');
  expect(page.url()).toBe(`${origin}/back`);
}

/** Serves, with no preview in between, what `tryEveryWay` needs of its page's server. */
function createPlainSite() {
  return createServer(({ url }, response) => {
    if (url.startsWith('/redirect?')) response.writeHead(302, { location: url.split('?')[1] }).end();
    else if (url !== '/worker.js') response.setHeader('content-type', 'text/html').end('<body>');
    else
      response
        .setHeader('content-type', 'text/javascript')
        .end('onmessage = ({ data, ports }) => fetch(data).catch(() => {}).then(() => ports[0].postMessage(0));');
  });
}

test('a route is added in the window, asks before its first use, and is removed', async ({ app, scenario }) => {
  const seen = [];
  const upstream = createServer(({ headers }, response) => response.end(void seen.push(headers['x-api-key'])));
  const address = `http://127.0.0.1:${await listenOnLoopback(upstream)}/v1`;
  await scenario.peer.call('task/configure', { task: scenario.task, mode: 'sandbox' });
  await button(app, /^Network by approval/).click();
  const routes = region(app, 'Credential routes');
  await button(routes, 'Add a route').click();
  await routes.getByLabel('Address').fill(address);
  await routes.getByLabel('Sent as').selectOption('A named header');
  await routes.getByLabel('Header', { exact: true }).fill('X-Api-Key');
  await routes.getByLabel('Secret').fill('short');
  await expect(routes).toContainText('Keys are stored unencrypted in');
  await button(routes, 'Add route').click();
  await expect(routes.getByRole('alert')).toContainText('at least 8 characters');
  await captureScreenshots(app, 'route-form');
  await routes.getByLabel('Secret').fill('typed-in-the-window');
  await button(routes, 'Add route').click();
  await expect(routes.getByRole('listitem')).toContainText('X-Api-Key header · Project');
  await button(app, 'Done').click();

  scenario.model.script('Call the API', bash('curl -s http://127.0.0.1:29001/v1'), 'It answered.');
  await sendChatMessage(app, 'Call the API');
  const asking = card(app, 'with your credential');
  await expect(region(asking, 'upstream')).toHaveText(address);
  await captureScreenshots(app, 'route-card');
  await button(asking, 'Approve').click();
  await expect(region(app, 'Chat')).toContainText('It answered.');
  expect(seen).toEqual(['typed-in-the-window']);

  await button(app, /^Network by approval/).click();
  await expect(app.getByRole('list', { name: 'Hosts' })).toContainText('Route 127.0.0.1');
  await captureScreenshots(app, 'routes');
  await button(routes, 'Remove 127.0.0.1').click();
  await button(dialog(app, 'Remove this route?'), 'Remove').click();
  await expect(routes.getByRole('listitem')).toHaveCount(0);
  upstream.close();
});

test('in a browser, a port is published only after a warning, and its page is indeed not isolated', async ({
  app,
  site,
  bait,
  launchOptions,
}) => {
  const previews = region(app, 'Previews');
  await button(previews, 'Preview port 5173').click();
  await expect(app.getByRole('dialog')).toContainText('Your browser is not isolated.');
  await captureScreenshots(app, 'preview-warning');
  await button(app, 'Publish').click();
  const url = await previews.getByRole('link', { name: 'Open port 5173' }).getAttribute('href');
  await captureScreenshots(app, 'preview-published');

  const args = launchOptions.args.map((flag) => flag.replace('EXCLUDE 127.0.0.1', '$&, EXCLUDE *.localhost'));
  await using browser = await chromium.launch({ ...launchOptions, args });
  const page = await browser.newPage();
  await page.goto(url);
  await expect(page.locator('#live')).toHaveText('Live');
  await expectApiWorks(page);
  // Requests for a local port go to the sandbox, but nothing stops the other ways.
  await page.evaluate(tryEveryWay, bait.ports);
  await expect.poll(() => [...bait.reached].sort()).toEqual(['quic', 'stun', 'turn']);

  // This is the control: each way does reach its listener when nothing stops it.
  const [plain, control] = [createPlainSite(), await browser.newPage()];
  await control.goto(`http://127.0.0.1:${await listenOnLoopback(plain)}/`);
  await control.evaluate(tryEveryWay, bait.ports);
  plain.close().closeAllConnections();
  await expect.poll(() => [...bait.reached]).toEqual(expect.arrayContaining(WAYS));

  await button(previews, 'Stop publishing port 5173').click();
  await button(previews, 'Preview port 5173').waitFor();
  await expect(page.reload()).rejects.toThrow('ERR_CONNECTION_REFUSED');
  await button(previews, 'Preview port 5173').click();
  await button(app, 'Publish').click();
  await previews.getByRole('link').waitFor();
  site.kill();
  await expect(previews).toHaveText('Port 5173 has stopped, and is still published.Stop publishing');
  await captureScreenshots(app, 'preview-stopped');
  await button(previews, 'Stop publishing port 5173').click();
  await expect(previews).toBeHidden();
});

test("in Electron, a preview reaches its sandbox's ports and nothing else", async ({ scenario, site: _site, bait }) => {
  test.skip(!ELECTRON, NO_ELECTRON);
  const { app, inShell, kill } = await launchApp(scenario.world.env, '--unsandboxed-previews');
  /** `work` gets the preview's window. */
  const withWindow = (work, value?) =>
    inShell(
      ({ BrowserWindow }, [source, argument]) => {
        const window = BrowserWindow.getAllWindows().find((each) => each.webContents.getURL().startsWith('http'));
        return new Function(`return ${source}`)()(window, argument);
      },
      [work.toString(), value],
    );

  try {
    const main = await app.firstWindow();
    await main.getByRole('navigation').getByText('Tidy up my notes').click();
    await button(main, 'Preview port 5173').waitFor();
    await captureScreenshots(main, 'preview-offer');
    const [page] = await Promise.all([app.waitForEvent('window'), button(main, 'Preview port 5173').click()]);
    await expect(page.locator('#live')).toHaveText('Live');

    await test.step('the page uses its API on another port', () => expectApiWorks(page));

    await test.step('it has no bridge, permission, popup, download or lasting storage, and not the title it asks for', async () => {
      const inPage = async () => [
        typeof window.guesthouse,
        typeof require,
        window.open('/'),
        await Notification.requestPermission(),
      ];
      expect(await page.evaluate(inPage)).toEqual(['undefined', 'undefined', null, 'denied']);
      expect(await withWindow((window) => [window.getTitle(), window.webContents.session.isPersistent()])).toEqual([
        `Sandbox preview, port 5173 (${process.getuid() === 0 ? "without Chromium's sandbox" : 'isolated'})`,
        false,
      ]);
      const isRefused = ({ webContents }) =>
        new Promise((resolve) => {
          webContents.session.once('will-download', (event) => resolve(event.defaultPrevented));
          webContents.executeJavaScript("location.href = '/download'");
        });
      expect(await withWindow(isRefused)).toBe(true);
    });

    const engine = new URL(scenario.url).origin;
    async function expectNothingReached() {
      await page.evaluate(tryEveryWay, bait.ports);
      await page.waitForFunction(() => window.gaveUp());
      expect([...bait.reached]).toEqual([]);
    }
    const statusOf = (url) =>
      withWindow(
        ({ webContents }, to) =>
          webContents.session.fetch(to).then(
            ({ status }) => status,
            () => 'failed',
          ),
        url,
      );

    await test.step("no way leads to a port of this computer or to the engine's, and no name is looked up", async () => {
      await expectNothingReached();
      // The engine's port number is looked for in the sandbox, where nothing has it.
      expect([await statusOf(engine), await statusOf('http://outside.test/')]).toEqual([502, 'failed']);
      const lookUp = ({ webContents }) => webContents.session.resolveHost('localhost').catch(({ message }) => message);
      expect(await withWindow(lookUp)).toContain('ERR_NAME_NOT_RESOLVED');
    });

    await test.step('the proxy holds by itself, without the request filter', async () => {
      await withWindow(({ webContents }) => webContents.session.webRequest.onBeforeRequest(null));
      await expectNothingReached();
      const urls = [engine, 'http://outside.test/', 'http://localhost:5173/'];
      expect(await Promise.all(urls.map(statusOf))).toEqual([502, 403, 200]);
    });

    await test.step('a page cannot keep its window open', async () => {
      page.on('dialog', () => {});
      await page.evaluate(() => addEventListener('beforeunload', (event) => event.preventDefault()));
      await Promise.all([page.waitForEvent('close'), withWindow((window) => window.close())]);
    });
  } finally {
    await kill();
  }
});
