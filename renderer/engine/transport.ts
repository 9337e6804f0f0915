import type { ShellBridge } from '../../electron/protocol/desktop/bridge.ts';

declare global {
  interface Window {
    guesthouse?: ShellBridge;
  }
}

/** The API of the Electron shell. It is undefined when the page runs in a browser. */
export const bridge: ShellBridge | undefined = window.guesthouse;

export type Send = (message: string) => void;

const TOKEN_KEY = 'token';
const REMEDY = 'Run "guesthouse serve" and open the whole address that it prints.';

/** Exchanges the one-time code that `serve --open` puts in the URL for the access token. */
async function redeemCode(code: string): Promise<string> {
  // Under the page's own referrer policy, a browser may send "null" as the origin.
  const request = { method: 'POST', referrerPolicy: 'same-origin' } as const;
  const response = await fetch(`/token?code=${encodeURIComponent(code)}`, request);
  if (response.ok) return response.text();
  throw new Error(
    `This address works only once, and it has been used or has expired. If you have not opened it before, stop the server. ${REMEDY}`,
  );
}

/** Moves the token from the URL, where the history or a shared screen would reveal it, to sessionStorage. */
async function takeToken(): Promise<string | null> {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const code = fragment.get('code');
  const given = code ? await redeemCode(code) : fragment.get(TOKEN_KEY);
  if (given) sessionStorage.setItem(TOKEN_KEY, given);
  if (location.hash) history.replaceState(null, '', location.pathname);
  return sessionStorage.getItem(TOKEN_KEY);
}

async function openSocket(onMessage: Send, onClose: () => void): Promise<Send> {
  const token = await takeToken();
  if (!token) throw new Error(`This address lacks its access token. ${REMEDY}`);
  return new Promise((resolve, reject) => {
    const socket = new WebSocket(`ws://${location.host}/rpc?token=${encodeURIComponent(token)}`);
    socket.onmessage = (event: MessageEvent<string>) => onMessage(event.data);
    socket.onclose = () => reject(new Error(`Guesthouse no longer answers at this address. ${REMEDY}`));
    socket.onopen = () => {
      socket.onclose = onClose;
      resolve((message) => socket.send(message));
    };
  });
}

/**
 * Connects through the shell, or over a WebSocket in a browser. Rejects with a message for the user. `onClose` is
 * called only for a connection that did open.
 */
export async function openTransport(onMessage: Send, onClose: () => void): Promise<Send> {
  if (!bridge) return openSocket(onMessage, onClose);
  const problem = await bridge.connect(onMessage, onClose);
  if (problem !== null) throw new Error(problem);
  return bridge.send;
}
