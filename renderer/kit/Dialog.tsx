import { X } from 'lucide-react';
import { type ReactElement, type ReactNode, useId, useLayoutEffect, useRef } from 'react';
import { useAttempt } from '../engine/useAttempt.ts';
import { Button } from './Button.tsx';
import { Trouble } from './Callout.tsx';
import { Spinner } from './Spinner.tsx';

interface DialogProps {
  title: string;
  footer?: ReactNode;
  wide?: boolean;
  onClose(): void;
  children: ReactNode;
}

/** Open for as long as it is rendered. Focus starts at the element marked `data-initial`, or else at Close. */
export function Dialog({ title, footer, wide, onClose, children }: DialogProps): ReactElement {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('[data-initial]')?.focus();
    // Closing, rather than only removing, gives the focus back to where it was.
    return () => dialog?.close();
  }, []);

  return (
    <dialog
      ref={ref}
      className={`dialog ${wide ? 'wide' : ''}`}
      aria-labelledby={titleId}
      // React also reports here the closing of a dialog inside this one.
      onClose={(event) => event.target === event.currentTarget && onClose()}
    >
      <header className="bar">
        <h2 id={titleId} className="grow">
          {title}
        </h2>
        <Button look="quiet" icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="dialog-body">
        <div className="stack loose">{children}</div>
      </div>
      {footer && <footer className="row">{footer}</footer>}
    </dialog>
  );
}

interface ConfirmProps extends Omit<DialogProps, 'footer' | 'wide'> {
  verb: string;
  look?: 'primary' | 'danger';
  /** The dialog closes when this succeeds with anything but 'stay', and shows its failure otherwise. */
  onConfirm(): Promise<unknown>;
}

export function Confirm({ title, verb, look = 'danger', onConfirm, onClose, children }: ConfirmProps): ReactElement {
  const { busy, error, run } = useAttempt();
  const footer = (
    <>
      {busy && <Spinner />}
      <Button data-initial onClick={onClose}>
        Cancel
      </Button>
      <Button
        look={look}
        decisive
        disabled={busy}
        onClick={() => run(() => onConfirm().then((next) => next === 'stay' || onClose()))}
      >
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} footer={footer} onClose={onClose}>
      {children}
      <Trouble error={error} />
    </Dialog>
  );
}
