import { spawnSync } from 'node:child_process';

/**
 * The desktop's proxy settings, as the equivalent environment variables. `isScripted` means a PAC file, which is not
 * run.
 */
export interface DesktopProxy {
  variables: Record<string, string>;
  isScripted: boolean;
}

const NO_PROXY: DesktopProxy = { variables: {}, isScripted: false };

function toManualProxy(http: string, https: string, exceptions: readonly string[]): DesktopProxy {
  return { variables: { http_proxy: http, https_proxy: https, no_proxy: exceptions.join() }, isScripted: false };
}

function formatEndpoint(host: string | undefined, port: string | undefined): string {
  return host && Number(port) ? `${host.replace(/^http:\/\/|\/$/g, '')}:${port}` : '';
}

/** Parses the output of `gsettings list-recursively org.gnome.system.proxy`. */
export function parseGnomeProxy(text: string): DesktopProxy {
  const rows = [...text.matchAll(/^org\.gnome\.system\.proxy\.?(\w* [\w-]+) (.*)$/gm)];
  const settings = new Map(
    rows.map(([, name = '', value = '']) => [name.trim(), value.replace(/^(['"])(.*)\1$/, '$2')]),
  );
  if (settings.get('mode') !== 'manual') return { ...NO_PROXY, isScripted: settings.get('mode') === 'auto' };
  const [user, password] = ['user', 'password'].map((name) =>
    encodeURIComponent(settings.get(`http authentication-${name}`) ?? ''),
  );
  const login = settings.get('http use-authentication') === 'true' ? `${user}:${password}@` : '';
  const [plain, secure] = ['http', 'https'].map((kind) =>
    formatEndpoint(settings.get(`${kind} host`), settings.get(`${kind} port`)),
  );
  const http = plain ? login + plain : '';
  const exceptions = settings.get('ignore-hosts')?.match(/(?<=')[^', ]+(?=')/g) ?? [];
  return toManualProxy(http, secure && secure !== plain ? secure : http, exceptions);
}

/** Parses the output of `scutil --proxy`. */
export function parseMacProxy(text: string): DesktopProxy {
  // Lines that are indented further belong to individual network interfaces.
  const value = (name: string): string | undefined => new RegExp(`^ {2}${name} : (.*)$`, 'm').exec(text)?.[1];
  if (value('ProxyAutoConfigEnable') === '1') return { ...NO_PROXY, isScripted: true };
  const proxy = (kind: string): string =>
    value(`${kind}Enable`) === '1' ? formatEndpoint(value(`${kind}Proxy`), value(`${kind}Port`)) : '';
  const list = /^ {2}ExceptionsList : <array> \{([^}]*)\}/m.exec(text)?.[1] ?? '';
  return toManualProxy(proxy('HTTP'), proxy('HTTPS'), list.match(/(?<=\d : )\S+/g) ?? []);
}

/** Parses the output of `reg query` for the user's Internet Settings. */
export function parseWindowsProxy(text: string): DesktopProxy {
  const value = (name: string): string => new RegExp(`^ +${name} +REG_\\w+ +(\\S.*?)\\s*$`, 'm').exec(text)?.[1] ?? '';
  if (value('AutoConfigURL')) return { ...NO_PROXY, isScripted: true };
  if (value('ProxyEnable') !== '0x1') return NO_PROXY;
  const server = value('ProxyServer');
  const proxy = (kind: string): string =>
    server.includes('=') ? (new RegExp(`(?:^|;)${kind}=([^;]+)`).exec(server)?.[1] ?? '') : server;
  return toManualProxy(
    proxy('http'),
    proxy('https'),
    value('ProxyOverride')
      .split(';')
      .filter((name) => /^[^<]/.test(name)),
  );
}

/** Reads the desktop's proxy settings. An app that is started from an icon has none of the shell's proxy variables. */
export function readDesktopProxy(): DesktopProxy {
  const output = (program: string, ...args: string[]): string =>
    spawnSync(program, args, { encoding: 'utf8', timeout: 5000, windowsHide: true }).stdout ?? '';
  if (process.platform === 'darwin') return parseMacProxy(output('/usr/sbin/scutil', '--proxy'));
  if (process.platform === 'win32')
    return parseWindowsProxy(
      output('reg', 'query', 'HKCU\\Software\\Microsoft\\Windows\\CurrentVersion\\Internet Settings'),
    );
  return parseGnomeProxy(output('gsettings', 'list-recursively', 'org.gnome.system.proxy'));
}
