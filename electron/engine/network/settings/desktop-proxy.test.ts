import { expect, test } from 'vitest';
import { parseGnomeProxy, parseMacProxy, parseWindowsProxy } from './desktop-proxy.ts';

const manual = (http_proxy, https_proxy, no_proxy) => ({
  variables: { http_proxy, https_proxy, no_proxy },
  isScripted: false,
});
const gnome = (...rows) => parseGnomeProxy(rows.map((row) => `org.gnome.system.proxy${row}`).join('\n'));

test("GNOME's proxy counts only when it is switched on, and its password goes to that proxy alone", () => {
  const rows = [".http host 'p.test'", '.http port 8080', " ignore-hosts ['localhost', '*.corp']"];
  expect(gnome(" mode 'none'", ...rows).variables).toEqual({});
  expect(gnome(" mode 'manual'", ...rows)).toEqual(manual('p.test:8080', 'p.test:8080', 'localhost,*.corp'));
  const login = [
    '.http use-authentication true',
    ".http authentication-user 'me'",
    `.http authentication-password "a'@"`,
  ];
  expect(gnome(" mode 'manual'", ...rows, ...login, ".https host 's.test'", '.https port 1')).toEqual(
    manual("me:a'%40@p.test:8080", 's.test:1', 'localhost,*.corp'),
  );
});

test("macOS's proxy is read without those of single interfaces", () => {
  const text = `<dictionary> {
  ExceptionsList : <array> {
    0 : *.local
    1 : 169.254/16
  }
  HTTPSEnable : 1
  HTTPSPort : 3128
  HTTPSProxy : p.test
  __SCOPED__ : <dictionary> {
    en0 : <dictionary> {
      HTTPEnable : 1
      HTTPPort : 1
      HTTPProxy : other.test
    }
  }
}`;
  expect(parseMacProxy(text)).toEqual(manual('', 'p.test:3128', '*.local,169.254/16'));
});

test("Windows's proxy is one for all, or one for each protocol", () => {
  const read = (server) =>
    parseWindowsProxy(
      `    ProxyEnable    REG_DWORD    0x1\r\n    ProxyServer    REG_SZ    ${server}\r\n    ProxyOverride    REG_SZ    *.corp;<local>\r\n`,
    );
  expect(read('p.test:80')).toEqual(manual('p.test:80', 'p.test:80', '*.corp'));
  expect(read('http=a.test:1;https=b.test:2')).toEqual(manual('a.test:1', 'b.test:2', '*.corp'));
});

test('a proxy script is noticed', () => {
  const all = [
    gnome(" mode 'auto'"),
    parseMacProxy('  ProxyAutoConfigEnable : 1'),
    parseWindowsProxy('    AutoConfigURL    REG_SZ    http://p.test/a.pac'),
  ];
  expect(all).toEqual(Array(3).fill({ variables: {}, isScripted: true }));
});
