import { X } from 'lucide-react';
import {
  type ComponentProps,
  type ReactElement,
  type ReactNode,
  useId,
  useLayoutEffect,
  useRef,
  useState,
} from 'react';
import { toast } from '../app/Toast.tsx';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from './Button.tsx';
import { ErrorNote } from './Callout.tsx';
import { Progress, Spinner } from './Spinner.tsx';

interface DialogProps {
  title: string;
  footer?: ReactNode;
  wide?: boolean;
  onClose(): void;
  children: ReactNode;
}

/**
 * A modal dialog that is open while it is rendered. The focus starts at the `data-initial` element, or else at Close.
 */
export function Dialog({ title, footer, wide, onClose, children }: DialogProps): ReactElement {
  const ref = useRef<HTMLDialogElement>(null);
  const titleId = useId();

  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>('[data-initial]')?.focus();
    // Closing the dialog, rather than only removing it, returns the focus to where it was.
    return () => dialog?.close();
  }, []);

  return (
    <dialog
      ref={ref}
      className={`dialog ${wide ? 'wide' : ''}`}
      aria-labelledby={titleId}
      // React bubbles the close event of a nested dialog to this handler, so the target is checked.
      onClose={(event) => event.target === event.currentTarget && onClose()}
    >
      <header className="bar">
        <h2 id={titleId} className="grow">
          {title}
        </h2>
        <Button variant="quiet" icon={X} label="Close" onClick={onClose} />
      </header>
      <div className="dialog-body">
        <div className="stack loose">{children}</div>
      </div>
      {footer && <footer className="row">{footer}</footer>}
    </dialog>
  );
}

interface ButtonsProps extends ComponentProps<typeof Button> {
  busy: boolean;
  onClose(): void;
  /** Discards what was typed. Only Cancel does that: Escape and Close keep it. */
  onDiscard?(): void;
}

/**
 * The Cancel button of a dialog, and its main button, which gets the remaining props. Work that is under way cannot be
 * cancelled, so the user can then only hide the dialog.
 */
export function DialogButtons({ busy, disabled, onClose, onDiscard, ...main }: ButtonsProps): ReactElement {
  function cancel(): void {
    if (!busy) onDiscard?.();
    onClose();
  }

  return (
    <>
      <Button onClick={cancel}>{busy ? 'Hide' : 'Cancel'}</Button>
      <Button variant="primary" singleClick disabled={busy || disabled} {...main} />
    </>
  );
}

interface ConfirmProps extends Omit<DialogProps, 'footer' | 'wide'> {
  verb: string;
  variant?: 'primary' | 'danger';
  /**
   * Whether `onConfirm` honours its abort signal and leaves nothing done after an abort. Otherwise the user can only
   * hide the dialog while the work goes on.
   */
  cancellable?: boolean;
  /** The dialog closes when this resolves, unless it resolves to 'stay'. If it rejects, the dialog shows the error. */
  onConfirm(cancelled: AbortSignal): Promise<unknown>;
}

export function ConfirmDialog(props: ConfirmProps): ReactElement {
  const { title, verb, variant = 'danger', cancellable = false, onConfirm, onClose, children } = props;
  const { busy, error, run } = useMutation(toast);
  const [cancelling, setCancelling] = useState(false);
  const work = useRef<AbortController>(null);
  const closed = useRef(false);
  const canCancel = busy && cancellable && !cancelling;

  async function confirm(): Promise<void> {
    work.current = new AbortController();
    setCancelling(false);
    const next = await onConfirm(work.current.signal);
    // If the user has hidden this dialog meanwhile, calling `onClose` again could close a different dialog.
    if (closed.current && next === 'stay')
      toast(`Nothing was done: “${verb}” has another question for you. Try again.`);
    if (!closed.current && next !== 'stay') onClose();
  }

  function cancel(): void {
    work.current?.abort();
    setCancelling(true);
  }

  function close(): void {
    if (canCancel) cancel();
    closed.current = true;
    onClose();
  }

  const footer = (
    <>
      {busy && (cancelling ? <Progress>Cancelling…</Progress> : <Spinner />)}
      <Button data-initial onClick={canCancel ? cancel : close}>
        {busy && !canCancel ? 'Hide' : 'Cancel'}
      </Button>
      <Button variant={variant} singleClick disabled={busy} onClick={() => run(confirm)}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} footer={footer} onClose={close}>
      {children}
      <ErrorNote error={error} />
    </Dialog>
  );
}
