import { X } from 'lucide-react';
import type { ReactElement } from 'react';
import { create } from 'zustand';
import { visible } from '../../electron/protocol/visible.ts';
import { Button } from '../kit/Button.tsx';

const useToast = create<{ text: string | null }>(() => ({ text: null }));

/** For news whose own place on the screen is gone. It stays until it is dismissed or replaced. */
export function toast(text: string | null): void {
  useToast.setState({ text });
}

export function Toast(): ReactElement | null {
  const { text } = useToast();
  if (!text) return null;
  return (
    <div className="toast row" role="alert">
      <p className="grow">{visible(text)}</p>
      <Button look="quiet" icon={X} label="Dismiss" onClick={() => toast(null)} />
    </div>
  );
}
