/** Returns null unless the text is an http:// or https:// address. */
export function parseHttpUrl(text = ''): URL | null {
  const url = URL.parse(text);
  return url?.protocol === 'http:' || url?.protocol === 'https:' ? url : null;
}

/** Returns the port of an HTTP or WebSocket address, which `url.port` leaves empty when it is the usual one. */
export function getPort({ port, protocol }: URL): number {
  return Number(port || (['https:', 'wss:'].includes(protocol) ? 443 : 80));
}

/** Text with a malformed escape is returned as it is. */
export function tryDecodeUri(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
