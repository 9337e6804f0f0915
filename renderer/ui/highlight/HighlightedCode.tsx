import { memo, type ReactElement, useEffect, useState } from 'react';
import { highlight } from './highlight.ts';
import { StyledText } from './StyledText.tsx';
import type { Span } from './spans.ts';

const MAX_ELEMENTS = 4000;

interface Props {
  code: string;
  /** A language name or a file extension, such as `python` or `ts`. Code in an unknown language stays plain. */
  language?: string;
}

/** Highlights untrusted code inside a `code` element. The text appears at once, and the colours follow. */
export const HighlightedCode = memo(function Highlighted({ code, language = '' }: Props): ReactElement {
  const [result, setResult] = useState({ code: '', language, spans: [] as Span[] });

  useEffect(() => {
    const abort = new AbortController();
    void highlight(code, language, abort.signal).then((spans) => {
      // Late results are kept too, because they still fit the beginning of code that is streaming in.
      if (spans.length > 0) setResult({ code, language, spans });
    });
    return () => abort.abort();
  }, [code, language]);

  const fits = result.language === language && code.startsWith(result.code.trimEnd());
  return <StyledText text={code} spans={fits ? result.spans : []} maxElements={MAX_ELEMENTS} />;
});
