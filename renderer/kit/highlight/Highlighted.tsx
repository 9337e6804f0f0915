import { memo, type ReactElement, useEffect, useState } from 'react';
import { highlight } from './highlight.ts';
import { Painted } from './Painted.tsx';
import type { Span } from './spans.ts';

const MOST_ELEMENTS = 4000;

interface Props {
  code: string;
  /** A name or a file ending, such as `python` or `ts`. Without a known one, the code stays plain. */
  language?: string;
}

/** Untrusted code in colour, for inside a `code` element. It shows at once, and the colours follow. */
export const Highlighted = memo(function Highlighted({ code, language = '' }: Props): ReactElement {
  const [known, setKnown] = useState({ code: '', language, spans: [] as Span[] });

  useEffect(() => {
    const abort = new AbortController();
    void highlight(code, language, abort.signal).then((spans) => {
      // While code streams in, an answer that is late still fits its beginning.
      if (spans.length > 0) setKnown({ code, language, spans });
    });
    return () => abort.abort();
  }, [code, language]);

  const fits = known.language === language && code.startsWith(known.code.trimEnd());
  return <Painted text={code} spans={fits ? known.spans : []} most={MOST_ELEMENTS} />;
});
