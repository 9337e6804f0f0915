import { useRef } from 'react';
import type { Params } from '../../electron/protocol/methods.ts';
import { call } from '../engine/connection.ts';

const INTERVAL_MS = 20_000;

/** Gives what to call for each key, so that the sandbox is ready by the time that the message is. */
export function useWarming(wish: Params<'task/warm'> | null): () => void {
  const last = useRef({ key: '', at: 0 });
  return () => {
    const key = JSON.stringify(wish);
    if (!wish || (key === last.current.key && Date.now() - last.current.at < INTERVAL_MS)) return;
    last.current = { key, at: Date.now() };
    // It is only a hint. What fails now fails again, and is told, when the message is sent.
    call('task/warm', wish).catch(() => {});
  };
}
