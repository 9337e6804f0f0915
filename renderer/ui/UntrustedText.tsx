import { createElement, memo, type ReactElement } from 'react';
import { escapeHidden, escapeLine, splitAtHidden } from '../../electron/protocol/text/hidden-characters.ts';

/** Beyond this many segments, hidden characters are still shown but not highlighted, since the page would stall. */
const MAX_SEGMENTS = 2_000;

/** Shows untrusted text with every character visible and in its stored order. */
export const UntrustedText = memo(function Exact({ text }: { text: string }): ReactElement {
  const parts = splitAtHidden(text);
  if (parts.length > MAX_SEGMENTS) return <span className="exact">{escapeHidden(text)}</span>;
  const children = parts.map((part) => (part.hidden ? createElement('mark', null, part.text) : part.text));
  return createElement('span', { className: 'exact' }, ...children);
});

/** Shows a file name, or other untrusted text that must stay on one line, as code. */
export function UntrustedLine({ text, className = '' }: { text: string; className?: string }): ReactElement {
  const shown = escapeLine(text);
  return (
    <code className={`exact ${className}`} title={shown}>
      {shown}
    </code>
  );
}
