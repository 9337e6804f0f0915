import { X } from 'lucide-react';
import { type ReactElement, useEffect } from 'react';
import { create } from 'zustand';
import { getErrorMessage } from '../../electron/protocol/failure.ts';
import { escapeHidden } from '../../electron/protocol/text/hidden-characters.ts';
import { Button } from '../ui/Button.tsx';
import { useView } from './view.ts';

interface ToastAction {
  label: string;
  run(): Promise<unknown>;
}

const useToast = create<{ text: string | null; action?: ToastAction }>(() => ({ text: null }));

/**
 * Shows a message that has no other place on the screen, for example because its dialog has closed. The toast stays
 * until it is dismissed or replaced. A toast with an action is not an error, so it also closes when the user goes to
 * another page or task.
 */
export function toast(text: string | null, action?: ToastAction): void {
  useToast.setState({ text, action });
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
  useEffect(() => {
    if (!action) return;
    return useView.subscribe(({ page, task }, before) => (page !== before.page || task !== before.task) && toast(null));
  }, [action]);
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
