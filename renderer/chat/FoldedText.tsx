import { type ReactElement, useRef, useState } from 'react';
import { flushSync } from 'react-dom';
import { plural } from '../../electron/protocol/format.ts';
import { Button } from '../ui/Button.tsx';

const SHOWN = { lines: 10, characters: 1000 };

/** Shows the start of a long message, such as a pasted log. One that is only a little longer than that is shown whole. */
export function FoldedText({ text }: { text: string }): ReactElement {
  const [isOpen, setOpen] = useState(false);
  const holder = useRef<HTMLDivElement>(null);
  const lines = text.split('\n');
  const hasManyLines = lines.length > 2 * SHOWN.lines;
  if (!hasManyLines && text.length <= 2 * SHOWN.characters) return <>{text}</>;
  const start = lines
    .slice(0, SHOWN.lines)
    .join('\n')
    .slice(0, SHOWN.characters)
    .replace(/\p{Surrogate}$/u, '');
  const size = hasManyLines ? plural(lines.length, 'line') : plural(text.length, 'character');

  function toggle(): void {
    flushSync(() => setOpen(!isOpen));
    if (isOpen) holder.current?.scrollIntoView({ block: 'nearest' });
  }

  return (
    <div ref={holder} className="folded-text">
      <div>{isOpen ? text : `${start}…`}</div>
      <Button className="small" aria-expanded={isOpen} onClick={toggle}>
        {isOpen ? 'Show less' : `Show all ${size}`}
      </Button>
    </div>
  );
}
