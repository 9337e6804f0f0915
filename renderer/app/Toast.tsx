import { X } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { create } from 'zustand';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { useEngine } from '../engine/store.ts';
import { Button } from '../ui/Button.tsx';
import { useView } from './view.ts';

interface ToastAction {
  label: string;
  run(): Promise<unknown>;
}

const useToast = create<{ text: string | null; action?: ToastAction; place?: string }>(() => ({ text: null }));

/** Names what the middle of the window shows: a task that exists, or else a page. */
function getPlace(): string {
  const { page, task } = useView.getState();
  const shown = page === 'task' && useEngine.getState().overview.value?.tasks.find(({ id }) => id === task);
  return shown ? shown.id : page;
}

/**
 * Shows a message that has no other place on the screen, for example because its dialog has closed. The toast stays
 * until it is dismissed or replaced, or until the task or page over which it appeared is gone from the screen.
 */
export function toast(text: string | null, action?: ToastAction): void {
  useToast.setState({ text, action, place: getPlace() });
}

function closeIfElsewhere(): void {
  const { text, place } = useToast.getState();
  if (text && place !== getPlace()) toast(null);
}

/** Shows a toast if `request` fails. Use it where there is no control beside which to show the error. */
export function toastOnFailure(request: Promise<unknown>): void {
  request.catch((error: unknown) => toast(getErrorMessage(error)));
}

function runAction(action: ToastAction): void {
  toast(null);
  toastOnFailure(action.run());
}

export function Toast(): ReactElement | null {
  const { text, action } = useToast();
  useEffect(() => useView.subscribe(closeIfElsewhere), []);
  useEffect(() => useEngine.subscribe(closeIfElsewhere), []);
  if (!text) return null;
  return (
    <div className="toast row" role="alert">
      <p className="grow">{escapeHidden(text)}</p>
      {action && (
        <Button singleClick onClick={() => runAction(action)}>
          {action.label}
        </Button>
      )}
      <Button variant="quiet" icon={X} label="Dismiss" onClick={() => toast(null)} />
    </div>
  );
}
