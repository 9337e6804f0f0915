export const LONGEST_LINK = 2048;

/**
 * Parses a terminal's link as a browser would. Returns null unless it is an HTTP or HTTPS address within the length
 * limit.
 */
export function webAddress(text: string): URL | null {
  try {
    const url = new URL(text);
    return ['http:', 'https:'].includes(url.protocol) && url.href.length <= LONGEST_LINK ? url : null;
  } catch {
    return null;
  }
}

const OWN_COMPUTER = /^((.+\.)?localhost\.?|(127|0)(\.\d+){3}|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;

/**
 * Returns the question that the user is asked before a link opens. It shows the host alone, since an address can
 * disguise it.
 */
export function linkQuestion(url: URL): { title: string; caution: string } {
  return {
    title: `Open ${url.host} in your browser?`,
    caution: OWN_COMPUTER.test(url.hostname)
      ? 'In your browser this address means your own computer, not the sandbox. To see a server in the sandbox, open its preview.'
      : 'This link was printed in the sandbox. Opening it sends the whole address to that site, outside the network rules of this task.',
  };
}
