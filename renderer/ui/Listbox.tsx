import { type KeyboardEvent, type ReactElement, type ReactNode, useEffect, useId, useState } from 'react';

export interface ListboxState {
  id: string;
  active: number;
  /** ARIA attributes to spread onto the text field. */
  inputProps: { 'aria-controls': string | undefined; 'aria-activedescendant': string | undefined };
  /** Handles a key press in the text field, and returns true if the list used the key. */
  handleKey(event: KeyboardEvent): boolean;
  pick(index: number): void;
}

/** Controls a list from a text field that keeps the focus. A new `query` makes the first option active again. */
export function useListbox(count: number, query: string, pick: (index: number) => void): ListboxState {
  const id = useId();
  const [cursor, setCursor] = useState({ query, index: 0 });
  const active = cursor.query === query ? Math.min(cursor.index, count - 1) : 0;

  useEffect(() => {
    document.getElementById(`${id}-${active}`)?.scrollIntoView({ block: 'nearest' });
  }, [id, active]);

  function handleKey(event: KeyboardEvent): boolean {
    if (count === 0 || event.nativeEvent.isComposing || event.shiftKey) return false;
    const step = { ArrowDown: 1, ArrowUp: count - 1 }[event.key];
    if (step !== undefined) setCursor({ query, index: (Math.max(0, active) + step) % count });
    else if (event.key === 'Enter') pick(Math.max(0, active));
    else return false;
    event.preventDefault();
    return true;
  }

  const inputProps = {
    'aria-controls': count > 0 ? id : undefined,
    'aria-activedescendant': count > 0 ? `${id}-${Math.max(0, active)}` : undefined,
  };
  return { id, active: Math.max(0, active), inputProps, handleKey, pick };
}

interface Props {
  label: string;
  listbox: ListboxState;
  options: readonly { key: string; content: ReactNode }[];
}

export function Listbox({ label, listbox: { id, active, pick }, options }: Props): ReactElement {
  return (
    <div id={id} className="options" role="listbox" aria-label={label} tabIndex={0}>
      {options.map(({ key, content }, index) => (
        // biome-ignore lint/a11y/useKeyWithClickEvents: the keys go to the field
        <div
          key={key}
          id={`${id}-${index}`}
          className="row"
          role="option"
          tabIndex={-1}
          aria-selected={index === active}
          onMouseDown={(event) => event.preventDefault()}
          onClick={() => pick(index)}
        >
          {content}
        </div>
      ))}
    </div>
  );
}
