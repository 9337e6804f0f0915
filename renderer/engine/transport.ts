import type { Bridge } from '../../electron/protocol/bridge.ts';

declare global {
  interface Window {
    guesthouse?: Bridge;
  }
}

/** Present in the desktop app, and absent in a browser. */
export const bridge: Bridge | undefined = window.guesthouse;

export type Send = (message: string) => void;

const TOKEN_KEY = 'token';

/** Takes the token out of the address, where the history and a shared screen would show it. */
function takeToken(): string | null {
  const given = new URLSearchParams(location.hash.slice(1)).get(TOKEN_KEY);
  if (given) {
    sessionStorage.setItem(TOKEN_KEY, given);
    history.replaceState(null, '', location.pathname);
  }
  return sessionStorage.getItem(TOKEN_KEY);
}

function openSocket(onMessage: Send, onClose: () => void): Promise<Send> {
  return new Promise((resolve, reject) => {
    const remedy = 'Run "guesthouse serve" and open the whole address that it prints.';
    const token = takeToken();
    if (!token) throw new Error(`This address lacks its access token. ${remedy}`);
    const socket = new WebSocket(`ws://${location.host}/rpc?token=${encodeURIComponent(token)}`);
    socket.onmessage = (event: MessageEvent<string>) => onMessage(event.data);
    socket.onclose = () => reject(new Error(`Guesthouse no longer answers at this address. ${remedy}`));
    socket.onopen = () => {
      socket.onclose = onClose;
      resolve((message) => socket.send(message));
    };
  });
}

/** Rejects with a message for people. `onClose` is only for a connection that did open. */
export async function openTransport(onMessage: Send, onClose: () => void): Promise<Send> {
  if (!bridge) return openSocket(onMessage, onClose);
  const problem = await bridge.connect(onMessage, onClose);
  if (problem !== null) throw new Error(problem);
  return bridge.send;
}
