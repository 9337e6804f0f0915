import { type ReactElement, type ReactNode, useId, useState } from 'react';
import { toast } from '../app/Toast.tsx';
import { useMutation } from '../engine/useMutation.ts';
import { ErrorNote } from './Callout.tsx';
import { Dialog, DialogButtons } from './Dialog.tsx';
import { TextField } from './Field.tsx';
import { Form } from './Form.tsx';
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

  const footer = (
    <>
      {busy && <Spinner />}
      <DialogButtons busy={busy} onClose={onClose} type="submit" form={form} singleClick>
        {verb}
      </DialogButtons>
    </>
  );
  return (
    <Dialog title={title} footer={footer} onClose={onClose}>
      {children}
      <Form id={form} onSubmit={() => run(() => onAnswer(text).then(onClose))}>
        <TextField
          label={label}
          hint={hint}
          data-initial
          onFocus={({ target }) => target.select()}
          value={text}
          onChange={setText}
        />
      </Form>
      <ErrorNote error={error} />
    </Dialog>
  );
}
