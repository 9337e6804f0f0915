import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { fileURLToPath } from 'node:url';

/** @import { Browser, BrowserContext } from 'playwright-core' */

/** Chromium's home and profile. The engine ends the browser by force, so each start clears what the last one left. */
const PROFILE = '/tmp/browser/profile';
const PUBLIC_AUTHORITIES = '/usr/share/ca-certificates/mozilla';
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** Chromium ignores the system's bundle, so it is given the authorities that the host or the user have added to it. */
function trustAddedAuthorities() {
  const read = (/** @type {string} */ path) => readFileSync(path, 'utf8').match(CERTIFICATE) ?? [];
  const known = new Set(readdirSync(PUBLIC_AUTHORITIES).flatMap((name) => read(`${PUBLIC_AUTHORITIES}/${name}`)));
  const added = new Set(read(process.env.NODE_EXTRA_CA_CERTS ?? '/dev/null')).difference(known);
  if (added.size === 0) return;
  const database = `${PROFILE}/.pki/nssdb`;
  mkdirSync(database, { recursive: true });
  const commands = [...added].map((certificate, index) => {
    writeFileSync(`${PROFILE}/${index}.pem`, certificate);
    return `-A -n added-${index} -t C,, -i ${PROFILE}/${index}.pem\n`;
  });
  writeFileSync(`${PROFILE}/commands`, commands.join(''));
  execFileSync('/usr/bin/certutil', ['-N', '--empty-password', '-d', `sql:${database}`]);
  execFileSync('/usr/bin/certutil', ['-B', '-i', `${PROFILE}/commands`, '-d', `sql:${database}`]);
}

/**
 * Has the engine judge each local file that any page loads. Playwright's own routing would hold up every request.
 *
 * @param {Browser} browser
 * @param {(path: string) => Promise<boolean>} mayRead
 */
async function guardFiles(browser, mayRead) {
  const session = await browser.newBrowserCDPSession();
  /** @param {string} url */
  const findRefusal = async (url) => ((await mayRead(await realpath(fileURLToPath(url)))) ? null : 'AccessDenied');
  session.on('Fetch.requestPaused', async ({ requestId, request }) => {
    const errorReason = await findRefusal(request.url).catch(() => /** @type {const} */ ('Failed'));
    const answer = errorReason
      ? session.send('Fetch.failRequest', { requestId, errorReason })
      : session.send('Fetch.continueRequest', { requestId });
    // The page may have given up on the request.
    await answer.catch(() => {});
  });
  await session.send('Fetch.enable', { patterns: [{ urlPattern: 'file:*' }] });
}

/**
 * @param {number} proxyPort
 * @param {(path: string) => Promise<boolean>} mayRead
 * @returns {Promise<BrowserContext>}
 */
export async function launch(proxyPort, mayRead) {
  rmSync(PROFILE, { recursive: true, force: true });
  mkdirSync(PROFILE, { recursive: true });
  process.env.TMPDIR = PROFILE;
  trustAddedAuthorities();
  /** @type {typeof import('playwright-core')} */
  const { chromium } = createRequire(import.meta.url)('/usr/local/lib/node_modules/playwright-core');
  const browser = await chromium.launch({
    executablePath: '/usr/bin/chromium-headless-shell',
    // Chromium's own sandbox needs user namespaces, which a fence forbids, and does not work for a container's root.
    chromiumSandbox:
      process.getuid?.() !== 0 && spawnSync('/usr/bin/unshare', ['--user', '/usr/bin/true']).status === 0,
    // With Playwright's `proxy` option, the sandbox's own servers would be looked for on the host.
    args: [`--proxy-server=http://127.0.0.1:${proxyPort}`, '--allow-insecure-localhost'],
    env: { ...process.env, HOME: PROFILE, XDG_DATA_HOME: `${homedir()}/.local/share` },
    timeout: 0,
  });
  browser.on('disconnected', () => process.exit(1));
  await guardFiles(browser, mayRead);
  return browser.newContext({ viewport: { width: 1280, height: 800 } });
}
