import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createListener } from 'node:net';
import { join } from 'node:path';
import { _electron, chromium, expect } from '@playwright/test';
import { listenOnLoopback } from '../support/http.ts';
import { bash } from '../support/model.ts';
import { isAlive, ROOT, until } from '../support/world.ts';
import { test as base } from './fixtures.ts';
import { button, captureScreenshots, card, dialog, region, sendChatMessage } from './screen.ts';

const ELECTRON = process.env.GUESTHOUSE_TEST_ELECTRON;
const WAYS = ['beacon', 'fetch', 'frame', 'image', 'quic', 'redirect', 'socket', 'stun', 'turn', 'worker'];

const test = base.extend({
  /** This fixture runs a server on port 5173 of the guest. */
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
  // This is the control for the next test: each way does reach its listener when nothing stops it.
  await page.evaluate(tryEveryWay, bait.ports);
  await expect.poll(() => [...bait.reached]).toEqual(expect.arrayContaining(WAYS));

  await button(previews, 'Stop publishing port 5173').click();
  await button(previews, 'Preview port 5173').waitFor();
  await expect(page.reload()).rejects.toThrow('ERR_CONNECTION_REFUSED');
  site.kill();
  await expect(previews).toBeHidden();
});

test('in Electron, a preview reaches its port and nothing else', async ({ scenario, site: _site, bait }) => {
  test.skip(!ELECTRON, 'GUESTHOUSE_TEST_ELECTRON names no Electron.');
  const app = await _electron.launch({
    executablePath: ELECTRON,
    args: [...(process.getuid() === 0 ? ['--no-sandbox', '--unsandboxed-previews'] : []), ROOT],
    env: scenario.world.env,
  });
  const shell = app.process();
  /** `work` gets the preview's window. Older versions of Electron hand Playwright's callback an empty module. */
  const withWindow = (work, value?) =>
    app.evaluate(
      (given, [source, argument]) => {
        const { BrowserWindow } = given?.app ? given : process.mainModule.require('electron');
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

    await test.step("no way leads to another port or to the engine's, and no name is looked up", async () => {
      await expectNothingReached();
      expect(await statusOf(engine)).toBe('failed');
      const lookUp = ({ webContents }) => webContents.session.resolveHost('localhost').catch(({ message }) => message);
      expect(await withWindow(lookUp)).toContain('ERR_NAME_NOT_RESOLVED');
    });

    await test.step('the proxy holds by itself, without the request filter', async () => {
      await withWindow(({ webContents }) => webContents.session.webRequest.onBeforeRequest(null));
      await expectNothingReached();
      expect([await statusOf(engine), await statusOf('http://localhost:5173/')]).toEqual([403, 200]);
    });

    await test.step('a page cannot keep its window open', async () => {
      page.on('dialog', () => {});
      await page.evaluate(() => addEventListener('beforeunload', (event) => event.preventDefault()));
      await Promise.all([page.waitForEvent('close'), withWindow((window) => window.close())]);
    });
  } finally {
    // Quitting would stop the engine, which other tests share.
    shell.kill('SIGKILL');
    await until(() => !isAlive(shell.pid));
  }
});
