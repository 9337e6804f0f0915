import { type ReactElement, useState } from 'react';
import { plural } from '../../../electron/protocol/format.ts';
import { Button } from '../../ui/Button.tsx';
import { StyledText, toCharacterBoundary } from '../../ui/highlight/StyledText.tsx';
import type { Span } from '../../ui/highlight/spans.ts';

const INITIAL_CHARS = 2000;
const CHARS_PER_CLICK = 20_000;
const MAX_ELEMENTS = 150;

/** Renders a line, cell or paragraph. A very long text is shown a piece at a time, with a button for more. */
export function LongText({ text, spans = [] }: { text: string; spans?: readonly Span[] }): ReactElement {
  const [limit, setLimit] = useState(INITIAL_CHARS);
  const shown = text.slice(0, toCharacterBoundary(text, limit));
  return (
    <>
      <StyledText text={shown} spans={spans} maxElements={MAX_ELEMENTS} />
      {shown.length < text.length && (
        <Button className="small" onClick={() => setLimit(limit + CHARS_PER_CLICK)}>
          Show more ({plural(text.length - shown.length, 'character')} left)
        </Button>
      )}
    </>
  );
}
