import { BlockList, isIP } from 'node:net';
import { getErrorMessage } from '../../protocol/failure.ts';

const LOCAL_NETWORKS = new BlockList();
for (const range of ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '169.254.0.0/16', 'fc00::/7', 'fe80::/10']) {
  const [address = '', bits] = range.split('/');
  LOCAL_NETWORKS.addSubnet(address, Number(bits), isIP(address) === 4 ? 'ipv4' : 'ipv6');
}

/** Node writes the address and then the port, and puts no brackets around an IPv6 address. */
const NO_ROUTE = /\bEHOSTUNREACH ([\da-f.:]+?)(?:%\w+)?:\d+(?![\da-f.:%]*[\da-f])/gi;

const LOCAL_NETWORK_ADVICE =
  'macOS may be blocking the local network: in System Settings → Privacy & Security → Local Network, allow Guesthouse, or the terminal that started it';

function isOnLocalNetwork(address: string): boolean {
  return isIP(address) !== 0 && LOCAL_NETWORKS.check(address, isIP(address) === 4 ? 'ipv4' : 'ipv6');
}

/**
 * Returns the message of a failed connection. Since macOS 15, an app without the Local Network permission is told that
 * there is no route to a computer nearby, so the remedy is added. The message is what is searched, because an error that
 * wraps another keeps only that.
 */
export function describeConnectionError(error: unknown, platform: NodeJS.Platform = process.platform): string {
  // For a name with several addresses, Node reports one error for each, and no message of its own.
  const attempts = (error instanceof AggregateError ? error.errors : [error]).map(getErrorMessage);
  const isBlocked = (text: string): boolean =>
    [...text.matchAll(NO_ROUTE)].some(([, address = '']) => isOnLocalNetwork(address));
  const blocked = platform === 'darwin' && attempts.find(isBlocked);
  if (blocked) return blocked.includes(LOCAL_NETWORK_ADVICE) ? blocked : `${blocked}; ${LOCAL_NETWORK_ADVICE}`;
  return getErrorMessage(error) || String((error as NodeJS.ErrnoException).code);
}
