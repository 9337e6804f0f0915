export const MAX_LINK_LENGTH = 2048;

/**
 * Parses a terminal's link as a browser would. Returns null unless it is an HTTP or HTTPS address within the length
 * limit.
 */
export function parseWebAddress(text: string): URL | null {
  try {
    const url = new URL(text);
    return ['http:', 'https:'].includes(url.protocol) && url.href.length <= MAX_LINK_LENGTH ? url : null;
  } catch {
    return null;
  }
}

const LOOPBACK_HOST = /^((.+\.)?localhost\.?|(127|0)(\.\d+){3}|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;

/**
 * Returns the question that the user is asked before a link opens. It shows the host alone, since an address can
 * disguise it.
 */
export function describeLinkPrompt(url: URL): { title: string; caution: string } {
  return {
    title: `Open ${url.host} in your browser?`,
    caution: LOOPBACK_HOST.test(url.hostname)
      ? 'In your browser this address means your own computer, not the sandbox. To see a server in the sandbox, open its preview.'
      : 'This link was printed in the sandbox. Opening it sends the whole address to that site, outside the network rules of this task.',
  };
}
