import { type ReactElement, useState } from 'react';
import { Button } from './Button.tsx';
import { Form } from './Form.tsx';

interface Props {
  label: string;
  placeholder: string;
  verb: string;
  busy: boolean;
  /** The text stays until `clear` is called, so that the user can correct a mistake. */
  onSubmit(text: string, clear: () => void): void;
}

/** A form with one text field and a submit button. */
export function LineForm({ label, placeholder, verb, busy, onSubmit }: Props): ReactElement {
  const [text, setText] = useState('');
  const ready = !busy && text !== '';

  function submit(): void {
    if (ready) onSubmit(text, () => setText(''));
  }

  return (
    <Form className="line-form row small" onSubmit={submit}>
      <input
        className="input"
        aria-label={label}
        placeholder={placeholder}
        autoComplete="off"
        spellCheck={false}
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <Button type="submit" disabled={!ready}>
        {verb}
      </Button>
    </Form>
  );
}
