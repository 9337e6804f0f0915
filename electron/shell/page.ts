import { readFile } from 'node:fs/promises';
import { extname, join, sep } from 'node:path';
import { protocol, session } from 'electron';

/** The page has its own URL scheme, because under file: the policy's 'self' would match every file on the computer. */
const SCHEME = 'app';
export const PAGE_ORIGIN = `${SCHEME}://guesthouse`;

const CONTENT_SECURITY_POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  // Inline styles are allowed because xterm creates style elements.
  "style-src 'self' 'unsafe-inline'",
  "img-src 'self' data:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join('; ');

const CONTENT_TYPES: Record<string, string> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
};

/** This function must run before Electron's `ready` event. */
export function registerScheme(): void {
  protocol.registerSchemesAsPrivileged([{ scheme: SCHEME, privileges: { standard: true, secure: true } }]);
}

export function servePage(folder: string): void {
  protocol.handle(SCHEME, async (request) => {
    const file = join(folder, new URL(request.url).pathname);
    const type = CONTENT_TYPES[extname(file)];
    const ours = request.url.startsWith(`${PAGE_ORIGIN}/`) && file.startsWith(folder + sep);
    const body = ours && type ? await readFile(file, 'utf8').catch(() => null) : null;
    if (body === null || !type) return new Response('Not found', { status: 404 });
    return new Response(body, {
      headers: {
        'content-type': type,
        'content-security-policy': CONTENT_SECURITY_POLICY,
        'x-content-type-options': 'nosniff',
      },
    });
  });
}

/** Denies the page every permission except copying text, and blocks its requests for anything but its own files. */
export function confinePage(): void {
  const { defaultSession } = session;
  const granted = (permission: string): boolean => permission === 'clipboard-sanitized-write';
  defaultSession.setPermissionRequestHandler((_contents, permission, answer) => answer(granted(permission)));
  defaultSession.setPermissionCheckHandler((_contents, permission) => granted(permission));
  defaultSession.webRequest.onBeforeRequest(({ url }, answer) => {
    answer({ cancel: !/^(app|blob|data|devtools):/.test(url) });
  });
  // The spelling checker is off because it would download dictionaries.
  defaultSession.setSpellCheckerLanguages([]);
  defaultSession.setSpellCheckerEnabled(false);
}
