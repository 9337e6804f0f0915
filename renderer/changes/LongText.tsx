import { type ReactElement, useState } from 'react';
import { Button } from '../kit/Button.tsx';
import { Painted, wholeCharacter } from '../kit/highlight/Painted.tsx';
import type { Span } from '../kit/highlight/spans.ts';
import { count } from '../kit/words.ts';

const FIRST = 2000;
const STEP = 20_000;
const MOST_ELEMENTS = 150;

/** Renders a line, cell or paragraph. A very long text is shown a piece at a time, with a button for more. */
export function LongText({ text, spans = [] }: { text: string; spans?: readonly Span[] }): ReactElement {
  const [limit, setLimit] = useState(FIRST);
  const shown = text.slice(0, wholeCharacter(text, limit));
  return (
    <>
      <Painted text={shown} spans={spans} maxElements={MOST_ELEMENTS} />
      {shown.length < text.length && (
        <Button className="small" onClick={() => setLimit(limit + STEP)}>
          Show more ({count(text.length - shown.length, 'character')} left)
        </Button>
      )}
    </>
  );
}
