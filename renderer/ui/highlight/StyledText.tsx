import './highlight.css';
import { createElement, type ReactElement, type ReactNode } from 'react';
import { escapeHidden, splitAtHidden } from '../../../electron/protocol/text/hidden-characters.ts';
import type { Span } from './spans.ts';

interface Props {
  text: string;
  spans: readonly Span[];
  /** The maximum number of elements to create. Text beyond that is still shown in full, but without colour. */
  maxElements: number;
}

/** Shows untrusted text like `UntrustedText`, with CSS classes on the given spans. Spans never change the text. */
export function StyledText({ text, spans, maxElements }: Props): ReactElement {
  const children: ReactNode[] = [];
  let budget = maxElements;
  let at = 0;

  function renderUpTo(end: number): ReactNode[] {
    const slice = text.slice(at, end);
    const parts = splitAtHidden(slice);
    at = Math.max(at, end);
    if (parts.length > budget) return [escapeHidden(slice)];
    budget -= parts.filter(({ hidden }) => hidden).length;
    return parts.map((part) => (part.hidden ? createElement('mark', null, part.text) : part.text));
  }

  for (const { start, end, look } of spans) {
    if (start >= text.length || budget-- <= 0) break;
    children.push(...renderUpTo(toCharacterBoundary(text, start)));
    children.push(createElement('span', { className: look }, ...renderUpTo(toCharacterBoundary(text, end))));
  }
  return createElement('span', { className: 'exact' }, ...children, ...renderUpTo(text.length));
}

/** Moves an index out of the middle of a surrogate pair. */
export function toCharacterBoundary(text: string, index: number): number {
  return (text.codePointAt(index - 1) ?? 0) > 0xffff ? index + 1 : index;
}
