export const LONGEST_LINK = 2048;

/** The address as a browser would read it, or null unless it is one that a terminal's link may have. */
export function webAddress(text: string): URL | null {
  try {
    const url = new URL(text);
    return ['http:', 'https:'].includes(url.protocol) && url.href.length <= LONGEST_LINK ? url : null;
  } catch {
    return null;
  }
}

const OWN_COMPUTER = /^((.+\.)?localhost\.?|(127|0)(\.\d+){3}|\[::1?\]|\[::ffff:7f\w\w:\w+\])$/;

/** What the user is asked before a link opens. The host stands alone, since an address can be made to hide it. */
export function linkQuestion(url: URL): { title: string; caution: string } {
  return {
    title: `Open ${url.host} in your browser?`,
    caution: OWN_COMPUTER.test(url.hostname)
      ? 'In your browser this address means your own computer, not the sandbox. To see a server in the sandbox, open its preview.'
      : 'This link was printed in the sandbox. Opening it sends the whole address to that site, outside the network rules of this task.',
  };
}
