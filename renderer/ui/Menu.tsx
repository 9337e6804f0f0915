import type { LucideIcon } from 'lucide-react';
import { type KeyboardEvent, type ReactElement, useEffect, useRef, useState } from 'react';
import { Button } from './Button.tsx';

interface Props {
  label: string;
  icon: LucideIcon;
  items: readonly { label: string; icon: LucideIcon; onChoose(): void }[];
}

/** A button that opens a drop-down menu. */
export function Menu({ label, icon, items }: Props): ReactElement {
  const [open, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const list = useRef<HTMLDivElement>(null);

  useEffect(() => {
    if (open) list.current?.querySelector('button')?.focus();
  }, [open]);

  function close(): void {
    opener.current?.focus();
    setOpen(false);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const buttons = [...(list.current?.querySelectorAll('button') ?? [])];
    const at = buttons.indexOf(event.target as HTMLButtonElement);
    const next = { ArrowDown: (at + 1) % buttons.length, ArrowUp: at - 1, Home: 0, End: -1 }[event.key];
    if (next !== undefined) buttons.at(next)?.focus();
    else if (event.key === 'Escape') close();
    else return;
    event.preventDefault();
  }

  return (
    <div className="menu-place">
      <Button
        ref={opener}
        variant="quiet"
        icon={icon}
        label={label}
        aria-haspopup="menu"
        aria-expanded={open}
        onClick={() => setOpen(!open)}
      />
      {open && (
        <div
          ref={list}
          className="menu floating"
          role="menu"
          aria-label={label}
          onKeyDown={onKeyDown}
          onMouseDown={(event) => event.preventDefault()}
          onBlur={({ currentTarget, relatedTarget }) =>
            currentTarget.parentElement?.contains(relatedTarget) || setOpen(false)
          }
        >
          {items.map(({ label: words, icon: Icon, onChoose }) => (
            <button
              key={words}
              type="button"
              role="menuitem"
              className="row"
              tabIndex={-1}
              onClick={() => {
                close();
                onChoose();
              }}
            >
              <Icon className="muted" />
              {words}
            </button>
          ))}
        </div>
      )}
    </div>
  );
}
