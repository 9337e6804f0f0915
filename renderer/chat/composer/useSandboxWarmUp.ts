import { useRef } from 'react';
import type { Params } from '../../../electron/protocol/methods.ts';
import { call } from '../../engine/connection.ts';

const INTERVAL_MS = 20_000;

/** Returns a function to call on each keystroke. It starts the sandbox early, so that it is ready for the message. */
export function useSandboxWarmUp(params: Params<'task/warm'> | null): () => void {
  const last = useRef({ key: '', at: 0 });
  return () => {
    const key = JSON.stringify(params);
    if (!params || (key === last.current.key && Date.now() - last.current.at < INTERVAL_MS)) return;
    last.current = { key, at: Date.now() };
    // Errors are ignored, because the same error will occur again, and be shown, when the message is sent.
    call('task/warm', params).catch(() => {});
  };
}
