import { type FormEvent, type ReactElement, type ReactNode, useId, useState } from 'react';
import { toast } from '../app/Toast.tsx';
import { useMutation } from '../engine/useMutation.ts';
import { Button } from './Button.tsx';
import { ErrorNote } from './Callout.tsx';
import { Dialog } from './Dialog.tsx';
import { TextField } from './Field.tsx';
import { Spinner } from './Spinner.tsx';

interface Props {
  title: string;
  verb: string;
  label: string;
  hint?: string;
  initial?: string;
  /** If this resolves, the dialog closes. If it rejects, the dialog shows the error. */
  onAnswer(text: string): Promise<unknown>;
  onClose(): void;
  children?: ReactNode;
}

/** A dialog that asks for one line of text. */
export function TextInputDialog({
  title,
  verb,
  label,
  hint,
  initial = '',
  onAnswer,
  onClose,
  children,
}: Props): ReactElement {
  const [text, setText] = useState(initial);
  const { busy, error, run } = useMutation(toast);
  const form = useId();

  function submit(event: FormEvent): void {
    event.preventDefault();
    run(() => onAnswer(text).then(onClose));
  }

  const footer = (
    <>
      {busy && <Spinner />}
      <Button onClick={onClose}>{busy ? 'Hide' : 'Cancel'}</Button>
      <Button variant="primary" type="submit" form={form} singleClick disabled={busy}>
        {verb}
      </Button>
    </>
  );
  return (
    <Dialog title={title} footer={footer} onClose={onClose}>
      {children}
      <form id={form} onSubmit={submit}>
        <TextField
          label={label}
          hint={hint}
          data-initial
          onFocus={({ target }) => target.select()}
          value={text}
          onChange={setText}
        />
      </form>
      <ErrorNote error={error} />
    </Dialog>
  );
}
